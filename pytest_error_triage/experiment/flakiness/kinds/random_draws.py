"""A test that depends on what `random` or numpy draws."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_error_triage.experiment.flakiness.experiment import Experiment, Finding
from pytest_error_triage.experiment.flakiness.trials import Setup, Trials
from pytest_error_triage.model import Condition

#: One process tries up to this many seeds, or as many as fit into the seconds.
MOST_SEEDS, SECONDS = 300, 3
#: A test that is seen to draw gets this many seeds in all, or this part of the budget.
SEEDS_IN_ALL, SHARE_OF_BUDGET = 1200, 0.6


class RandomDraws(Experiment):
    kind = "random"
    title = "other random seeds"
    repair = (
        "If the failing draw is a valid input, mend the code. Otherwise give the test a"
        " generator with a fixed seed, or assert only what holds for every draw."
    )
    share = 22
    runs = 10
    levers = ("random",)
    clues = r"random|\brng\b|faker|shuffle|hypothesis"

    def as_recorded(self) -> list[Setup]:
        return self.recorded("seed")

    def setups(self) -> Iterator[Setup]:
        trials = self.trials
        yield from self.as_recorded()
        times = max(repetitions(trials), 1)
        yield _with_seeds(1, times)
        # What is drawn on import differs only between processes.
        if times < trials.seeds or trials.touches.may_use("random on import"):
            yield from (Setup.under("seed", number) for number in range(1, trials.seeds))
        if trials.touches.uses("random") and not trials.usually_fails:
            first, seconds = max(times + 1, trials.seeds), 0.0
            while first < SEEDS_IN_ALL and seconds < SHARE_OF_BUDGET * trials.budget:
                more = _with_seeds(first, times)
                yield more
                first, seconds = first + times, seconds + trials.costs[more]

    def screening_setups(self) -> Iterator[Setup]:
        yield _with_seeds(1, max(repetitions(self.trials), 1))
        yield from (Setup.under("seed", number) for number in range(1, self.trials.seeds))

    def explain(self, changed: Setup) -> Finding | None:
        trials = self.trials
        repetition = trials.failures_in(trials.run(changed)).index(not trials.usually_fails)
        only = Setup.under("seed", int(changed.conditions[-1].value) + repetition)
        if not trials.changes(only):
            if repetition:
                result = "passed" if trials.usually_fails else "failed"
                trials.leads.append(f"It first {result} in run {repetition + 1} in one process.")
            trials.run(changed, again=True)  # which shows whether that was chance
            return None
        return self.finding(trials.confirm(only, Setup(trials.held[1:])))


def _with_seeds(first: int, times: int) -> Setup:
    """Run the test in one process with each of so many seeds."""
    repeat = (Condition("repeat", str(times)),) if times > 1 else ()
    return Setup((*repeat, Condition("seed", str(first))))


def repetitions(trials: Trials) -> int:
    """Say how often to run the test in one process, each time with other draws."""
    # A failure is slow to report, so a test that usually fails is repeated less.
    most = 30 if trials.usually_fails else MOST_SEEDS
    return min(most, int(SECONDS / (trials.baseline.busy + 0.002)))
