"""Raise a delay until a test breaks. The experiments on timing are built on this."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from pytest_error_triage.experiment.flakiness.experiment import Experiment, Finding
from pytest_error_triage.experiment.flakiness.touches import Pause
from pytest_error_triage.experiment.flakiness.trials import NATURAL, Setup, Trials

#: The delays that are tried, in seconds.
STEPS = (0.01, 0.03, 0.1, 0.3, 0.6, 1.2)
#: A test that bears this is taken to have room enough: every deadline gives way to some delay.
ROOM = 0.6
#: A process is slower to start, and a test that has failed by itself has shown that it needs more.
MORE_ROOM = 1.2
#: A margin of no more than this is taken for the cause at once, without trying the other kinds.
TIGHT = 0.1
#: How many points of each variation are tried.
MOST_POINTS = 10

_MEANINGS = {
    ("oversleep", "wait"): "the wait{at} is {delay} longer",
    ("stall", "clock"): "it is held up for {delay} after reading a clock{at}",
    ("late", "thread"): "the thread{at} starts {delay} late",
    ("late", "process"): "the process{at} starts {delay} late",
    ("late", "task"): "the task{at} starts {delay} late",
    ("late", "all"): "threads, processes or tasks start {delay} late",
    ("early", "thread"): "the thread{at} gets {delay} ahead of the one that starts it",
    ("early", "process"): "the process{at} gets {delay} ahead of the one that starts it",
    ("overtake", "thread"): "its first thread or job starts {delay} late",
}


def delayed(pause: Pause, seconds: float) -> Setup:
    return Setup.under(pause.variation, f"{seconds:g}@{pause.point}".removesuffix("@"))


def meaning(pause: Pause, seconds: float) -> str:
    """Say what a delay does, to follow "if"."""
    line, _, visit = pause.point.partition("#")
    at = f" at {line}" if line else ""
    if visit:
        at += f" (number {visit} there)"
    return _MEANINGS[pause.variation, pause.what].format(at=at, delay=_words(seconds))


def _words(seconds: float) -> str:
    return f"{seconds * 1000:g} ms" if seconds < 1 else f"{seconds:g} s"


class Delays(Experiment):
    """Holds the test up at one point at a time, since two delays may cancel each other."""

    kind = "timing"
    most_false_leads = 6  # a test with a tight margin also fails under other points' delays

    def __init__(self, trials: Trials) -> None:
        super().__init__(trials)
        self._tried: dict[Setup, tuple[Pause, float]] = {}

    def points(self, variation: str) -> list[Pause]:
        """Give the points that the test passes, each line's first visit before any later one."""
        pauses = [pause for pause in self.trials.touches.pauses if pause.variation == variation]
        return sorted(pauses, key=lambda pause: "#" in pause.point)[:MOST_POINTS]

    def longest_delays(self, pauses: Iterable[Pause]) -> Iterator[Setup]:
        """Try each pause at the most that a test should bear, and with less if that misleads."""
        for pause in pauses:
            needs_more = pause.what == "process" or self._has_failed_by_itself()
            limit = MORE_ROOM if needs_more else ROOM
            for seconds in reversed([step for step in STEPS if step <= limit]):
                setup = delayed(pause, seconds)
                self._tried[setup] = pause, seconds
                yield setup
                # Only another error than the card's leaves room for the card's under less delay.
                if self.trials.fails(setup) is not None:
                    break

    def explain(self, changed: Setup) -> Finding | None:
        trials = self.trials
        pause, longest = self._tried[changed]
        if not trials.fails(changed, again=True):
            return None
        margin = self._margin(pause, longest)
        finding = self._prove(pause, margin)
        if not finding and margin != longest:  # the shorter delay only met with bad luck
            finding = self._prove(pause, longest)
        return finding

    def _margin(self, pause: Pause, longest: float) -> float:
        """Give the shortest delay under which the test fails twice running."""
        trials = self.trials
        for seconds in STEPS[: STEPS.index(longest)]:
            setup = delayed(pause, seconds)
            if trials.can_spare(2) and trials.fails(setup) and trials.fails(setup, again=True):
                return seconds
        return longest

    def _prove(self, pause: Pause, margin: float) -> Finding | None:
        trials, seconds = self.trials, margin
        place = trials.place_in(trials.run(delayed(pause, margin)))
        # At its very margin a test may pass now and then. The command gets a longer delay, unless
        # that breaks something else first.
        longer = trials.run(delayed(pause, 2 * margin))
        if trials.failed_in(longer) and trials.place_in(longer) == place:
            seconds = 2 * margin
        # With the patch in place on both sides, the patch itself cannot be what breaks the test.
        sides = delayed(pause, seconds), delayed(pause, 0)
        proof = trials.confirm(*sides, misses=2, may_hold=False, at=place)
        if not proof:
            return None
        claim = f"fails if {meaning(pause, margin)}"
        if seconds != margin:
            claim += f"; with {_words(seconds)} and without"
        # Any test that reads a clock twice can be held up between the two.
        is_weak = margin > TIGHT or pause.what == "clock"
        return Finding(proof, claim, margin=margin, is_weak=is_weak)

    def _has_failed_by_itself(self) -> bool:
        """Tell whether the test has failed in a run whose timing was left alone."""
        trials = self.trials
        for setup, runs in trials.seen.items():
            is_natural = not setup.tests and NATURAL.issuperset(dict(setup.conditions))
            if is_natural and any(map(trials.failed_in, runs)):
                return True
        return trials.subject.record is not None
