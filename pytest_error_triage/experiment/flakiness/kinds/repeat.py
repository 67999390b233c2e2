"""A test that fails when it runs again in the same process."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_error_triage.experiment.flakiness.experiment import Experiment, Finding
from pytest_error_triage.experiment.flakiness.trials import Setup

TIMES = 5


class Repeat(Experiment):
    kind = "repeat"
    title = f"{TIMES} runs in one process"
    repair = "Make the test, or a fixture, create what it changes anew, or undo the change."
    share = 5
    runs = 1

    def applies(self) -> bool:
        return not self.trials.usually_fails

    def setups(self) -> Iterator[Setup]:
        yield Setup.under("repeat", TIMES)

    def explain(self, changed: Setup) -> Finding | None:
        trials = self.trials
        run = trials.failures_in(trials.run(changed)).index(True) + 1
        if not trials.run(changed).complete:  # it took the process down, in some run or other
            run = TIMES
        # Under a held seed each repetition has other draws, and one of those may be to blame.
        proof = run > 1 and trials.confirm(Setup.under("repeat", run), Setup(), may_hold=False)
        return (
            Finding(proof, f"passes at first, and fails by run {run} in one process")
            if proof
            else None
        )
