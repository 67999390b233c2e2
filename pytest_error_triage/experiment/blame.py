"""Prove which hunks broke some tests, by undoing hunks until the tests pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Literal, NamedTuple

from pytest_error_triage.changes.hunks import Hunk
from pytest_error_triage.experiment.search import smallest_subset

#: Runs some tests with some hunks undone, each test several times, and gives each one's results.
Trial = Callable[[Sequence[Hunk], Sequence[str]], Mapping[str, Sequence[str]]]
#: Why a test has no proof.
Reason = Literal["passes", "flaky", "failed-before", "gave-up"]

#: How often a proof is switched off and on again, where luck could have produced it.
EXTRA_ROUNDS = 3
MOST_RUNS = 120


class Culprits(NamedTuple):
    #: Undoing these turns the tests green, and none of them can be spared.
    hunks: tuple[Hunk, ...]
    tests: tuple[str, ...]


class Lead(NamedTuple):
    """What is known of a failing test before any experiment."""

    #: Best first.
    suspects: tuple[Hunk, ...] = ()
    #: It has been flaky, so one change of its result shows little.
    doubtful: bool = False


class _OutOfRuns(Exception):
    pass


class Prover:
    def __init__(self, hunks: Sequence[Hunk], leads: Mapping[str, Lead], trial: Trial) -> None:
        """`hunks` are all that may be undone. `leads` has the failing tests, by node id."""
        self._hunks, self._leads, self._trial = hunks, leads, trial
        self._doubtful = {test for test, lead in leads.items() if lead.doubtful}
        self._known: dict[tuple[frozenset[Hunk], str], bool] = {}
        self._runs = 0
        self.unproven: dict[str, Reason] = {}

    def prove(self) -> Iterator[Culprits]:
        """Yield a proof for each bug. The tests that are in none end up in `unproven`."""
        # Before the control, so that a test that mends itself by running is not taken for cured.
        first, lead = next(iter(self._leads.items()))
        if lead.suspects:
            self._cures(lead.suspects[:1], first)
        left = self._control(list(self._leads))
        try:
            while left:
                if proof := self._prove_first(left):
                    yield proof
                done = {*self.unproven, *(proof.tests if proof else ())}
                left = [test for test in left if test not in done]
        except _OutOfRuns:
            self.unproven |= {test: "gave-up" for test in left if test not in self.unproven}

    def _control(self, tests: Sequence[str]) -> list[str]:
        """Run the tests with nothing undone, and keep those that fail."""
        for test, result in self._run((), tests).items():
            if result != "failed":
                self.unproven[test] = "flaky" if result == "mixed" else "passes"
        return [test for test in tests if test not in self.unproven]

    def _prove_first(self, tests: Sequence[str]) -> Culprits | None:
        """Find what broke the first test, and which of the others it broke too."""
        test = tests[0]
        suspects = self._leads[test].suspects
        hunks = next(([hunk] for hunk in suspects if self._cures([hunk], test)), None)
        if hunks is None:
            for other in self._still_red(self._hunks, tests):
                self.unproven[other] = "failed-before"
            if test in self.unproven:
                return None
            hunks = self._search(test, list(dict.fromkeys([*suspects, *self._hunks])))
        tests = [test for test in tests if test not in self.unproven]
        if len(tests) < len(self._leads):
            # A test may have failed only because of one that no longer runs before it.
            tests = self._control(tests)
            if test not in tests:
                return None
        cured = [name for name, result in self._run(hunks, tests).items() if result == "passed"]
        cured = self._needing_all(hunks, cured, test)
        # Among many tries, one may have passed by luck.
        searched = tuple(hunks) != suspects[:1]
        doubtful = [name for name in cured if name in self._doubtful or (searched and name == test)]
        lucky = self._lucky(hunks, doubtful) if searched or doubtful else set()
        for name in lucky | ({test} - {*cured}):
            self.unproven[name] = "flaky"
        if test in self.unproven:
            return None
        return Culprits(tuple(hunks), tuple(name for name in cured if name not in lucky))

    def _needing_all(self, hunks: Sequence[Hunk], cured: list[str], first: str) -> list[str]:
        """Keep the tests for which no hunk can be spared. The others get a proof of their own."""
        others = [test for test in cured if test != first]  # the search has shown it for the first
        for spare in hunks if len(hunks) > 1 else ():
            others = self._still_red([hunk for hunk in hunks if hunk != spare], others)
        return [first, *others] if first in cured else others

    def _search(self, test: str, hunks: list[Hunk]) -> list[Hunk]:
        found = smallest_subset(hunks, lambda some: self._cures(some, test))
        # A hunk that cannot be undone without another misleads a bisection, and so may such a pair.
        for size in (1, 2):
            for spare in combinations(found if len(found) <= 6 or size == 1 else (), size):
                fewer = [hunk for hunk in found if hunk not in spare]
                if 0 < len(fewer) == len(found) - size and self._cures(fewer, test):
                    found = fewer
        return found

    def _lucky(self, hunks: Sequence[Hunk], tests: Sequence[str]) -> set[str]:
        """Switch the hunks on and off in fresh processes, and name the tests that do not follow."""
        rounds = EXTRA_ROUNDS if self._doubtful.intersection(tests) else 1
        lucky: set[str] = set()
        for undone, expected in [((), "failed"), (hunks, "passed")] * rounds:
            if rest := [test for test in tests if test not in lucky]:
                results = self._run(undone, rest)
                lucky.update(test for test in rest if results[test] != expected)
        return lucky

    def _cures(self, hunks: Sequence[Hunk], test: str) -> bool:
        return not self._still_red(hunks, [test])

    def _still_red(self, hunks: Sequence[Hunk], tests: Sequence[str]) -> list[str]:
        key = frozenset(hunks)
        if unknown := [test for test in tests if (key, test) not in self._known]:
            self._run(hunks, unknown)
        return [test for test in tests if not self._known[key, test]]

    def _run(self, hunks: Sequence[Hunk], tests: Sequence[str]) -> dict[str, str]:
        """Run one trial, and give each test's result."""
        self._runs += 1
        if self._runs > MOST_RUNS:
            raise _OutOfRuns
        seen, key, found = self._trial(hunks, tests), frozenset(hunks), {}
        for test in tests:
            results = seen.get(test) or ["absent"]
            found[test] = overall(results)
            self._known.setdefault((key, test), found[test] == "passed")
            if len(set(results)) > 1:
                self._doubtful.add(test)
        return found


def overall(results: Sequence[str]) -> str:
    """Sum up the repeats of a test: "passed", "failed", "mixed", "skipped" or "absent"."""
    # A test that leaves something behind has one result at first, and another ever after.
    return results[0] if len(set(results[1:])) <= 1 else "mixed"
