"""`stall=SECONDS`: a test is held up after it reads a clock, as it may be on a busy machine."""

from __future__ import annotations

import sys
import threading
from collections.abc import Generator
from time import sleep, time
from types import FrameType

import pytest

from pytest_error_triage.runner.variations._pauses import RUNNER, Pauses, package_of

#: Later readings in a test go on at once, so that a loop which polls the clock still ends in time.
MOST_STALLS = 3
#: The part of a pause that is meant to come before the clock's next whole second.
_BEFORE_THE_TICK = 0.8
_CLOCKS = frozenset(
    {"datetime.now", "datetime.utcnow", "datetime.today", "date.today"}
    | {name + unit for name in ("time", "monotonic", "perf_counter") for unit in ("", "_ns")}
)


def install(config: pytest.Config, value: str) -> None:
    config.pluginmanager.register(_Stall(Pauses(config, value, MOST_STALLS)))


def is_reading(frame: FrameType, function: object) -> bool:
    """Tell whether a built-in function that `frame` calls reads a clock for the code under test."""
    if getattr(function, "__qualname__", "") not in _CLOCKS:
        return False
    if frame.f_code.co_name == "time" and frame.f_back:  # as an event loop's does
        frame = frame.f_back
    # Logging, waits and pytest itself read clocks all the time, and would use the stalls up.
    caller = package_of(frame)
    return not (caller in sys.stdlib_module_names or caller in RUNNER or "pytest_" in caller)


class _Stall:
    def __init__(self, pauses: Pauses) -> None:
        self._pauses, self._has_read = pauses, False

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_protocol(self) -> Generator[None, object, object]:
        self._has_read = False
        self._wait_for_the_end_of_a_second()
        # The methods of datetime cannot be patched, but a profiler sees them return.
        threading.setprofile(self._on_event)
        sys.setprofile(self._on_event)
        try:
            return (yield)
        finally:
            sys.setprofile(None)
            threading.setprofile(None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self) -> None:
        if not self._has_read:  # the fixtures may have taken a while
            self._wait_for_the_end_of_a_second()

    def _wait_for_the_end_of_a_second(self) -> None:
        """Begin so that the pause crosses a whole second, as it does now and then by chance."""
        lead = _BEFORE_THE_TICK * self._pauses.seconds
        until_tick = -time() % 1
        if self._pauses.point and 0 < lead < 1 and not lead / 2 < until_tick <= lead:
            sleep((until_tick - lead) % 1)

    def _on_event(self, frame: FrameType, event: str, function: object) -> None:
        if event != "c_return" or not is_reading(frame, function):
            return
        self._has_read = True
        seconds = self._pauses.next("clock")
        if self._pauses.left <= 0:  # the profiler itself slows the test down
            sys.setprofile(None)
        if seconds:
            sleep(seconds)
