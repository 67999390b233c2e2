"""Decide whether a failed attempt gets another, and after how long."""

from __future__ import annotations

from collections.abc import Sequence, Set
from random import SystemRandom

from pytest_error_triage.classify import meanings
from pytest_error_triage.config.settings import Retry
from pytest_error_triage.model import Attempt, ErrorType, Record, Stop
from pytest_error_triage.retry.breaker import Breaker
from pytest_error_triage.retry.clock import REAL, Clock

# The shared generator belongs to the tests, which may have seeded or patched it.
_random = SystemRandom().random


class Policy:
    """Holds one process's backoff, budget and circuit breaker."""

    def __init__(self, retry: Retry, clock: Clock = REAL) -> None:
        self.retry = retry
        #: The time on the clock at which the session is to end.
        self.deadline = float("inf")
        self.breaker = Breaker(clock.now)
        self._clock = clock
        self._spent = 0.0

    def decide(
        self, attempts: Sequence[Attempt], retry: Retry | None = None
    ) -> float | Stop | None:
        """Give the wait before a rerun, or why there is none, or None if nothing is transient.

        This changes nothing. `retry` replaces the run's settings for one test.
        """
        retry = retry or self.retry
        failures, used = attempts[-1].failures, len(attempts) - 1
        if not failures or any(f.verdict.category is not ErrorType.TRANSIENT for f in failures):
            return None
        if any(meanings.is_hang(f.verdict) for attempt in attempts[:-1] for f in attempt.failures):
            return Stop.HUNG
        if used >= retry.max_retries:
            return Stop.RETRIES
        asked = max(f.verdict.retry_after or 0.0 for f in failures)
        if asked > retry.max_delay or self.refuse_wait(asked) is Stop.BUDGET:
            return Stop.RETRY_AFTER
        if any(used >= self.breaker.allowance(f, retry.max_retries) for f in failures):
            return Stop.BREAKER
        delay = max(asked, delay_for(retry, used))
        return self.refuse_wait(delay) or delay

    def refuse_wait(self, seconds: float) -> Stop | None:
        """Say why there is no time for this wait, if there is none."""
        if seconds > self.retry.budget - self._spent + 1e-9:
            return Stop.BUDGET
        return Stop.SESSION_TIMEOUT if self._clock.now() + seconds >= self.deadline else None

    def wait(self, seconds: float) -> None:
        self._spent += seconds
        self._clock.sleep(seconds)

    def tell_breaker(self, record: Record, activity: Set[str] = frozenset()) -> None:
        """Tell the breaker how a test's attempts ended."""
        failure, reruns = record.failure, len(record.attempts) - 1
        if record.outcome == "recovered":
            self.breaker.recovered(failure)
        elif record.stop is Stop.BREAKER:
            self.breaker.held_back(failure, probed=reruns > 0)
        elif record.stop in (Stop.RETRIES, Stop.HUNG) and reruns:
            services = {f.service for attempt in record.attempts[-2:] for f in attempt.failures}
            if len(services) == 1:
                retries = reruns if record.stop is Stop.RETRIES else self.retry.max_retries
                self.breaker.trip(failure, retries, activity)


def delay_for(retry: Retry, attempt: int) -> float:
    """Give the wait after failed attempt number `attempt`, counted from 0."""
    delay = retry.base_delay * 2.0 ** min(attempt, 64)
    if retry.jitter:
        delay *= 1 + retry.jitter * _random()
    return min(delay, retry.max_delay)
