"""Gather what ties each change to the failing tests, and to the passing ones.

The run comes first: what a test was seen to do, its traceback, and its error's words. The source
is read only for what a run cannot show, and what it suggests weighs less.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pytest_error_triage.changes import clues
from pytest_error_triage.changes.comparison import Comparison
from pytest_error_triage.changes.footprints import Footprint, Mark, is_prose
from pytest_error_triage.changes.hunks import Hunk
from pytest_error_triage.changes.package_clues import PackageClues, points_at_python
from pytest_error_triage.changes.packages import Upgrade
from pytest_error_triage.changes.references import References
from pytest_error_triage.changes.trace import Trace
from pytest_error_triage.classify import endings
from pytest_error_triage.model import ErrorType, Record
from pytest_error_triage.model.nodeids import file_of
from pytest_error_triage.system import budget, git
from pytest_error_triage.system.layout import is_build_input, is_compiled_source, is_test_module

#: The weight of what the run showed.
SEEN = 1.0
#: The weight of a chain of names in the source: where no line was traced, and beside a trace.
_IN_PLACE_OF_A_TRACE, _BESIDE_A_TRACE = 0.9, 0.6
#: Every test runs on the interpreter, and none is seen to depend on its version.
_ANOTHER_PYTHON = 0.3
#: A change that the trace speaks against, but that a cache or an import may have hidden from it.
_HIDDEN = 0.1
NOT_RULED_OUT = 0.005
#: Some long chain of common names leads from any test to most of a project's packages.
_FAINTEST_TO_A_PACKAGE = 0.2

#: A change to one of these may bear on any test, and no run can show that it did.
_SETTINGS = re.compile(
    r"(^|/)(\.?pytest\.(ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml|\.env[^/]*)$"
)
#: How C, pybind11, nanobind and PyO3 name the module that they make.
_EXTENSION_NAME = re.compile(rb"(?:PyInit_|_MODULE\(\s*|#\[pymodule\]\s*(?:pub )?(?:fn|mod) )(\w+)")
_CACHE = re.compile(rb"@[\w.]*(cache|memo)|^\w*(cache|memo)\b", re.IGNORECASE | re.MULTILINE)
_STARTS_A_PROCESS = ("subprocess", "multiprocessing", "pexpect")
#: Git is asked about this many data files, whether any of the project's code names them.
_MOST_INPUTS = 20
#: A budget gives one piece of work half of its seconds.
_SECONDS_TO_GUESS = 2.5


class ChangeTie(NamedTuple):
    """What ties one failing test to one change."""

    #: `SEEN` where the run showed it, less for a guess from the source.
    weight: float = 0
    #: The hunk's line in the traceback.
    traceback_line: int = 0
    #: The error came from the changed line, or from within the package.
    raised: bool = False
    #: The traceback passes through the changed function.
    near: bool = False
    #: The error names the package, or a word that the change added or took away.
    named: bool = False
    ran: bool = False

    @property
    def is_pointed_at(self) -> bool:
        return self.raised or self.named


class TiedChange(NamedTuple):
    footprint: Footprint
    ties: dict[str, ChangeTie]
    #: How many passing tests touched the change, and how many touched each of its marks.
    passing: float
    passing_by_mark: Mapping[Mark, int]

    @property
    def is_compiled(self) -> bool:
        change = self.footprint.change
        return isinstance(change, Hunk) and is_compiled_source(change.path)


class Gatherer:
    """Weighs changes against the failing tests that share a baseline."""

    def __init__(
        self,
        root: Path,
        comparison: Comparison,
        changes: Sequence[Footprint],
        failing: Sequence[Record],
        passed: Collection[str],
        trace: Trace,
        *,
        may_be_older: bool,
    ) -> None:
        """The failures `may_be_older` than the changes where a branch is compared with its base."""
        self._may_be_older = may_be_older
        self._root, self._comparison, self._changes, self._trace = root, comparison, changes, trace
        self._records = {record.nodeid: record for record in failing}
        self._passed = [nodeid for nodeid in passed if "::" in nodeid]
        self._passing_sets = Counter(filter(None, map(trace.marks.get, self._passed)))
        self._by_mark: Counter[Mark] = Counter()
        for marks, tests in self._passing_sets.items():
            self._by_mark.update(dict.fromkeys(marks, tests))

        self._outside = {record.nodeid for record in failing if clues.is_from_outside(record)}
        self._of_services = {
            test for test in self._outside if not clues.is_local_wait(self._records[test])
        }
        #: The failing tests by their marks, their errors' words, their frames' files, and the
        #: packages that their errors point at.
        self._tests_with: dict[object, set[str]] = defaultdict(set)
        packages = PackageClues(root, comparison.upgrades)
        for record in failing:
            budget.check()
            keys: list[object] = [*trace.marks.get(record.nodeid, ()), *clues.quoted_words(record)]
            keys += [("frame", frame.path) for frame in record.failure.frames]
            # What the message says is more exact than where it was raised.
            named = [("named", upgrade) for upgrade in packages.named_by(record)]
            keys += named or [("raised", packages.raised_in(record))]
            for key in keys:
                self._tests_with[key].add(record.nodeid)

    def gather(self) -> list[TiedChange]:
        """Give every change its ties. Many will have none."""
        found = []
        for change in self._changes:
            budget.check()
            if isinstance(change.change, Hunk):
                found.append(self._seen_of_hunk(change.change, change))
            else:
                found.append(self._seen_of_upgrade(change.change, change))
        # Guessing is the slow part, and must not cost us what the run itself has shown.
        with suppress(budget.OutOfTime), budget.Budget(2 * _SECONDS_TO_GUESS).spend():
            for place, evidence in enumerate(found):
                if not self._is_traced(evidence.footprint):
                    found[place] = self._with_guesses(evidence)
            tied = (evidence.ties for evidence in found)
            if loose := set(self._records).difference(self._outside, *tied):
                self._tie_loosely(found, sorted(loose))
        self._tie_crashes(found)
        if python := self._comparison.python:
            found.append(self._of_python(python))
        return found

    # What the run showed

    def _seen_of_hunk(self, hunk: Hunk, change: Footprint) -> TiedChange:
        ran = self._any_of(change.marks)
        framed = self._any_of([("frame", hunk.path)])
        misses = self._any_of(clues.words_taken_away(hunk, change))
        mentions = self._any_of(clues.words_brought_in(hunk, change))
        implausible = self._implausible_for(change)
        ties = {}
        for test in ran | framed | misses | mentions:
            place = clues.InTraceback()
            if test in framed:
                place = clues.in_traceback(hunk, change, self._records[test])
            is_traced = self._trace.has_lines_of(test)
            weight = 0.0
            if test in ran or place.line:
                weight = SEEN
            elif place.near and not is_traced:
                weight = _IN_PLACE_OF_A_TRACE

            named = bool(weight) and test in misses | mentions
            if not weight and test in misses and (test in framed or self._is_in_play(hunk, change)):
                # What is missing cannot be run, but the rest of a function that lost a word can.
                named = True
                weight = _BESIDE_A_TRACE if is_traced and self._is_traced(change) else SEEN
            elif named:
                weight = SEEN
            elif test in self._outside:
                # A service can be down, whatever the tests ran on their way to it.
                weight *= 0 if test in implausible else _BESIDE_A_TRACE
            if weight:
                ties[test] = ChangeTie(weight, *place, named=named, ran=test in ran)
        return TiedChange(change, ties, self._passing_tests_of(change), self._by_mark)

    def _tie_crashes(self, found: Sequence[TiedChange]) -> None:
        """Lay a crash at changed native code first. Its stack shows only the Python that called."""
        if not any(evidence.is_compiled for evidence in found):
            return
        crashed = [test for test, each in self._records.items() if endings.is_crash(each.verdict)]
        for evidence in found:
            for test in crashed:
                if evidence.is_compiled:
                    evidence.ties[test] = ChangeTie(_IN_PLACE_OF_A_TRACE, raised=True)
                elif tie := evidence.ties.get(test):
                    weight = min(tie.weight, _BESIDE_A_TRACE)
                    evidence.ties[test] = tie._replace(weight=weight, raised=False)

    def _is_in_play(self, hunk: Hunk, change: Footprint) -> bool:
        """Tell whether a file had any part in the run, so that a word may tie it to an error."""
        if hunk.renamed_from or (hunk.whole and not hunk.added) or _SETTINGS.search(hunk.path):
            return True
        if not hunk.path.endswith(".py"):
            return False
        # pytest imports every test module, though one seldom uses what another defines.
        if is_test_module(hunk.path) and not change.names:
            return False
        return self._trace.may_have_loaded(hunk.path)

    def _seen_of_upgrade(self, upgrade: Upgrade, change: Footprint) -> TiedChange:
        ran = self._any_of(change.marks)
        named = self._any_of([("named", upgrade)])
        raised = self._any_of([("raised", upgrade)])
        ties = {}
        for test in ran | named | raised:
            # An outage is raised from within whatever client is in use.
            if test in self._of_services and not (test in named and self._lacks_a_module(test)):
                continue
            weight = _BESIDE_A_TRACE if test in self._outside and test not in named else SEEN
            ties[test] = ChangeTie(
                weight, raised=test in raised, named=test in named, ran=test in ran
            )
        passing = self._passing_tests_of(change)
        if any(tie.is_pointed_at for tie in ties.values()):
            # A package is large. That other tests use other parts of it does not clear it.
            passing = min(passing, len(ties))
        return TiedChange(change, ties, passing, self._by_mark)

    def _of_python(self, python: Upgrade) -> TiedChange:
        is_patch_release = python.was.split(".")[:2] == python.now.split(".")[:2]
        ties = {}
        for test, record in self._records.items():
            if test in self._outside and not self._lacks_a_module(test):
                continue
            if is_patch_release:
                ties[test] = ChangeTie(NOT_RULED_OUT)
            elif points_at_python(record, self._comparison.files):
                ties[test] = ChangeTie(SEEN, named=True)
            else:
                ties[test] = ChangeTie(_ANOTHER_PYTHON)
        is_named = any(tie.named for tie in ties.values())
        return TiedChange(Footprint(python, {}), ties, 0 if is_named else len(self._passed), {})

    def _lacks_a_module(self, test: str) -> bool:
        return self._records[test].verdict.error_type in ("ModuleNotFoundError", "ImportError")

    def _any_of(self, keys: Iterable[object]) -> set[str]:
        return set().union(*(self._tests_with.get(key, ()) for key in keys))

    def _passing_tests_of(self, change: Footprint) -> int:
        sets = self._passing_sets
        marks = set(change.marks)
        return sum(tests for seen, tests in sets.items() if not marks.isdisjoint(seen))

    def _implausible_for(self, change: Footprint) -> set[str]:
        """Name the tests whose kind of error this change could hardly bring about."""
        if self._of_services and clues.alters_a_connection(change):
            return set()
        return self._of_services

    def _is_traced(self, change: Footprint) -> bool:
        """Tell whether a test that depends on this change is sure to have been seen at it."""
        if not change.marks:
            return True
        if isinstance(change.change, Upgrade):
            return self._trace.has_lines
        # Only the first test to call a cached function runs its lines.
        if any("cache" in word for found in change.definitions for word in found.words_on_import):
            return False
        return self._trace.has_lines and all(mark.kind == "line" for mark in change.marks)

    # What the source suggests

    @cached_property
    def _references(self) -> References:
        files = Counter(map(file_of, self._records))
        hunks = [change.change for change in self._changes if change.marks]
        changed = [hunk.path for hunk in hunks if isinstance(hunk, Hunk)]
        in_play = filter(self._trace.may_have_loaded, changed)
        return References(self._root, [path for path, _ in files.most_common()], in_play)

    @cached_property
    def _with_a_child(self) -> set[str]:
        return set(self._references.weigh(self._records, _STARTS_A_PROCESS))

    def _weights(self, change: Footprint, tests: Sequence[str]) -> dict[str, float]:
        """Weigh how surely each test refers to a change, through a chain of names."""
        budget.check()
        hunk, names = change.change, change.names
        if isinstance(hunk, Upgrade):
            weights = self._references.weigh(tests, names)
            return {test: each for test, each in weights.items() if each >= _FAINTEST_TO_A_PACKAGE}
        if is_build_input(hunk.path):
            source = self._comparison.files[hunk.path] or b""
            names |= {name.decode() for name in _EXTENSION_NAME.findall(source)}
        starts = [found.start for found in change.definitions if not found.is_import]
        weights = self._references.weigh(tests, names, hunk.path, starts)
        is_module = hunk.path.endswith(".py") and self._comparison.files[hunk.path] is not None
        if is_module and not self._trace.may_have_loaded(hunk.path):
            # Without a trace, a module that was loaded by its path has gone unnoticed.
            scale = 0 if self._trace.has_lines else _HIDDEN
            framed = self._any_of([("frame", hunk.path)])
            for test in weights.keys() - framed - self._with_a_child:
                weights[test] *= scale
        return {test: weight for test, weight in weights.items() if weight}

    def _with_guesses(self, evidence: TiedChange) -> TiedChange:
        change = evidence.footprint
        failing = sorted(self._records.keys() - self._implausible_for(change))
        passing = [test for test in self._passed if self._references.has_read(file_of(test))]
        weights = self._weights(change, failing + passing)
        scale = _BESIDE_A_TRACE if self._trace.has_lines else _IN_PLACE_OF_A_TRACE
        named: set[str] = set()
        if isinstance(hunk := change.change, Hunk):
            words = clues.words_taken_away(hunk, change)
            if not self._trace.has_lines:
                words |= clues.words_brought_in(hunk, change)
            named = self._any_of(words)
        guessed = {
            test: ChangeTie(scale * weights[test], named=test in named)
            for test in failing
            if test in weights
        }
        # The passing tests whose files were read stand for all of them.
        share = len(self._passed) / max(1, len(passing))
        guessed_passing = share * sum((scale * weights.get(test, 0)) ** 2 for test in passing)
        if isinstance(hunk, Upgrade) and any(tie.is_pointed_at for tie in evidence.ties.values()):
            guessed_passing = 0
        return evidence._replace(
            ties=guessed | evidence.ties, passing=max(evidence.passing, guessed_passing)
        )

    def _tie_loosely(self, found: Sequence[TiedChange], tests: Sequence[str]) -> None:
        """Look further for tests with no suspect: a cache, a child or a build hides what ran."""
        untraced = [test for test in tests if not self._trace.has_lines_of(test)]
        # Any other kind of error says what is wrong, and that is better than a guess at a child.
        bugs = [t for t in tests if self._records[t].verdict.category is ErrorType.VALIDATION]
        for evidence in found:
            change = evidence.footprint
            if self._is_traced(change) and change.marks:
                may_be_hidden = self._may_be_cached(evidence) or self._runs_early(change)
                weights = self._weights(change, tests if may_be_hidden else untraced)
                for test, weight in weights.items():
                    evidence.ties[test] = ChangeTie(_HIDDEN * weight)
            if not isinstance(change.change, Hunk):
                continue
            if self._bears_on_any_test(change.change, change):
                unexcluded = set(tests)
            else:
                unexcluded = self._with_a_child.intersection(bugs if change.definitions else ())
            for test in unexcluded:
                evidence.ties.setdefault(test, ChangeTie(NOT_RULED_OUT))

    def _may_be_cached(self, evidence: TiedChange) -> bool:
        """Tell whether an earlier test may have run a change, and left its result in a cache."""
        change = evidence.footprint.change
        if not (evidence.passing or evidence.ties):
            return False
        if not (self._may_be_older and isinstance(change, Hunk)):
            return True
        # A red base explains the trace more simply, unless there is a cache to be seen.
        return bool(_CACHE.search(self._comparison.files[change.path] or b""))

    def _runs_early(self, change: Footprint) -> bool:
        names = (name for found in change.definitions for name in found.names)
        is_package = isinstance(change.change, Upgrade)
        return is_package or any(map(self._references.is_used_on_import, names))

    def _bears_on_any_test(self, hunk: Hunk, change: Footprint) -> bool:
        if _SETTINGS.search(hunk.path) or is_build_input(hunk.path):
            return True
        if not hunk.path.endswith(".py"):
            return hunk.path in self._unseen_inputs
        on_import = change.definitions and not any(d.is_function for d in change.definitions)
        return bool(on_import) and hunk.path.endswith("conftest.py")

    @cached_property
    def _unseen_inputs(self) -> set[str]:
        """Find the data files that no test opened, but that a module or a build script names.

        Something was generated from them, or they were read on import.
        """
        opened = {mark.what for seen in self._trace.marks.values() for mark in seen}
        paths = sorted(self._comparison.files.keys() - opened)
        data = [path for path in paths if not (path.endswith(".py") or is_prose(path))]
        found = set()
        for path in data[:_MOST_INPUTS]:
            budget.check()
            search = ("grep", "-lzIF", "-e", PurePosixPath(path).name)
            for user in git.fields(git.ask(self._root, *search) or b""):
                is_code = user.endswith(".py") and not is_test_module(user)
                if is_code or is_build_input(user):
                    found.add(path)
        return found
