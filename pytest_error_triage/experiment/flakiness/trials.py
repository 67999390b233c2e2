"""Run one test in many ways, within a budget of time, and confirm what changes its result."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any, NamedTuple

from pytest_error_triage.experiment import child
from pytest_error_triage.experiment.child import Observation
from pytest_error_triage.model import Condition, Invocation, Record
from pytest_error_triage.model.nodeids import file_of
from pytest_error_triage.text.phrases import count

#: A finding is switched on and off this many times. Chance fits that once in 1,024 at most.
PAIRS = 5
#: And this many times once the test has been seen to fail by chance.
PAIRS_WHEN_NOISY = 8
#: Alone, a test counts as hanging after this many seconds, or ten times as long as its first run.
HANGING = 30
#: In a suite of more tests than this, the test's other parameters and its own file go first.
LARGE_SUITE = 200
#: Seconds that a test is taken to need, where no run has timed it.
TYPICAL_TEST = 0.02
#: The conditions that differ between ordinary runs.
NATURAL = frozenset({"PYTHONHASHSEED", "seed"})


class Subject(NamedTuple):
    """The test in question, and what is known of the run in which it failed."""

    root: Path
    nodeid: str
    invocation: Invocation = Invocation()
    record: Record | None = None
    #: The tests that ran before it in its process.
    before: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()
    time: float = 0.0


class Setup(NamedTuple):
    """One way to run the test."""

    conditions: tuple[Condition, ...] = ()
    #: All that runs, in order. Empty for the test alone.
    tests: tuple[str, ...] = ()
    #: The seeds that `conditions` do not name are held still.
    held: bool = True

    @classmethod
    def under(cls, name: str, value: object) -> Setup:
        return cls((Condition(name, str(value)),))


class Proof(NamedTuple):
    """Two setups that differ in one thing, and what happened when they took turns."""

    failing: Setup
    passing: Setup
    pairs: int
    failures: int
    passes: int


class DeadlinePassed(Exception):
    """The budget is spent."""


class Trials:
    """Runs the subject's test, and remembers each result."""

    def __init__(
        self,
        subject: Subject,
        *,
        seeds: int,
        budget: float,
        status: Callable[[str], object] = lambda text: None,
        observe: Callable[..., Observation] = child.observe,
    ) -> None:
        """`status` is told what is running now. `seeds` is how many seeds to try."""
        self.subject, self.nodeid, self.seeds, self.budget = subject, subject.nodeid, seeds, budget
        self.runs = 0
        self.seen: dict[Setup, list[Observation]] = defaultdict(list)
        #: What was seen and could not be proved.
        self.leads: list[str] = []
        self._status, self._observe = status, observe
        self._deadline = monotonic() + budget
        # pytest-randomly would override ours with its recorded seed, so that one is held instead.
        options = subject.invocation.options
        recorded = [option for option in options if option.startswith("--randomly-seed=")]
        seed = recorded[-1].partition("=")[2] if recorded else "0"
        self.held = (Condition("PYTHONHASHSEED", "0"), Condition("seed", seed))
        kept = (o for o in options if o not in recorded and not o.startswith("--triage-with"))
        self.invocation = subject.invocation._replace(options=tuple(kept))

    @property
    def baseline(self) -> Observation:
        """The first run of the test alone."""
        return self.run(Setup())

    @property
    def usually_fails(self) -> bool:
        """The test has never passed alone under the held seeds."""
        return all(map(self.failed_in, self.seen[Setup()] or [self.baseline]))

    @property
    def noisy(self) -> bool:
        """Two runs in the same setup, with held seeds or without, have had different results."""
        results: dict[Setup, set[object]] = defaultdict(set)
        for setup, runs in self.seen.items():
            for failures in filter(None, map(self.failures_in, runs)):
                # The number of a test's repetitions beside others is a matter of time.
                pattern = failures if "repeat" in dict(setup.conditions) else failures[-1:]
                results[setup._replace(held=True)].add(tuple(pattern))
        return any(len(seen) > 1 for seen in results.values())

    @cached_property
    def others(self) -> tuple[str, ...]:
        """The rest of the suite, in its own order."""
        return tuple(test for test in self.collect().collected if test != self.nodeid)

    def circles(self) -> list[tuple[str, ...]]:
        """Give the other tests in widening groups, so that a large suite may not have to run."""
        others = self.others
        marks = ("[", "::") if len(others) > LARGE_SUITE else ()
        starts = (self.nodeid.partition(mark)[0] + mark for mark in marks)
        near = (tuple(test for test in others if test.startswith(start)) for start in starts)
        return list(dict.fromkeys(filter(None, (*near, others))))

    def is_long(self, setup: Setup) -> bool:
        """Tell whether a setup goes beyond the recorded run, and may take much of the budget."""
        tests = len(setup.tests)
        return tests > len(self.subject.before) + 1 and tests * TYPICAL_TEST > self.budget / 4

    def collect(self) -> Observation:
        self._status("collecting the suite")
        return self._start(None, None, selection=(), conditions=self.held, collect_only=True)

    def run(self, setup: Setup, *, again: bool = False, watch: bool = False) -> Observation:
        """Start pytest, unless this setup has run before and `again` is false."""
        if self.seen[setup] and not again:
            return self.seen[setup][-1]
        label, tests = self.describe(setup), setup.tests or (self.nodeid,)
        self._status(label)
        alone = self.seen[Setup()]
        seen = self._start(
            tests,
            max(HANGING, 10 * alone[0].seconds) if alone and not setup.tests else None,
            conditions=self.conditions(setup),
            watch=self.nodeid if watch else "",
            progress=lambda done: self._status(f"{label}: {done} done" if done else label),
        )
        self.seen[setup].append(seen)
        return seen

    def fails(self, setup: Setup, *, again: bool = False) -> bool | None:
        """Tell whether the test failed the last time that it ran. None if it did not run."""
        return self.failed_in(self.run(setup, again=again))

    def changes(self, setup: Setup) -> bool:
        """Tell whether the test ever had another result in this setup than it usually has."""
        return (not self.usually_fails) in self.failures_in(self.run(setup))

    def failed_in(self, seen: Observation) -> bool | None:
        return next(reversed(self.failures_in(seen)), None)

    def failures_in(self, seen: Observation) -> list[bool | None]:
        """Tell for each time that the test ran whether it failed. A crash or a hang counts."""
        if not seen.complete:
            return [True] if seen.last_started == self.nodeid else []
        if file_of(self.nodeid) in seen.records:  # its file cannot be imported
            return [True]
        results = seen.results.get(self.nodeid) or [seen.outcomes.get(self.nodeid, "")]
        return [{"failed": True, "passed": False}.get(result) for result in results]

    def confirm(
        self, changed: Setup, usual: Setup, *, misses: int = 0, may_hold: bool = True
    ) -> Proof | None:
        """Prove that `changed` changes the result, and that `usual` does not.

        The seeds are first left free, so that the command needs none, and then held if `may_hold`.
        Each of the `misses` that are allowed costs two more pairs of runs.
        """
        failing, passing = (usual, changed) if self.usually_fails else (changed, usual)
        for held in (False, True) if may_hold else (False,):
            pair = failing._replace(held=held), passing._replace(held=held)
            if proof := self._alternate(*pair, misses):
                return proof
        return None

    def _alternate(self, failing: Setup, passing: Setup, misses: int) -> Proof | None:
        needed = PAIRS_WHEN_NOISY if self.noisy else PAIRS
        pairs, wrong = 0, {True: 0, False: 0}
        while pairs < needed + 2 * sum(wrong.values()):
            # The order never repeats, so a test that fails every second or third time cannot fit.
            first = pairs.bit_count() % 2 == 0
            for should_fail in (first, not first):
                result = self.fails(failing if should_fail else passing, again=True)
                wrong[should_fail] += result is not should_fail
                if sum(wrong.values()) > misses:
                    return None
            pairs += 1
        return Proof(failing, passing, pairs, pairs - wrong[True], pairs - wrong[False])

    def conditions(self, setup: Setup) -> tuple[Condition, ...]:
        values = dict((*(self.held if setup.held else ()), *setup.conditions))
        return tuple(Condition(*item) for item in values.items())

    def describe(self, setup: Setup) -> str:
        named = [f"{name}={value}" for name, value in setup.conditions]
        others = {*setup.tests} - {self.nodeid}
        parts = [*named, count(len(others), "other test")] if others else named
        return f"with {' and '.join(parts)}" if parts else "alone"

    def _start(self, tests: Sequence[str] | None, limit: float | None, **more: Any) -> Observation:
        left = self._deadline - monotonic()
        if left <= 0:
            raise DeadlinePassed
        self.runs += 1
        # With a temporary folder of its own, no run finds the files that another has left.
        with TemporaryDirectory(prefix="t", ignore_cleanup_errors=True) as folder:
            seen = self._observe(
                self.subject.root,
                self.invocation,
                tests,
                env={"TMPDIR": folder},
                timeout=min(left, limit or left),
                **more,
            )
        if seen.status is None and not (limit and limit < left):
            raise DeadlinePassed
        return seen
