"""Keep the real clock and sleep, which a test's mocks cannot replace."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import NamedTuple


class Clock(NamedTuple):
    sleep: Callable[[float], object]
    now: Callable[[], float]


# Bound at import and kept inside a value: mock.patch replaces the attributes of `time`,
# and freezegun also replaces every module global that refers to one of its functions.
REAL = Clock(time.sleep, time.monotonic)
