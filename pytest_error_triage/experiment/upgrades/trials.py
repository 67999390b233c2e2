"""Run some cards' tests with sets of packages put back, and remember what each set gave."""

from __future__ import annotations

from collections.abc import Sequence

from pytest_error_triage.experiment.confirm import confirm
from pytest_error_triage.experiment.lab import Lab, time_limit_after
from pytest_error_triage.experiment.trial import (
    FAILS,
    PASSES,
    Result,
    Trial,
    run_trial,
    same_check,
)
from pytest_error_triage.experiment.upgrades.rollback import NOTHING, Names, Rollback
from pytest_error_triage.experiment.world import Observation, Watch, World
from pytest_error_triage.model import Failure, Record
from pytest_error_triage.model.nodeids import RUN_START
from pytest_error_triage.plan import same_error
from pytest_error_triage.text.phrases import count

#: So much of a message tells it from others. A stored one may have been cut after that.
_MESSAGE_START = 80


class Trials:
    def __init__(
        self, lab: Lab, world: World, rollback: Rollback, records: Sequence[Record]
    ) -> None:
        self._lab, self._world, self._rollback = lab, world, rollback
        self._records = {record.nodeid: record for record in records}
        self._known: dict[tuple[Names, str], Result] = {}
        #: The errors whose values differ from run to run, such as one that holds a process id.
        self._unsteady: list[Failure] = []

    def control(self) -> Observation:
        """Run the tests with today's packages, in the same kind of environment as the trials."""
        tests = list(self._records)
        first = self._run(NOTHING, tests, self._world._replace(watch=Watch(lines_in=())))
        results = first.results
        if any(result.other for result in results.values()):
            results = self._run(NOTHING, tests, self._world, "again ").results
        for test, result in results.items():
            card, one, two = self._records[test].failure, first.results[test].other, result.other
            is_unsteady = one and two and same_check(card, two) and not same_error(one, two)
            if is_unsteady:
                self._unsteady.append(card)
            self._known[NOTHING, test] = FAILS if is_unsteady else result
        if first.seen.complete:
            # The limit is never lowered: an old version has no bytecode yet, and may be slower.
            limit = max(self._world.time_limit or 0, time_limit_after(first.seen))
            self._world = self._world._replace(time_limit=limit)
        return first.seen

    def passing(self, moved: Names, tests: Sequence[str]) -> list[str]:
        """Pick the tests that pass with exactly these packages put back."""
        unknown = [test for test in tests if (moved, test) not in self._known]
        if unknown:
            for test, result in self._run(moved, unknown, self._world).results.items():
                self._known[moved, test] = result
        return [test for test in tests if self._known[moved, test].passes]

    def result(self, moved: Names, test: str) -> Result:
        self.passing(moved, [test])
        return self._known[moved, test]

    def confirmed(self, moved: Names, tests: Sequence[str], pairs: int) -> list[str]:
        """Pick the tests that follow these packages, back and forth."""

        def switch(_: Sequence[str], on: bool, seed: int) -> dict[str, bool | None]:
            # All of them run each time, also one that has dropped out: another may depend on it.
            world = self._world.with_seeds(seed)._replace(fresh=True)
            results = self._run(NOTHING if on else moved, tests, world, "again ").results
            return {test: result.fails for test, result in results.items()}

        return list(confirm(tests, switch, pairs))

    def _run(self, moved: Names, tests: Sequence[str], world: World, again: str = "") -> Trial:
        world = self._rollback.environment(moved).applied_to(world)
        if RUN_START in tests:
            seen = self._lab.run(world._replace(collect_only=True))
            result = _start_result(seen, self._records[RUN_START].failure)
            trial = Trial(seen, {RUN_START: result})
            outcome = "pytest starts" if result.passes else "pytest does not start"
        else:
            records = [self._records[test] for test in tests]
            trial = run_trial(self._lab, world, records, self._is_same)
            passed = sum(result.passes for result in trial.results.values())
            outcome = f"{passed:,} of {count(len(tests), 'test')} passed"
            if untried := sum(result.fails is None for result in trial.results.values()):
                outcome += f", {untried:,} could not be tried"
        self._lab.progress(f"{again}with {self._rollback.named(moved)}: {outcome}")
        return trial

    def _is_same(self, card: Failure, now: Failure) -> bool:
        return same_check(card, now) if card in self._unsteady else same_error(card, now)


def _start_result(seen: Observation, card: Failure) -> Result:
    """Judge a run for the card of a pytest that could not start, which only prints its error."""
    if seen.complete and seen.collected:
        return PASSES
    message = " ".join(card.verdict.message.partition("\n")[0].split())[:_MESSAGE_START]
    printed = " ".join(seen.output.split())
    if message and message in printed and card.verdict.error_type in printed:
        return FAILS
    return Result(None, seen.why_unfinished())
