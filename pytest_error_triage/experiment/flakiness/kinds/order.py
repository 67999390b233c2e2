"""A test that fails after another one, which leaves something changed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pytest_error_triage.experiment.flakiness.experiment import Experiment, Finding
from pytest_error_triage.experiment.flakiness.trials import Proof, Setup
from pytest_error_triage.experiment.search import smallest_subset
from pytest_error_triage.model import Condition
from pytest_error_triage.model.nodeids import file_of

#: Seconds that may go into running the test between the others.
CHECKING_SECONDS = 10
#: In a suite of more tests than this, the test's other parameters and its own file go first.
LARGE_SUITE = 200
#: A test that takes no more seconds than this runs between the others straight away.
QUICK_TEST = 0.02
#: A test that draws must keep its result alone under this many seeds, for a seed to be held.
STEADY_SEEDS = 60

_Seeds = tuple[Condition, ...]


class Order(Experiment):
    kind = "order"
    title = "the other tests before it"
    repair = (
        "Make the polluter undo its change, even when it fails: with monkeypatch, tmp_path, or a"
        " fixture that yields. Or make this test set what it relies on."
    )
    share = 19
    runs = 30  # for a suite of unknown length
    screens = False

    def applies(self) -> bool:
        return not self.trials.usually_fails

    def is_indicated(self) -> bool:
        return bool(self.trials.subject.before)

    def seconds(self) -> float:
        suite = self.trials.invocation.seconds
        return suite + self.trials.one_run if suite else super().seconds()

    def setups(self) -> Iterator[Setup]:
        trials, before = self.trials, self.trials.subject.before
        if before:
            yield self._after(before)
        if not trials.others:
            return
        is_large = len(trials.others) > LARGE_SUITE
        for group in trials.candidate_groups() if is_large else [trials.others]:
            if trials.baseline.busy < QUICK_TEST:  # this finds the polluter's place too
                yield self._between(group)
            yield self._after(group)
        yield self._between(trials.others)  # a later test may undo what an earlier one did

    def explain(self, changed: Setup) -> Finding | None:
        trials, seeds = self.trials, changed.conditions
        if seeds and trials.changes(Setup(seeds)):  # it needs no other test
            return None

        def changes_after(tests: Sequence[str]) -> bool:
            return trials.changes(self._after(tests, seeds))

        suspects = [test for test in changed.tests if test != trials.nodeid]
        group = self._first_group_that_changes(suspects, seeds)
        if len(group) == 1:  # it is likely to be the one, so this run may as well name the state
            trials.run(self._after(group, seeds), watch=True)
        if not (group and changes_after(group)):
            if not changes_after(suspects):
                return None
            group = suspects
        return self._prove(smallest_subset(group, changes_after), seeds)

    def _first_group_that_changes(self, suspects: Sequence[str], seeds: _Seeds) -> list[str]:
        """Run the test between the suspects, in one process, to save most of a bisection."""
        trials = self.trials
        if len(suspects) < 3:
            return []
        results = trials.failures_in(trials.run(self._between(suspects, seeds)))
        groups = zip(self._groups(suspects), results[1:], strict=False)
        return next((list(g) for g, failed in groups if failed is not trials.usually_fails), [])

    def _prove(self, guilty: list[str], seeds: _Seeds) -> Finding | None:
        trials, test, after = self.trials, self.trials.nodeid, self._after(guilty, seeds)
        proof = None if seeds else trials.confirm(after, Setup(), may_hold=False)
        if not proof and self._is_steady_alone():
            proof = trials.confirm(after, Setup(seeds))
        if not proof:
            return None
        if not proof.failing.held and not seeds and self._draws(after):
            # A few seeds agreed, but not every seed need.
            seed = trials.held[1:]
            failing, passing = (side._replace(conditions=seed) for side in proof[:2])
            proof = proof._replace(failing=failing, passing=passing)
        files = list(dict.fromkeys(map(file_of, guilty)))
        if files != [file_of(test)] and trials.changes(Setup(seeds, (test, *guilty))):
            return self._finding(proof, files, "what its import does")  # they had not run yet
        state = trials.seen[after][0].state or trials.run(after, again=True, watch=True).state
        return self._finding(proof, guilty, "; ".join(state))

    def _is_steady_alone(self) -> bool:
        """Tell whether no draw decides the test's result.

        If one does, a neighbour can matter under a held seed just by using up some draws.
        """
        trials = self.trials
        if not trials.touches.uses("random"):
            return True
        alone = (Setup.under("seed", number) for number in range(1, STEADY_SEEDS))
        return trials.can_spare(STEADY_SEEDS) and not any(map(trials.changes, alone))

    def _draws(self, setup: Setup) -> bool:
        touches = self.trials.touches_in(setup)
        return touches.uses("random") or not touches.complete

    def _finding(self, proof: Proof, guilty: list[str], state: str) -> Finding:
        claim = f"passes alone, and fails after {' and '.join(guilty)}"
        return Finding(proof, claim, polluters=tuple(guilty), state=state)

    def _after(self, tests: Sequence[str], seeds: _Seeds = ()) -> Setup:
        return Setup(seeds, (*tests, self.trials.nodeid))

    def _between(self, tests: Sequence[str], seeds: _Seeds = ()) -> Setup:
        """Run the test first, and again after each group of the others."""
        order = [self.trials.nodeid]
        for group in self._groups(tests):
            order += self._after(group).tests
        return Setup(seeds, tuple(order))

    def _groups(self, tests: Sequence[str]) -> list[Sequence[str]]:
        checks = max(4, int(CHECKING_SECONDS / (self.trials.baseline.busy + 0.02)))
        size = -(-len(tests) // checks)
        return [tests[start : start + size] for start in range(0, len(tests), size)]
