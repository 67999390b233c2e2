"""A test that fails if too much time passes between two of its steps."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_error_triage.experiment.flakiness.delays import Delays
from pytest_error_triage.experiment.flakiness.touches import Pause
from pytest_error_triage.experiment.flakiness.trials import Setup


class Stall(Delays):
    title = "pauses after it reads a clock"
    repair = (
        "Read the clock once and pass the time on, or fix the clock in the test with time-machine"
        " or freezegun. Give a limit on a duration room for a busy machine."
    )
    share = 3
    runs = 12
    clues = r"elapsed|monotonic|perf_counter|time\.time\(|\bttl\b|expir"
    screens = False

    def applies(self) -> bool:
        return not self.trials.usually_fails

    def is_indicated(self) -> bool:
        return self.trials.noisy

    def can_reach_it(self) -> bool:
        return bool(self._pauses())

    def setups(self) -> Iterator[Setup]:
        return self.longest_delays(self._pauses())

    def _pauses(self) -> list[Pause]:
        points = self.points("stall")
        if points or self.trials.touches.complete:
            return points
        return [Pause("stall", "clock")]
