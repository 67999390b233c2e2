"""Look for the suspects of all a run's failures, baseline by baseline, within a budget of work."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pytest_error_triage.changes import suspects
from pytest_error_triage.changes.authors import with_commit
from pytest_error_triage.changes.baselines import MOST_BASELINES, Baselines
from pytest_error_triage.changes.comparison import Comparison
from pytest_error_triage.changes.footprints import Mark
from pytest_error_triage.changes.packages import is_lock_file
from pytest_error_triage.changes.priors import renames_test
from pytest_error_triage.changes.trace import Trace, read_trace
from pytest_error_triage.model import Card, ErrorType, Record, RunIdentity, Suspect
from pytest_error_triage.system.budget import Budget, OutOfTime
from pytest_error_triage.system.layout import is_build_input

#: One baseline may take half of this. A whole release of a library needs about four seconds.
SECONDS = 24
#: Git is asked for the commits of this many suspects, first of those with the most tests.
MOST_COMMITS = 24


class SuspectSearch:
    def __init__(
        self,
        root: Path,
        baselines: Baselines,
        marks: Mapping[str, frozenset[Mark]],
        traced: Collection[str],
        written: Collection[str],
    ) -> None:
        """`traced` names the baselines whose lines were watched. The run wrote `written` itself."""
        self._root, self._baselines = root, baselines
        self._marks, self._traced, self._written = marks, traced, written
        self._budget = Budget(SECONDS)
        #: By node id.
        self.suspects: dict[str, tuple[Suspect, ...]] = {}
        #: The commit with which most of the new failures were compared.
        self.commit = ""
        #: Why there may be no suspects, and what to do about it.
        self.problems = [baselines.problem] if baselines.problem else []

    def run(
        self,
        failing: Mapping[str, Record],
        passed: Collection[str],
        cards: Mapping[str, Card],
        unchanged: Mapping[str, Card],
    ) -> None:
        """`cards` are the open ones, by id. `unchanged` are those that recur, by node id."""
        earlier = {test: card.suspects for test, card in unchanged.items()}
        failed_before = {test for test, record in failing.items() if record.id in cards}
        # A new test is compared with the last run, in which it may have failed by another name.
        with suppress(OutOfTime), self._budget.spend():
            failed_before |= self._renamed(failing, failed_before)
        groups = list(islice(self._baselines.of(failing, failed_before).items(), MOST_BASELINES))
        self.commit = max(groups, key=lambda group: len(set(group[1]) - set(earlier)))[0].commit
        for baseline, tests in groups:
            if self._baselines.is_last_resort(baseline):
                # What failed in the same way before these edits was not broken by them.
                tests = [test for test in tests if earlier.get(test, True)]
            try:
                with self._budget.spend():
                    self._compare(baseline, [failing[test] for test in tests], passed, earlier)
            except OutOfTime:
                self.problems.append(
                    "ranking the changes took too long; `error-triage why` searches further"
                )

    def _renamed(self, failing: Collection[str], failed_before: Collection[str]) -> set[str]:
        """Pick the tests that have been renamed since the newest baseline."""
        baseline, tests = next(iter(self._baselines.of(failing, failed_before).items()))
        renamed: set[str] = set()
        for hunk in self._baselines.changes(baseline)[0].hunks:
            if "def " in hunk.removed_text:
                renamed.update(test for test in tests if renames_test(hunk, test))
        return renamed

    def _compare(
        self,
        baseline: RunIdentity,
        records: list[Record],
        passed: Collection[str],
        earlier: Mapping[str, tuple[Suspect, ...]],
    ) -> None:
        comparison, changes = self._baselines.changes(baseline)
        changes = [c for c in changes if getattr(c.change, "path", "") not in self._written]
        trace = read_trace(self._marks, self._traced, baseline.id, changes)
        is_branch = bool(self._baselines.base)
        found = suspects.find_suspects(
            self._root, comparison, changes, records, passed, trace, earlier, may_be_older=is_branch
        )
        self.suspects |= self._with_commits(found, comparison, baseline)
        of_the_code = [r.nodeid for r in records if r.verdict.category is ErrorType.VALIDATION]
        if of_the_code:
            self.problems += self._problems_of(comparison, trace, of_the_code)

    def _problems_of(self, comparison: Comparison, trace: Trace, tests: list[str]) -> list[str]:
        """Say what could not be compared, where it may have had a part in these failures."""
        if not comparison.unknown:
            return [comparison.problem] if comparison.problem else []
        touched = trace.files_of(tests)
        is_unexplained = not all(test in self.suspects for test in tests)
        problems = []
        for path in sorted(comparison.unknown, key=lambda path: (path not in touched, path)):
            is_code = path.endswith(".py") or is_build_input(path) or is_lock_file(path)
            if path not in self._written and (path in touched or (is_code and is_unexplained)):
                problems.append(comparison.unknown[path])
        return problems

    def _with_commits(
        self,
        found: Mapping[str, tuple[Suspect, ...]],
        comparison: Comparison,
        baseline: RunIdentity,
    ) -> dict[str, tuple[Suspect, ...]]:
        by_tests = Counter(suspect for of_test in found.values() for suspect in of_test)
        filled = {
            suspect: with_commit(self._root, suspect, comparison.hunks, baseline.commit)
            for suspect, _ in by_tests.most_common(MOST_COMMITS)
        }
        return {
            test: tuple(filled.get(suspect, suspect) for suspect in of_test)
            for test, of_test in found.items()
        }
