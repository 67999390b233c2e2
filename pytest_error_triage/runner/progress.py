"""Tell the journal what this process is in the middle of, and have a watchdog look after it."""

from __future__ import annotations

import sys
import threading
import traceback
from collections.abc import Generator
from typing import Any

import pytest

from pytest_error_triage.journal.watch import Watch
from pytest_error_triage.runner import private
from pytest_error_triage.runner.lingering import Lingering
from pytest_error_triage.runner.run import Run

#: An editor's debugger stops at a breakpoint without pytest's knowledge.
_DEBUGGERS = ("pydevd", "debugpy")
_PART = "the watch for hangs"


class ProgressPlugin:
    def __init__(self, run: Run) -> None:
        self._run, self._journal = run, run.journal
        self._watch: Watch | None = None
        self._lingering = Lingering(run.root)

    def watch(self, *, cleans: bool) -> None:
        """Start the watchdog. With `cleans`, it removes the journal of a process that has died."""
        run, part = self._run, self._journal.part
        debugged = any(name in sys.modules for name in _DEBUGGERS)
        slow_after = 0 if debugged else run.settings.hangs.slow_after
        if part:
            with run.faults.guard(_PART), private.uncaptured(run.config):
                self._watch = Watch(part, slow_after, stops=not run.is_worker, cleans=cleans)

    def keep_crash_reports(self) -> None:
        """Have the watchdog pass on, and keep, what pytest's faulthandler prints."""
        descriptor = private.faulthandler_descriptor(self._run.config)
        if self._watch and descriptor is not None:
            with self._run.faults.guard(_PART):
                self._watch.divert(descriptor)

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.File):
            self._journal.add("start", collector.nodeid, "collection")

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        report = yield
        if isinstance(collector, pytest.File):
            self._journal.add("idle")
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._lingering.next_test(name := self._run.name_of(item.nodeid))
        self._journal.add("start", name, "test")
        if self._watch:
            self._watch.arm()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self) -> None:
        self._journal.add_phase("call")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self) -> None:
        self._journal.add_phase("teardown")

    def pytest_enter_pdb(self) -> None:
        self._journal.add("phase", "debugger")

    @pytest.hookimpl(wrapper=True, optionalhook=True)
    def pytest_timeout_set_timer(self, item: pytest.Item) -> Generator[None, object, object]:
        """pytest-timeout's thread ends the process with `os._exit`. Have it leave word first."""
        result = yield
        for timer in threading.enumerate():
            if isinstance(timer, threading.Timer) and timer.name == f"pytest_timeout {item.nodeid}":
                self._before_it_fires(timer)
        return result

    def _before_it_fires(self, timer: threading.Timer) -> None:
        end_process = timer.function

        def leave_word(*arguments: object) -> None:
            try:
                self._journal.add("timeout", timer.interval)
                if self._watch:
                    self._watch.dump_stacks()
            finally:
                end_process(*arguments)

        timer.function = leave_word

    @pytest.hookimpl(tryfirst=True)  # before pytest closes the descriptor
    def pytest_unconfigure(self) -> None:
        if self._watch:
            with self._run.faults.guard(_PART):
                self._watch.undivert()

    def close(self, *, remove: bool, is_green: bool) -> None:
        if self._watch and sys.platform == "win32":
            self._watch.close_files()  # Windows does not remove a file that is open
        self._journal.close(remove=remove)
        if self._watch:
            if is_green and _is_the_whole_program():
                with self._run.faults.guard(_PART):
                    self._watch.follow_to_the_exit()
            self._watch.close()
            with self._run.faults.guard(_PART):
                self._lingering.name_at_exit()


def _is_the_whole_program() -> bool:
    """Tell whether the process ends with this run. One that calls `pytest.main` may go on."""
    callers = [frame.f_code.co_name.lstrip("_") for frame, _ in traceback.walk_stack(None)]
    # A test may start a second run inside the first, as pytester does.
    return "console_main" in callers and "pytest_runtestloop" not in callers
