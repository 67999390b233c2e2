"""A test that fails if too much time passes between two of its steps."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_error_triage.experiment.flakiness.experiment import Experiment, Finding
from pytest_error_triage.experiment.flakiness.trials import NATURAL, Setup

_MEANING = "it is held up for 1 s after reading a clock"


class Stall(Experiment):
    kind = "timing"
    title = "pauses after it reads a clock"
    repair = (
        "Read the clock once and pass the time on, or fix the clock in the test with time-machine"
        " or freezegun. Give a limit on a duration room for a busy machine."
    )
    share = 0  # A pause breaks any test that has a deadline, so every other cause goes first.
    runs = 1
    screens = False

    def applies(self) -> bool:
        return not self.trials.usually_fails

    def setups(self) -> Iterator[Setup]:
        yield Setup.under("stall", 1)

    def explain(self, changed: Setup) -> Finding | None:
        trials = self.trials
        if self._has_failed_there_unprovoked(changed):
            proof = trials.confirm(changed, Setup.under("stall", 0), misses=1, may_hold=False)
            return Finding(proof, f"fails when {_MEANING}") if proof else None
        if trials.fails(changed, again=True):
            trials.leads.append(
                f"It fails when {_MEANING} (--triage-with=stall=1), as any test with a short"
                " deadline would. It was not seen to fail at that line by itself."
            )
        return None

    def _has_failed_there_unprovoked(self, stalled: Setup) -> bool:
        """Tell whether a run with untouched timing failed at the same line as the stalled one."""
        trials, records = self.trials, [self.trials.subject.record]
        for setup, runs in trials.seen.items():
            if {*dict(setup.conditions)} <= {*NATURAL, "repeat"}:
                records += (run.records.get(trials.nodeid) for run in runs)
        provoked = trials.run(stalled).records.get(trials.nodeid)
        place = provoked and provoked.failure.where
        return place is not None and any(r and r.failure.where == place for r in records)
