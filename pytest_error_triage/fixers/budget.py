"""Limit the time that the fixers take. Whatever reads or walks source calls `check`."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_deadline = ContextVar("deadline", default=math.inf)


class BudgetSpent(Exception):
    """The time for this failure, or for all of them, is up."""


def _now() -> float:
    # Waiting counts for a tenth: a busy machine gets the same advice, and a slow disk still ends.
    return time.thread_time() + time.monotonic() / 10


def check() -> None:
    if _now() >= _deadline.get():
        raise BudgetSpent


class Budget:
    """Seconds of work for several failures. One failure may take half of them."""

    def __init__(self, seconds: float) -> None:
        self._left, self._share = seconds, seconds / 2

    @contextmanager
    def spend(self) -> Iterator[None]:
        """Charge a block to the budget, and raise BudgetSpent in it when its time is up."""
        started = _now()
        token = _deadline.set(started + min(self._left, self._share))
        try:
            check()
            yield
        finally:
            _deadline.reset(token)
            self._left -= _now() - started
