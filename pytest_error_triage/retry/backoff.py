"""Compute the wait before a rerun."""

from __future__ import annotations

from random import SystemRandom

from pytest_error_triage.config.settings import Retry

# The shared generator belongs to the tests, which may have seeded it.
_random = SystemRandom()


def delay_for(retry: Retry, attempt: int) -> float:
    """Give the wait after failed attempt number `attempt`, counted from 0."""
    delay = retry.base_delay * 2.0 ** min(attempt, 64)
    if retry.jitter:
        delay *= 1 + retry.jitter * _random.random()
    return min(delay, retry.max_delay)
