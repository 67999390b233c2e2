"""Limit the time that advice takes. Whatever may take long calls `check` as it goes."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_deadline = ContextVar("deadline", default=math.inf)


class OutOfTime(Exception):
    """The budget is spent."""


def _now() -> float:
    # Waiting counts for a tenth: a busy machine gets the same advice, and a slow disk still ends.
    return time.thread_time() + time.monotonic() / 10


def check() -> None:
    if _now() >= _deadline.get():
        raise OutOfTime


class Budget:
    """Seconds of work for several failures. One failure may take half of them."""

    def __init__(self, seconds: float) -> None:
        self._left, self._share = seconds, seconds / 2

    @contextmanager
    def spend(self) -> Iterator[None]:
        """Charge a block to the budget, and raise OutOfTime in it when its time is up."""
        started = _now()
        token = _deadline.set(started + min(self._left, self._share))
        try:
            check()
            yield
        finally:
            _deadline.reset(token)
            self._left -= _now() - started
