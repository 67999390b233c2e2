"""`overtake=SECONDS`: a test's first thread, and its first job in a pool, begin that much later."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import sleep
from typing import Any

import pytest

_start, _submit = threading.Thread.start, ThreadPoolExecutor.submit


def install(config: pytest.Config, value: str) -> None:
    overtake = _Overtake(float(value))
    config.pluginmanager.register(overtake)
    patch = pytest.MonkeyPatch().setattr
    patch(threading.Thread, "start", lambda thread: overtake.start(thread))
    patch(ThreadPoolExecutor, "submit", lambda *a, **k: overtake.submit(*a, **k))


class _Overtake:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._delays: dict[str, float] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        names = ("thread", "job") if report.when == "setup" else ()
        self._delays = dict.fromkeys(names, self._seconds)

    def start(self, thread: Any) -> None:
        run = self._delayed("thread", thread.run)

        def run_once() -> None:
            del thread.run  # a cycle would keep the thread's target alive
            run()

        thread.run = run_once
        _start(thread)

    def submit(self, pool: Any, job: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        # If the pool's first thread were late too, its second would take the jobs in their order.
        self._delays.pop("thread", None)
        return _submit(pool, self._delayed("job", job), *arguments, **options)

    def _delayed(self, name: str, work: Callable[..., Any]) -> Callable[..., Any]:
        delay = self._delays.pop(name, 0)

        def delayed(*arguments: Any, **options: Any) -> Any:
            if delay:  # even sleep(0) lets another thread go first
                sleep(delay)
            return work(*arguments, **options)

        return delayed
