"""Run one test in many ways, and confirm what changes its result."""

from __future__ import annotations

import secrets
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from pytest_error_triage.experiment.confirm import Tally, confirm
from pytest_error_triage.experiment.flakiness import touches
from pytest_error_triage.experiment.flakiness.evidence import Evidence, gather
from pytest_error_triage.experiment.flakiness.touches import Touches
from pytest_error_triage.experiment.lab import time_limit_after
from pytest_error_triage.experiment.trial import results_of, same_check
from pytest_error_triage.experiment.world import Observation, Watch, World, seeds
from pytest_error_triage.model import Condition, Frame, Invocation, Record
from pytest_error_triage.text.phrases import count

#: A finding is switched on and off this many times. Chance fits that once in 1,024 at most.
PAIRS = 5
#: A test that has kept its result for long needs fewer, for the same odds.
FEWEST_PAIRS = 3
#: Once it has failed by chance it takes this many, and these of them in new interpreters.
PAIRS_WHEN_NOISY, COLD_PAIRS_WHEN_NOISY = 8, 3
#: Seconds that the conditions which slow a test down may add to its run.
DELAYS = 8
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

    @property
    def is_cold(self) -> bool:
        """It cannot run in a fork of the interpreter that the held hash seed has."""
        return not {"PYTHONHASHSEED", "beside"}.isdisjoint(dict(self.conditions))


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
        clock: Callable[[], float] = monotonic,
    ) -> None:
        """`run` is a lab's, and raises OutOfBudget when `budget` seconds have passed.

        `status` is told what is running now. `seeds` is how many seeds to try.
        """
        self.subject, self.nodeid, self.seeds, self.budget = subject, subject.nodeid, seeds, budget
        self.runs = 0
        self._clock, self._began = clock, clock()
        #: The seconds that each setup's quickest run took. `Observation.seconds` is no guide to
        #: that, since a fork adds the time that it saved.
        self.costs: dict[Setup, float] = {}
        self._cold_costs: list[float] = []
        self._touches: dict[Setup, Touches] = {}
        #: None until there has been a reason to check.
        self._trusts_forks: bool | None = None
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
        self.run(Setup())
        return self.seen[Setup()][0]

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

    @property
    def touches(self) -> Touches:
        """What the test makes use of, when it runs alone."""
        return self.touches_in(Setup())

    def touches_in(self, setup: Setup) -> Touches:
        if setup not in self._touches:
            self._touches[setup] = self._watch(setup)
        return self._touches[setup]

    def _watch(self, setup: Setup) -> Touches:
        with tempfile.TemporaryDirectory(prefix="triage-") as folder:
            file = Path(folder, "touches")
            file.touch()
            self._status("watching what it uses")
            conditions = (*self.conditions(setup), Condition("touches", str(file)))
            seen = self._start(self._world(setup), conditions)
            found = touches.read(file)
        # Watching slows it down. If that changed its result, it may have taken another path.
        if not setup.tests and self.failed_in(seen) is not self.usually_fails:
            return found._replace(complete=False)
        return found

    @cached_property
    def evidence(self) -> Evidence:
        """The text in which to look for signs of a kind."""
        records = (self.subject.record, self.baseline.records.get(self.nodeid))
        failures = [record.failure for record in records if record]
        return gather(self.subject.root, self.nodeid, failures)

    @property
    def spent(self) -> float:
        """The seconds since the diagnosis began."""
        return self._clock() - self._began

    @property
    def one_run(self) -> float:
        """The seconds that it takes to run the test alone, where no new interpreter is needed."""
        alone = [cost for setup, cost in self.costs.items() if not setup.tests]
        return min(alone, default=0) or self.baseline.seconds

    @property
    def one_cold_run(self) -> float:
        return min(self._cold_costs, default=0) or self.baseline.seconds

    def can_spare(self, runs: int) -> bool:
        """Tell whether so many more runs leave twice the time that a proof takes."""
        proof = 2 * (PAIRS * self.one_run + self.one_cold_run)
        return self.spent + runs * self.one_run + 2 * proof < self.budget

    def candidate_groups(self) -> list[tuple[str, ...]]:
        """Give the other tests in widening groups: its other parameters, its file, and all."""
        starts = (self.nodeid.partition(mark)[0] + mark for mark in ("[", "::"))
        near = (tuple(test for test in self.others if test.startswith(start)) for start in starts)
        return list(dict.fromkeys(filter(None, (*near, self.others))))

    def is_long(self, setup: Setup) -> bool:
        """Tell whether a setup goes beyond the recorded run, and may take much of the budget."""
        tests = len(setup.tests)
        return tests > len(self.subject.before) + 1 and tests * TYPICAL_TEST > self.budget / 4

    def collect(self) -> Observation:
        self._status("collecting the suite")
        return self._start(World(self.subject.root, self.invocation, collect_only=True), self.held)

    def run(self, setup: Setup, *, again: bool = False, watch: bool = False) -> Observation:
        """Run pytest, unless this setup has run before and `again` is false."""
        if self.seen[setup] and not again:
            return self.seen[setup][-1]
        # Without held seeds it has another hash seed, as any new interpreter does.
        return self._run_once(setup, watch=watch, cold=setup.is_cold or not setup.held)

    def _run_once(
        self, setup: Setup, *, cold: bool, watch: bool = False, seed: int | None = None
    ) -> Observation:
        """`seed` sets the seeds that the setup leaves free, but for the hash seed of a fork."""
        label = self.describe(setup)
        self._status(label)
        watching = Watch(
            state_before=self.nodeid if watch else "",
            finished=lambda done: self._status(f"{label}: {done} done" if done else label),
        )
        world = self._world(setup, cold=cold)._replace(watch=watching)
        conditions = dict(() if seed is None else seeds(seed))
        if not cold:
            conditions |= dict(self.held[:1])
            if self.seen[setup] or seed is not None:
                conditions["heap"] = str(self.runs if seed is None else seed)
        conditions |= dict(self.conditions(setup))
        given = tuple(Condition(*item) for item in conditions.items())
        began = self._clock()
        if self._is_search(setup):
            # A failure is slow to report, and the first change of result is all that is wanted.
            seen = self._start(world, (*given, Condition("until", self.nodeid)))
            if None in self.failures_in(seen) and seen.complete:  # it stopped for another error
                seen = self._start(world, given)
        else:
            seen = self._start(world, given)
        self.seen[setup].append(seen)
        cost = self._clock() - began
        self.costs[setup] = min(cost, self.costs.get(setup, cost))
        if cold and not setup.tests:
            self._cold_costs.append(cost)
        return seen

    def give_up_misleading_forks(self) -> bool:
        """Start afresh without forks if the test has another result in them. Tell whether so."""
        if self._trusts_forks is not None:
            return False
        self._trusts_forks = True
        forked, cold = set(), set()
        for _ in range(FEWEST_PAIRS):
            forked.add(self.failed_in(self._run_once(Setup(), cold=False)))
            cold.add(self.failed_in(self._run_once(Setup(), cold=True)))
            if forked & cold or len(forked | cold) > 2:
                return False
        self._trusts_forks = False
        control = self.seen[Setup()][-1]
        for known in (self.seen, self.costs, self.leads, self._touches):
            known.clear()
        self.seen[Setup()].append(control)
        return True

    def _is_search(self, setup: Setup) -> bool:
        """Tell whether a setup runs the test many times, to find one with another result."""
        repeats = int(dict(setup.conditions).get("repeat", 1))
        return setup.tests.count(self.nodeid) > 2 or (repeats > PAIRS and not setup.tests)

    def _world(self, setup: Setup, *, cold: bool = False) -> World:
        limit = self._time_limit(setup)
        tests, fresh = self.tests(setup), cold or self._trusts_forks is False
        return World(self.subject.root, self.invocation, tests, time_limit=limit, fresh=fresh)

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

    def place_in(self, seen: Observation) -> Frame | None:
        """Give the line at which the test failed."""
        record = seen.records.get(self.nodeid)
        return record.failure.where if record else None

    def confirm(
        self,
        changed: Setup,
        usual: Setup,
        *,
        misses: int = 0,
        may_hold: bool = True,
        at: Frame | None = None,
    ) -> Proof | None:
        """Prove that `changed` changes the result, and that `usual` does not.

        The seeds first vary, so that the command needs none, and are then held if `may_hold`.
        It takes more runs once one of the `misses` that are allowed has happened. With `at`, only
        a failure at that line counts.
        """
        failing, passing = (usual, changed) if self.usually_fails else (changed, usual)
        for held in (False, True) if may_hold else (False,):
            pair = failing._replace(held=held), passing._replace(held=held)
            if proof := self._alternate(*pair, misses, at):
                return proof
        return None

    def _alternate(
        self, failing: Setup, passing: Setup, misses: int, at: Frame | None
    ) -> Proof | None:
        def in_turns(pairs: int, misses: int, *, cold: bool) -> Tally | None:
            def switch(tests: Sequence[str], on: bool, seed: int) -> dict[str, bool | None]:
                seen = self._run_once(failing if on else passing, cold=cold, seed=seed)
                return {self.nodeid: self.failed_in(seen)}

            return confirm([self.nodeid], switch, pairs, misses).get(self.nodeid)

        pairs = self._pairs()
        if failing.is_cold:
            tally = in_turns(pairs, misses, cold=True)
            return Proof(failing, passing, *tally) if tally else None
        if misses:
            return self._outweigh_chance(failing, passing, misses, at)
        # Forks are cheap, but they share whatever luck their interpreter drew when it started.
        cold_pairs = COLD_PAIRS_WHEN_NOISY if self.noisy else 1
        forked = in_turns(pairs - cold_pairs, 0, cold=False)
        cold = forked and in_turns(cold_pairs, 0, cold=True)
        if not (forked and cold):
            return None
        return Proof(failing, passing, *map(sum, zip(forked, cold, strict=True)))

    def _outweigh_chance(
        self, failing: Setup, passing: Setup, misses: int, at: Frame | None
    ) -> Proof | None:
        """Prove a delay, though a busy machine may delay the passing side too.

        A pair with one result on both sides says nothing. Chance would make the others go each way
        equally often, so none may go against the delay. The last that counts is cold.
        """
        needed = self._pairs()
        pairs = failures = passes = in_favour = 0
        while in_favour < needed:
            seed, cold = secrets.randbelow(1_000_000), in_favour == needed - 1
            sides = (failing, passing) if pairs.bit_count() % 2 == 0 else (passing, failing)
            seen = {side: self._run_once(side, cold=cold, seed=seed) for side in sides}
            with_it, without = self.failed_in(seen[failing]), self.failed_in(seen[passing])
            failed = bool(with_it) and at in (None, self.place_in(seen[failing]))
            pairs, failures, passes = pairs + 1, failures + failed, passes + (without is False)
            if failed and without is False:
                in_favour += 1
                continue
            needed = 2 * PAIRS  # as each pair that counts is now one toss of a coin
            goes_against = with_it is False and without
            # The passing side must get through at least one time in three.
            if goes_against or pairs - failures > misses or pairs > 3 * (passes + 2):
                return None
        return Proof(failing, passing, pairs, failures, passes)

    def _pairs(self) -> int:
        """Say how often to switch, so that chance fits all that was seen once in 4 ** PAIRS."""
        if self.noisy:
            return PAIRS_WHEN_NOISY
        alone = [seen for setup in self.seen if not setup.tests for seen in self.seen[setup]]
        usual = [self.failed_in(seen) for seen in alone].count(self.usually_fails)
        usual += self._touches.get(Setup(), Touches()).complete  # the watched run was one more
        for pairs in range(FEWEST_PAIRS, PAIRS):
            # The rate of flakiness under which these results would be likeliest
            rate = pairs / (2 * pairs + usual)
            if rate**pairs * (1 - rate) ** (pairs + usual) <= 4**-PAIRS:
                return pairs
        return PAIRS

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
