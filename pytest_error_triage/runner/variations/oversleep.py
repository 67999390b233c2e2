"""`oversleep=SECONDS`: `time.sleep` returns late, as it may on a busy machine."""

from __future__ import annotations

import time

import pytest

#: Later sleeps of a test keep their length, so that a loop of short ones still ends in time.
MOST_SLEEPS = 5


def install(config: pytest.Config, value: str) -> None:
    sleeper = _Sleeper(float(value))
    config.pluginmanager.register(sleeper)
    pytest.MonkeyPatch().setattr(time, "sleep", sleeper.sleep)


class _Sleeper:
    def __init__(self, extra: float) -> None:
        self._extra, self._sleep, self._left = extra, time.sleep, 0

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._left = MOST_SLEEPS if report.when == "setup" else 0

    def sleep(self, seconds: float) -> None:
        self._sleep(seconds)
        if seconds and self._extra and self._left > 0:
            self._left -= 1
            self._sleep(self._extra)
