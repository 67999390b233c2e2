"""`oversleep=SECONDS`: sleeps, timed waits and asyncio's timers end late, as on a busy machine."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Callable
from functools import partial
from multiprocessing import spawn
from time import sleep
from typing import Any

import pytest

from pytest_error_triage.runner.variations._pauses import Pauses

#: Later waits of a test keep their length, so that a loop of short ones still ends in time.
MOST_WAITS = 5
_wait, _call_at = threading.Condition.wait, asyncio.BaseEventLoop.call_at
_preparation_data = spawn.get_preparation_data


def install(config: pytest.Config, value: str) -> None:
    patch_with(Pauses(config, value, MOST_WAITS))


def patch_with(pauses: Pauses) -> None:
    sleeper, patch = _Sleeper(pauses), pytest.MonkeyPatch().setattr
    patch(time, "sleep", sleeper.sleep)
    # Events, queues, futures, semaphores and `threading.Timer` all wait through this.
    patch(threading.Condition, "wait", lambda *a, **k: sleeper.wait(*a, **k))
    patch(asyncio.BaseEventLoop, "call_at", lambda *a, **k: sleeper.call_at(*a, **k))
    patch(spawn, "get_preparation_data", partial(_prepare_child, pauses))


def _prepare_child(pauses: Pauses, name: str) -> dict[str, Any]:
    """Hand the pauses on to a process that `multiprocessing` starts without a plain fork.

    The child unpickles this before it imports anything of the test's, and ignores unknown keys.
    """
    data = _preparation_data(name)
    if pauses.left > 0:
        data[__name__] = _PatchOnArrival(pauses)
    return data


class _PatchOnArrival:
    def __init__(self, pauses: Pauses) -> None:
        self._pauses = pauses

    def __reduce__(self) -> tuple[Callable[[Pauses], None], tuple[Pauses]]:
        return patch_with, (self._pauses,)


class _Sleeper:
    def __init__(self, pauses: Pauses) -> None:
        self._pauses = pauses

    def sleep(self, seconds: float) -> None:
        extra = self._pauses.next("wait") if seconds else 0
        sleep(seconds)
        if extra:
            sleep(extra)

    def wait(self, condition: threading.Condition, timeout: float | None = None) -> bool:
        if _wait(condition, timeout):
            return True
        extra = self._pauses.next("wait") if timeout else 0
        return bool(extra) and _wait(condition, extra)

    def call_at(self, loop: Any, when: float, callback: Any, *arguments: Any, **named: Any) -> Any:
        extra = self._pauses.next("wait")
        if extra:
            callback = partial(_stall_and_call, extra, callback)
        return _call_at(loop, when, callback, *arguments, **named)


def _stall_and_call(seconds: float, callback: Callable[..., object], *arguments: Any) -> None:
    # The whole loop stalls. To put one timer off would break the order that asyncio promises.
    sleep(seconds)
    callback(*arguments)
