"""Run one test in many ways, and confirm what changes its result."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.experiment.confirm import confirm
from pytest_error_triage.experiment.lab import time_limit_after
from pytest_error_triage.experiment.trial import results_of, same_check
from pytest_error_triage.experiment.world import Observation, Watch, World, seeds
from pytest_error_triage.model import Condition, Invocation, Record
from pytest_error_triage.text.phrases import count

#: A finding is switched on and off this many times. Chance fits that once in 1,024 at most.
PAIRS = 5
#: And this many times once the test has been seen to fail by chance.
PAIRS_WHEN_NOISY = 8
#: Seconds that the conditions which slow a test down may add to its run.
DELAYS = 8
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


class Trials:
    """Runs the subject's test, and remembers each result."""

    def __init__(
        self,
        subject: Subject,
        run: Callable[[World], Observation],
        *,
        seeds: int,
        budget: float,
        status: Callable[[str], object] = lambda text: None,
    ) -> None:
        """`run` is a lab's, and raises OutOfBudget when `budget` seconds have passed.

        `status` is told what is running now. `seeds` is how many seeds to try.
        """
        self.subject, self.nodeid, self.seeds, self.budget = subject, subject.nodeid, seeds, budget
        self.runs = 0
        self.seen: dict[Setup, list[Observation]] = defaultdict(list)
        #: What was seen and could not be proved.
        self.leads: list[str] = []
        self._run, self._status = run, status
        #: The tests without which the card's error cannot show. They run first in every setup.
        self.needs = subject.record.needs if subject.record else ()
        # pytest-randomly would override ours with its recorded seed, so that one is held instead.
        options = subject.invocation.options
        recorded = [option for option in options if option.startswith("--randomly-seed=")]
        seed = recorded[-1].partition("=")[2] if recorded else "0"
        self.held = (Condition("PYTHONHASHSEED", "0"), Condition("seed", seed))
        kept = (o for o in options if o not in recorded and not o.startswith("--triage-with"))
        self.invocation = subject.invocation._replace(options=tuple(kept))

    @property
    def baseline(self) -> Observation:
        """The run of the test alone. It is the control: it must pass, or give the card's error."""
        return self.run(Setup())

    @property
    def usually_fails(self) -> bool:
        """The test has never passed alone under the held seeds."""
        results = [self.failed_in(seen) for seen in self.seen[Setup()] or [self.baseline]]
        return True in results and False not in results

    @property
    def noisy(self) -> bool:
        """Two runs in the same setup, with held seeds or without, have had different results."""
        results: dict[Setup, set[object]] = defaultdict(set)
        for setup, runs in self.seen.items():
            for failures in map(self.failures_in, runs):
                if failures == [None]:
                    continue
                # The number of a test's repetitions beside others is a matter of time.
                pattern = failures if "repeat" in dict(setup.conditions) else failures[-1:]
                results[setup._replace(held=True)].add(tuple(pattern))
        return any(len(seen) > 1 for seen in results.values())

    @cached_property
    def others(self) -> tuple[str, ...]:
        """The other tests that the user's run chose, in their own order."""
        own = {self.nodeid, *self.needs}
        return tuple(test for test in self.collect().collected if test not in own)

    def candidate_groups(self) -> list[tuple[str, ...]]:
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
        return self._start(World(self.subject.root, self.invocation, collect_only=True), self.held)

    def run(
        self, setup: Setup, *, again: bool = False, watch: bool = False, seed: int | None = None
    ) -> Observation:
        """Start pytest, unless this setup has run before and `again` is false.

        `seed` is given to confirm a finding. It sets the seeds that the setup leaves free.
        """
        if self.seen[setup] and not again:
            return self.seen[setup][-1]
        label = self.describe(setup)
        self._status(label)
        watching = Watch(
            state_before=self.nodeid if watch else "",
            finished=lambda done: self._status(f"{label}: {done} done" if done else label),
        )
        world = World(
            self.subject.root,
            self.invocation,
            self.tests(setup),
            time_limit=self._time_limit(setup),
            watch=watching,
            fresh=seed is not None,
        )
        drawn = () if seed is None else seeds(seed)
        seen = self._start(world, (*drawn, *self.conditions(setup)))
        self.seen[setup].append(seen)
        return seen

    def tests(self, setup: Setup) -> tuple[str, ...]:
        """List all that runs in a setup."""
        needs = [test for test in self.needs if test not in setup.tests]
        return (*needs, *(setup.tests or [self.nodeid]))

    def fails(self, setup: Setup, *, again: bool = False) -> bool | None:
        """Tell whether the test failed the last time that it ran. None if it did not run."""
        return self.failed_in(self.run(setup, again=again))

    def changes(self, setup: Setup) -> bool:
        """Tell whether the test ever had another result in this setup than it usually has."""
        return (not self.usually_fails) in self.failures_in(self.run(setup))

    def failed_in(self, seen: Observation) -> bool | None:
        return self.failures_in(seen)[-1]

    def failures_in(self, seen: Observation) -> list[bool | None]:
        """Tell for each time that the test ran whether it had the card's error, or passed.

        Anything else is None. A flaky test fails on other values each time, so those do not count.
        """
        results = results_of(seen, self.nodeid, self.subject.record, same_check)
        return [result.fails for result in results]

    def confirm(
        self, changed: Setup, usual: Setup, *, misses: int = 0, may_hold: bool = True
    ) -> Proof | None:
        """Prove that `changed` changes the result, and that `usual` does not.

        The seeds first vary, so that the command needs none, and are then held if `may_hold`.
        Each of the `misses` that are allowed costs two more pairs of runs.
        """
        failing, passing = (usual, changed) if self.usually_fails else (changed, usual)
        for held in (False, True) if may_hold else (False,):
            pair = failing._replace(held=held), passing._replace(held=held)
            if proof := self._alternate(*pair, misses):
                return proof
        return None

    def _alternate(self, failing: Setup, passing: Setup, misses: int) -> Proof | None:
        def switch(tests: Sequence[str], on: bool, seed: int) -> dict[str, bool | None]:
            seen = self.run(failing if on else passing, again=True, seed=seed)
            return {self.nodeid: self.failed_in(seen)}

        pairs = PAIRS_WHEN_NOISY if self.noisy else PAIRS
        tally = confirm([self.nodeid], switch, pairs, misses).get(self.nodeid)
        return Proof(failing, passing, *tally) if tally else None

    def conditions(self, setup: Setup) -> tuple[Condition, ...]:
        values = dict((*(self.held if setup.held else ()), *setup.conditions))
        return tuple(Condition(*item) for item in values.items())

    def describe(self, setup: Setup) -> str:
        named = [f"{name}={value}" for name, value in setup.conditions]
        others = {*setup.tests} - {self.nodeid}
        parts = [*named, count(len(others), "other test")] if others else named
        return f"with {' and '.join(parts)}" if parts else "alone"

    def _time_limit(self, setup: Setup) -> float | None:
        """Say when the test counts as hanging. Only the budget limits a run with other tests."""
        alone = self.seen[Setup()]
        if setup.tests or not alone:
            return None
        repeats = int(dict(setup.conditions).get("repeat", 1))
        return time_limit_after(alone[0]) + DELAYS + 3 * repeats * alone[0].busy

    def _start(self, world: World, conditions: tuple[Condition, ...]) -> Observation:
        seen = self._run(world._replace(conditions=conditions))
        self.runs += 1
        return seen
