"""A test that has a race, or a wait that is too short."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_error_triage.experiment.flakiness.experiment import Experiment, Finding
from pytest_error_triage.experiment.flakiness.trials import Setup
from pytest_error_triage.model import Condition

#: Each condition, the value that has no effect, and what the condition means.
_CHANGES = {
    Condition("late", "0.6"): ("0", "threads, processes or tasks start 0.6 s late"),
    Condition("oversleep", "0.1"): ("0", "a sleep lasts 0.1 s longer than it was asked to"),
    Condition("early", "0.02"): ("0", "a new thread gets 0.02 s ahead of the one that starts it"),
    Condition("overtake", "0.2"): ("0", "its first thread or job starts 0.2 s late"),
    Condition("switch", "0.000001"): ("0.005", "threads take turns more often"),
}


class Timing(Experiment):
    kind = "timing"
    title = "late starts, long sleeps and frequent thread switches"
    repair = (
        "Wait for the thing itself (join, an event, a queue, or polling with a generous deadline)"
        " instead of for a length of time, and guard what threads share with a lock."
    )
    share = 24
    runs = 6
    clues = r"sleep|thread|timeout|asyncio|subprocess|multiprocessing|concurrent|elapsed"

    def is_indicated(self) -> bool:
        return self.trials.noisy

    def setups(self) -> Iterator[Setup]:
        for condition in _CHANGES:
            # Longer sleeps would also mend a plain bug, such as an expiry that is set too late.
            if not (condition.name == "oversleep" and self.trials.usually_fails):
                yield Setup((condition,))

    def explain(self, changed: Setup) -> Finding | None:
        [condition] = changed.conditions
        neutral, meaning = _CHANGES[condition]
        # With the patch in place on both sides, the patch itself cannot be what breaks the test.
        proof = self.trials.confirm(
            changed, Setup.under(condition.name, neutral), misses=3, may_hold=False
        )
        result = "passes only" if self.trials.usually_fails else "fails"
        return Finding(proof, f"{result} when {meaning}") if proof else None
