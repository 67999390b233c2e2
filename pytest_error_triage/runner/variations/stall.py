"""`stall=SECONDS`: a test is held up after it reads a clock, as it may be on a busy machine."""

from __future__ import annotations

import sys
from collections.abc import Generator
from time import sleep
from types import FrameType

import pytest

#: Later readings in a test go on at once, so that a loop which polls the clock still ends in time.
MOST_STALLS = 3
_CLOCKS = frozenset(
    {"datetime.now", "datetime.utcnow", "datetime.today", "date.today"}
    | {name + unit for name in ("time", "monotonic", "perf_counter") for unit in ("", "_ns")}
)


def install(config: pytest.Config, value: str) -> None:
    config.pluginmanager.register(_Stall(float(value)))


class _Stall:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._left = seconds, 0

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_protocol(self) -> Generator[None, object, object]:
        self._left = MOST_STALLS
        # The methods of datetime cannot be patched, but a profiler sees them return.
        sys.setprofile(self._on_event)
        try:
            return (yield)
        finally:
            sys.setprofile(None)

    def _on_event(self, frame: FrameType, event: str, function: object) -> None:
        if event != "c_return" or getattr(function, "__qualname__", "") not in _CLOCKS:
            return
        # Logging, waits and pytest itself read clocks all the time, and would use the stalls up.
        caller = str(frame.f_globals.get("__name__")).partition(".")[0]
        if caller in sys.stdlib_module_names or caller.startswith(("_pytest", "pytest_")):
            return
        if self._left and self._seconds:
            self._left -= 1
            sleep(self._seconds)
