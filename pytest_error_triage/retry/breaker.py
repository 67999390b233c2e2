"""Stop rerunning tests on a service that has already used up one test's retries."""

from __future__ import annotations

from collections.abc import Callable, Set

from pytest_error_triage.model import Failure

#: An open breaker lets one rerun through after this many tests or seconds. Both then double.
PROBE_TESTS, PROBE_SECONDS = 25, 30.0
#: How many different callers of one line get retries before the line itself counts as down.
CALLERS = 3


class _Outage:
    """What the breaker knows of one service that has let a test down."""

    def __init__(self) -> None:
        self.open = True
        #: The retries that ran out. A test that asks for more is not held back.
        self.retries = 0
        self.since = 0.0
        #: How many tests were denied their retries since the last probe.
        self.passed_over = 0
        #: What the interval between probes is multiplied by.
        self.patience = 1
        self.trips = 0
        #: How many passing tests have reached the service since the breaker last opened.
        self.answers = 0
        self.callers: set[str] = set()
        self.activity: Set[str] = frozenset()


class Breaker:
    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._outages: dict[tuple[str, str], _Outage] = {}

    @property
    def tripped(self) -> bool:
        return bool(self._outages)

    def allowance(self, failure: Failure, retries: int) -> int:
        """Say how many of its `retries` a test that fails in this way may use."""
        outage = self._outages.get(failure.service)
        if outage is None or not outage.open or retries > outage.retries:
            return retries
        # With no endpoint, one line of a shared client may stand for several services.
        new_caller = not failure.verdict.endpoint and _caller(failure) not in outage.callers
        if new_caller and len(outage.callers) < CALLERS:
            return retries
        probe = (
            outage.passed_over >= PROBE_TESTS * outage.patience
            or self._now() - outage.since >= PROBE_SECONDS * outage.patience
        )
        return 1 if probe else 0

    def trip(self, failure: Failure, retries: int, activity: Set[str]) -> None:
        """Open the breaker. A later pass with some of this `activity` reached the service."""
        outage = self._outages.setdefault(failure.service, _Outage())
        outage.open, outage.answers, outage.passed_over = True, 0, 0
        outage.retries, outage.since, outage.activity = retries, self._now(), activity
        outage.trips += 1
        outage.callers.add(_caller(failure))

    def held_back(self, failure: Failure, *, probed: bool) -> None:
        """Count a test that failed on the service, and was denied its retries."""
        outage = self._outages.get(failure.service)
        if outage is None:
            return
        outage.passed_over += 1
        if probed:
            outage.passed_over, outage.since = 0, self._now()
            outage.patience *= 2

    def recovered(self, failure: Failure) -> None:
        self._outages.pop(failure.service, None)

    def passed(self, activity: Set[str]) -> None:
        """Count a pass towards closing. Each reopening doubles the passes that are needed."""
        for outage in self._outages.values():
            if outage.open and not outage.activity.isdisjoint(activity):
                outage.answers += 1
                outage.open = outage.answers < 2 ** (outage.trips - 1)


def _caller(failure: Failure) -> str:
    """Name the function that called the failing line, unless that is the test itself."""
    return failure.frames[-2].function if len(failure.frames) > 2 else ""
