"""A test that fails after another one, which leaves something changed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pytest_error_triage.experiment.flakiness.experiment import Experiment, Finding
from pytest_error_triage.experiment.flakiness.trials import PAIRS, Proof, Setup
from pytest_error_triage.experiment.search import smallest_subset
from pytest_error_triage.model.nodeids import file_of

#: Seconds that may go into running the test between the others.
CHECKING_SECONDS = 10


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
        return suite + self.trials.baseline.seconds if suite else super().seconds()

    def setups(self) -> Iterator[Setup]:
        trials, before = self.trials, self.trials.subject.before
        if before:
            yield self._after(before)
        yield from map(self._after, trials.candidate_groups())
        if len(trials.others) > 1:  # a later test may undo what an earlier one did
            yield self._between(trials.others)

    def explain(self, changed: Setup) -> Finding | None:
        trials = self.trials
        suspects = [test for test in changed.tests if test != trials.nodeid]
        group = self._first_group_that_changes(suspects)
        if not (group and self._changes_after(group)):
            if not self._changes_after(suspects):
                return None
            group = suspects
        guilty = smallest_subset(group, self._changes_after)
        return self._prove(guilty)

    def _first_group_that_changes(self, suspects: Sequence[str]) -> list[str]:
        """Run the test between the suspects, in one process, to save most of a bisection."""
        trials = self.trials
        if len(suspects) < 3:
            return []
        results = trials.failures_in(trials.run(self._between(suspects)))
        groups = zip(self._groups(suspects), results, strict=False)
        return next((list(g) for g, failed in groups if failed is not trials.usually_fails), [])

    def _prove(self, guilty: list[str]) -> Finding | None:
        trials, test, after = self.trials, self.trials.nodeid, self._after(guilty)
        usual = trials.usually_fails
        # One process can switch the cause on as often as ten can, unless the test fills a cache.
        turns = trials.run(
            Setup(tests=(*[test] * PAIRS, *after.tests * PAIRS), held=False), watch=True
        )
        results, state = trials.failures_in(turns), turns.state
        free, alone = after._replace(held=False), Setup(held=False)
        proof: Proof | None
        if (
            results == [usual] * PAIRS + [not usual] * PAIRS
            and not trials.noisy
            and trials.fails(alone, again=True) is usual
        ):
            failing, passing = (alone, free) if usual else (free, alone)
            proof = Proof(failing, passing, PAIRS, PAIRS, PAIRS)
        else:
            # Under a held seed, a neighbour can matter just by using up a generator's draws.
            proof = trials.confirm(after, Setup(), may_hold=False)
            if proof and results[:1] == [not usual]:  # so it was not running them that did it
                guilty, state = list(dict.fromkeys(map(file_of, guilty))), ("what its import does",)
            elif proof and not state:
                state = trials.run(after, again=True, watch=True).state
        return self._finding(proof, guilty, "; ".join(state)) if proof else None

    def _finding(self, proof: Proof, guilty: list[str], state: str) -> Finding:
        claim = f"passes alone, and fails after {' and '.join(guilty)}"
        return Finding(proof, claim, polluters=tuple(guilty), state=state)

    def _changes_after(self, tests: Sequence[str]) -> bool:
        return self.trials.changes(self._after(tests))

    def _after(self, tests: Sequence[str]) -> Setup:
        return Setup(tests=(*tests, self.trials.nodeid))

    def _between(self, tests: Sequence[str]) -> Setup:
        groups = self._groups(tests)
        return Setup(tests=tuple(test for group in groups for test in self._after(group).tests))

    def _groups(self, tests: Sequence[str]) -> list[Sequence[str]]:
        checks = max(4, int(CHECKING_SECONDS / (self.trials.baseline.busy + 0.02)))
        size = -(-len(tests) // checks)
        return [tests[start : start + size] for start in range(0, len(tests), size)]
