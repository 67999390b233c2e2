"""A test that depends on `uuid.uuid4`, `secrets` or `os.urandom`."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_error_triage.experiment.flakiness.experiment import Experiment, Finding
from pytest_error_triage.experiment.flakiness.kinds.random_draws import repetitions
from pytest_error_triage.experiment.flakiness.trials import Setup
from pytest_error_triage.model import Condition


class SystemRandom(Experiment):
    kind = "random"
    title = "fixed values from uuid4, secrets and os.urandom"
    screens = False  # every run has other values anyway
    repair = "Do not rely on the order or the form of random ids, or give the test fixed ones."
    share = 3
    runs = 12
    levers = ("urandom",)
    clues = r"uuid|secrets|urandom"

    def is_indicated(self) -> bool:
        # No other experiment holds these still, so such a test fails by chance in all of them.
        return self.trials.noisy

    def setups(self) -> Iterator[Setup]:
        trials = self.trials
        times = repetitions(trials)
        if times > 1:
            yield Setup((Condition("repeat", str(times)), Condition("urandom", "0")))
        # What is drawn on import differs only between processes.
        if trials.noisy or trials.touches.uses("urandom on import"):
            yield from (Setup.under("urandom", number) for number in range(self.runs))

    def explain(self, changed: Setup) -> Finding | None:
        trials = self.trials
        repetition = trials.failures_in(trials.run(changed)).index(not trials.usually_fails)
        only = Setup.under("urandom", int(changed.conditions[-1].value) + repetition)
        if not trials.changes(only):
            trials.run(changed, again=True)  # which shows whether that was chance
            return None
        others = (Setup.under("urandom", number) for number in range(self.runs))
        usual = next((s for s in others if trials.fails(s) is trials.usually_fails), None)
        return self.finding(trials.confirm(only, usual)) if usual else None
