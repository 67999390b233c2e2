"""Gather what ties each change to the failing tests, and to the passing ones."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.changes import clues
from pytest_error_triage.changes.footprints import Footprint, Mark
from pytest_error_triage.changes.hunks import Hunk
from pytest_error_triage.changes.packages import Upgrade
from pytest_error_triage.changes.references import References
from pytest_error_triage.changes.trace import Trace
from pytest_error_triage.classify import meanings
from pytest_error_triage.model import ErrorType, Record
from pytest_error_triage.model.nodeids import file_of
from pytest_error_triage.system import budget

#: A change to one of these may bear on any test, and no run can show that it did.
_SETTINGS = r"(^|/)(\.?pytest\.(ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml|\.env[^/]*)$"
#: The weight of a chain of names beside a traced run, and of a change that is merely not ruled out.
_BY_NAME, NOT_RULED_OUT = 0.6, 0.005


class ChangeTie(NamedTuple):
    """What ties one failing test to one change."""

    #: 1 where the run showed it, less for a guess from the source.
    weight: float = 0
    #: The hunk's line in the traceback, or 1 for a package that is in it.
    traceback_line: int = 0
    #: The traceback passes through the changed function.
    near: bool = False
    #: The error quotes a word that the change added or took away.
    named: bool = False
    ran: bool = False


class TiedChange(NamedTuple):
    footprint: Footprint
    ties: dict[str, ChangeTie]
    #: How many passing tests touched the change, and how many touched each of its marks.
    passing: float
    passing_by_mark: Mapping[Mark, int]


class Gatherer:
    """Weighs changes against the failing tests that share a baseline."""

    def __init__(
        self,
        root: Path,
        changes: Sequence[Footprint],
        failing: Sequence[Record],
        passed: Collection[str],
        trace: Trace,
    ) -> None:
        self._root, self._changes, self._failing, self._trace = root, changes, failing, trace
        self._passed = [nodeid for nodeid in passed if "::" in nodeid]
        self._passing_sets = Counter(filter(None, map(trace.marks.get, self._passed)))
        self._by_mark: Counter[Mark] = Counter()
        for marks, tests in self._passing_sets.items():
            self._by_mark.update(dict.fromkeys(marks, tests))
        self._records = {record.nodeid: record for record in failing}
        self._outside = {r.nodeid for r in failing if clues.is_from_outside(r)}
        self._of_services = {
            test for test in self._outside if not _is_local_wait(self._records[test])
        }
        #: The failing tests by their marks, their errors' words, and their frames' files.
        self._tests_with: dict[object, set[str]] = defaultdict(set)
        upgraded = {m for c in changes if isinstance(c.change, Upgrade) for m in c.change.modules}
        for record in failing:
            files = (("frame", frame.path) for frame in record.failure.frames)
            words = clues.quoted_words(record)
            if upgraded:
                words |= upgraded & clues.named_packages(record, root)
            for key in (*trace.marks.get(record.nodeid, ()), *words, *files):
                self._tests_with[key].add(record.nodeid)

    def gather(self) -> list[TiedChange]:
        found = [self._seen(change) for change in self._changes]
        # The source is read only for what a trace cannot show.
        found = [e if self._is_traced(e.footprint) else self._with_guesses(e) for e in found]
        if loose := set(self._records).difference(self._outside, *(e.ties for e in found)):
            self._tie_loosely(found, sorted(loose))
        return [evidence for evidence in found if evidence.ties]

    def _is_traced(self, change: Footprint) -> bool:
        if not change.marks:
            return True
        if isinstance(change.change, Upgrade):
            return self._trace.has_lines
        # Only the first test to call a cached function runs its lines.
        if any("cache" in word for d in change.definitions for word in d.words_on_import):
            return False
        return self._trace.has_lines and all(mark.kind == "line" for mark in change.marks)

    @cached_property
    def _references(self) -> References:
        files = Counter(file_of(record.nodeid) for record in self._failing)
        changed = (c.change.path for c in self._changes if isinstance(c.change, Hunk) and c.marks)
        return References(self._root, [path for path, _ in files.most_common()], changed)

    def _seen(self, change: Footprint) -> TiedChange:
        """Collect what the run itself showed: the trace, the tracebacks and the messages."""
        budget.check()
        ran, named = map(self._any_of, (change.marks, clues.changed_words(change)))
        what = change.change
        framed = (
            self._any_of([("frame", what.path)]) if isinstance(what, Hunk) else set(self._records)
        )
        ties, implausible = {}, self._implausible_for(change)
        for test in ran | named | framed:
            record = self._records[test]
            line, near = clues.in_traceback(change, record) if test in framed else (0, False)
            traced = self._trace.has_lines and record.kind == "test"
            weight = 1 if test in ran or line else 0.9 if near and not traced else 0
            if test in self._outside:
                # A service can be down, whatever the tests ran on their way to it.
                weight = 0 if test in implausible else _BY_NAME * weight
            if weight or test in named:
                ties[test] = ChangeTie(
                    1 if test in named else weight, line, near, test in named, test in ran
                )
        sets = self._passing_sets
        passing = sum(sets[seen] for seen in sets if not seen.isdisjoint(change.marks))
        return TiedChange(change, ties, passing, self._by_mark)

    def _any_of(self, keys: Iterable[object]) -> set[str]:
        return set().union(*(self._tests_with.get(key, ()) for key in keys))

    def _implausible_for(self, change: Footprint) -> set[str]:
        """Name the tests whose kind of error this change could hardly bring about."""
        return (
            set() if self._of_services and clues.alters_a_connection(change) else self._of_services
        )

    def _weights(self, change: Footprint, tests: Sequence[str]) -> dict[str, float]:
        budget.check()
        path = change.change.path if isinstance(change.change, Hunk) else ""
        starts = [found.start for found in change.definitions if not found.is_import]
        return self._references.weigh(tests, change.names, path, starts)

    def _with_guesses(self, evidence: TiedChange) -> TiedChange:
        references, change = self._references, evidence.footprint
        failing = sorted(self._records.keys() - self._implausible_for(change))
        passing = [nodeid for nodeid in self._passed if references.has_read(file_of(nodeid))]
        weights = self._weights(change, failing + passing)
        scale = _BY_NAME if self._trace.has_lines else 0.9
        guessed = {
            nodeid: ChangeTie(scale * weights[nodeid]) for nodeid in failing if nodeid in weights
        }
        # The passing tests whose files were read stand for all of them.
        share = len(self._passed) / max(1, len(passing))
        more = share * sum((scale * weights.get(nodeid, 0)) ** 2 for nodeid in passing)
        return evidence._replace(ties=guessed | evidence.ties, passing=max(evidence.passing, more))

    def _tie_loosely(self, found: Sequence[TiedChange], tests: Sequence[str]) -> None:
        """Look further for tests with no suspect: a cache or a child process hides what ran."""
        with_child = self._references.weigh(tests, ["subprocess", "multiprocessing", "pexpect"])
        only_packages = all(isinstance(change.change, Upgrade) for change in self._changes)
        for evidence in found:
            change = evidence.footprint
            # An earlier test may have filled a cache, or an import may have run the function.
            ran_elsewhere = evidence.passing or evidence.ties
            if (
                self._is_traced(change)
                and change.marks
                and (ran_elsewhere or self._runs_early(change))
            ):
                weights = self._weights(change, tests)
                evidence.ties.update(
                    {test: ChangeTie(0.1 * weight) for test, weight in weights.items()}
                )
            on_any_test = only_packages or _bears_on_any_test(change)
            unexcluded = tests if on_any_test else with_child if change.definitions else ()
            for test in unexcluded:
                evidence.ties.setdefault(test, ChangeTie(NOT_RULED_OUT))

    def _runs_early(self, change: Footprint) -> bool:
        return isinstance(change.change, Upgrade) or any(
            self._references.is_used_on_import(name) for d in change.definitions for name in d.names
        )


def _is_local_wait(record: Record) -> bool:
    """Tell whether an error looks transient, though it names no service: a lock, or a timeout."""
    verdict = record.verdict
    waited = meanings.is_about_waiting(verdict)
    return verdict.category is ErrorType.TRANSIENT and not verdict.endpoint and bool(waited)


def _bears_on_any_test(change: Footprint) -> bool:
    if isinstance(change.change, Upgrade):
        return change.change.runs_the_tests
    on_import = change.definitions and not any(found.is_function for found in change.definitions)
    path = change.change.path
    return bool(re.search(_SETTINGS, path) or (on_import and path.endswith("conftest.py")))
