"""`late=SECONDS`: threads, child processes and asyncio tasks begin late, as on a busy machine."""

from __future__ import annotations

import _thread
import asyncio
import atexit
import os
import signal
import subprocess
import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import partial
from multiprocessing.process import BaseProcess
from time import monotonic, sleep
from typing import Any
from weakref import WeakSet

import pytest

from pytest_error_triage.runner.variations._pauses import Pauses

#: A test is delayed by at most this many times SECONDS, so that a long chain of steps still ends.
MOST_DELAYS = 6
_start_thread = threading.Thread.start
_start_process = subprocess.Popen.__init__
_start_worker = BaseProcess.start
_create_task = asyncio.BaseEventLoop.create_task


def install(config: pytest.Config, value: str) -> None:
    patch_with(config, Pauses(config, value))


def patch_with(config: pytest.Config, pauses: Pauses) -> None:
    late = _Late(pauses)
    config.pluginmanager.register(late)
    patch = pytest.MonkeyPatch().setattr
    patch(threading.Thread, "start", lambda thread: late.start_thread(thread))
    patch(asyncio.BaseEventLoop, "create_task", lambda *a, **k: late.create_task(*a, **k))
    if os.name == "posix":
        patch(subprocess.Popen, "__init__", lambda *a, **k: late.start_process(*a, **k))
        patch(BaseProcess, "start", lambda worker: late.start_worker(worker))
        os.register_at_fork(before=late.before_fork, after_in_child=late.after_fork)


class _Late:
    def __init__(self, pauses: Pauses) -> None:
        self._pauses, self._seconds = pauses, pauses.seconds
        self._allowance = self._delayed_until = self._fork_delay = 0.0
        self._forks = 0
        self._stalling: WeakSet[asyncio.BaseEventLoop] = WeakSet()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_protocol(self) -> Generator[None, object, object]:
        self._allowance = MOST_DELAYS * self._seconds
        try:
            return (yield)
        finally:
            self._allowance = 0

    def _next_delay(self, what: str) -> float:
        """Give the delay for something that starts now. Delays that overlap count once."""
        if self._pauses.point:
            return self._pauses.next(what)
        if self._allowance <= 0:
            return 0
        end = monotonic() + self._seconds
        self._allowance -= min(end - self._delayed_until, self._seconds)
        self._delayed_until = end
        return self._seconds

    def start_thread(self, thread: Any) -> None:
        delay, run = self._next_delay("thread"), thread.run

        def run_late() -> None:
            del thread.run  # a cycle would keep the thread's target alive
            if delay:  # even sleep(0) lets the starter go first
                sleep(delay)
            run()

        thread.run = run_late
        _start_thread(thread)

    def start_process(self, process: Any, *arguments: Any, **options: Any) -> None:
        _start_process(process, *arguments, **options)
        if delay := self._next_delay("process"):
            process.send_signal(signal.SIGSTOP)
            _resume_later(delay, partial(process.send_signal, signal.SIGCONT))

    def start_worker(self, worker: Any) -> None:
        """Delay a process of `multiprocessing`, which goes round `Popen` unless it forks."""
        forks = self._forks
        _start_worker(worker)
        if self._forks == forks and (delay := self._next_delay("process")):
            _signal(worker.pid, signal.SIGSTOP)
            _resume_later(delay, partial(_signal, worker.pid, signal.SIGCONT))

    def before_fork(self) -> None:
        self._forks += 1
        self._fork_delay = self._next_delay("process")

    def after_fork(self) -> None:
        if self._fork_delay:
            sleep(self._fork_delay)

    def create_task(self, loop: asyncio.BaseEventLoop, *arguments: Any, **options: Any) -> Any:
        # The whole loop stalls. To hold back one task would break the order that asyncio promises.
        if loop.is_running() and loop not in self._stalling:
            self._stalling.add(loop)
            loop.call_soon(self._stall, loop, self._next_delay("task"))
        return _create_task(loop, *arguments, **options)

    def _stall(self, loop: asyncio.BaseEventLoop, delay: float) -> None:
        self._stalling.discard(loop)
        if delay:
            sleep(delay)


def _signal(pid: int, number: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, number)


def _resume_later(delay: float, resume: Callable[[], object]) -> None:
    atexit.register(resume)
    # A test that looks for leaked threads cannot see this one.
    _thread.start_new_thread(_resume_after, (delay, resume))


def _resume_after(delay: float, resume: Callable[[], object]) -> None:
    sleep(delay)
    resume()
    atexit.unregister(resume)
