"""A test that has a race, or a wait that is too short."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_error_triage.experiment.flakiness.delays import ROOM, Delays, delayed, meaning
from pytest_error_triage.experiment.flakiness.experiment import Finding
from pytest_error_triage.experiment.flakiness.touches import Pause
from pytest_error_triage.experiment.flakiness.trials import Setup

_ALL_LATE, _FIRST_LATE = Pause("late", "all"), Pause("overtake", "thread")
_ALL_EARLY, _ALL_WAITS = Pause("early", "thread"), Pause("oversleep", "wait")
#: Delays that suit any test, since they need no point. Each changes who gets somewhere first.
_RACES = {_ALL_LATE: ROOM, _ALL_EARLY: 0.02, _FIRST_LATE: 0.2}
#: The seconds that are added to a wait which may be too short for this machine.
_PATIENCE = 4.0
_OFTEN, _AS_USUAL = Setup.under("switch", "0.000001"), Setup.under("switch", "0.005")


class Timing(Delays):
    title = "late starts, long waits and frequent thread switches"
    repair = (
        "Wait for the thing itself (join, an event, a queue, or polling with a generous deadline)"
        " instead of for a length of time, and guard what threads share with a lock."
    )
    share = 24
    runs = 8
    clues = r"sleep|thread|timeout|asyncio|subprocess|multiprocessing|concurrent|elapsed"

    def is_indicated(self) -> bool:
        return self.trials.noisy

    def signs(self) -> int:
        touches = self.trials.touches
        if not touches.complete:
            return super().signs()
        # Most tests that start a process just wait for its end.
        return touches.uses("wait", "thread", "task") + 2 * self.is_indicated()

    def can_reach_it(self) -> bool:
        touches = self.trials.touches
        return not touches.complete or touches.uses("wait", "thread", "process", "task")

    def setups(self) -> Iterator[Setup]:
        touches = self.trials.touches
        if self.trials.usually_fails:
            yield from (delayed(pause, seconds) for pause, seconds in self._mending().items())
            yield _OFTEN
            return
        waits = self.points("oversleep")
        yield from self.longest_delays([*waits[:3], *self.points("late"), *waits[3:]])
        if touches.uses("thread", "process", "task") or not touches.complete:
            yield from self.longest_delays([_ALL_LATE])
        if touches.uses("thread") or not touches.complete:
            yield from self.longest_delays([_FIRST_LATE])
            yield _OFTEN
        yield from self.longest_delays(self.points("early"))
        if not (touches.complete or touches.pauses):
            yield from self.longest_delays([_ALL_EARLY, _ALL_WAITS])

    def screening_setups(self) -> Iterator[Setup]:
        yield from (delayed(pause, seconds) for pause, seconds in _RACES.items())
        yield from (delayed(_ALL_WAITS, 0.1), _OFTEN)

    def explain(self, changed: Setup) -> Finding | None:
        trials = self.trials
        if changed == _OFTEN:
            usual, words = _AS_USUAL, "threads take turns more often"
        elif trials.usually_fails:
            mending = self._mending()
            [pause] = (pause for pause in mending if delayed(pause, mending[pause]) == changed)
            usual, words = delayed(pause, 0), meaning(pause, mending[pause])
        else:
            return super().explain(changed)
        proof = trials.confirm(changed, usual, misses=3, may_hold=False)
        result = "passes only" if trials.usually_fails else "fails"
        is_weak = "oversleep" in dict(changed.conditions)
        return Finding(proof, f"{result} if {words}", is_weak=is_weak) if proof else None

    def _mending(self) -> dict[Pause, float]:
        """Give the delays that may let a test pass which loses its race on this machine."""
        # With nothing to wait for, a longer wait would only mend a bug, such as a late expiry.
        has_workers = self.trials.touches.uses("thread", "process")
        waits = self.points("oversleep") if has_workers else []
        return dict.fromkeys(waits[:4], _PATIENCE) | _RACES
