"""Name the thread, pool or child that keeps Python from exiting, and the test that left it."""

from __future__ import annotations

import os
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from sys import modules
from threading import enumerate as living_threads
from typing import Any
from weakref import WeakKeyDictionary

from pytest_error_triage.journal.stacks import own_frames
from pytest_error_triage.model import Frame
from pytest_error_triage.retry.clock import REAL
from pytest_error_triage.text.phrases import one_line

#: Seconds that an exit may take. Idle pools, and threads that were told to stop, are gone by then.
_PATIENCE = 2.0
_NAMED = 5
#: Where Python waits for threads, for pools and for multiprocessing's children.
_WAITS_AT_EXIT = ("_shutdown", "_exit_function")


class Lingering:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._before = set(living_threads())
        self._test = ""
        self._left_by: WeakKeyDictionary[Any, str] = WeakKeyDictionary()

    def next_test(self, nodeid: str) -> None:
        """Credit what has been started since the last call to the test that ran meanwhile."""
        for each in (*living_threads(), *_children()):
            if each not in self._before and each not in self._left_by:
                self._left_by[each] = self._test
        self._test = nodeid

    def name_at_exit(self) -> None:
        """Only an exit that has been held up shows what holds it, so look again in a moment."""
        self.next_test("")
        if self._waited_for():
            threading.Thread(target=self._name_if_held_up, daemon=True).start()

    def _waited_for(self) -> list[Any]:
        found = []
        for each in list(self._left_by):
            with suppress(ValueError):  # the process object has been closed
                if not each.daemon and each.is_alive():
                    found.append(each)
        return found

    def _name_if_held_up(self) -> None:
        REAL.sleep(_PATIENCE)
        stacks = {key: _frames(frame) for key, frame in sys._current_frames().items()}
        main = stacks.get(threading.main_thread().ident or 0, ())
        if not any(frame.function in _WAITS_AT_EXIT for frame in main):
            return  # a program has called pytest.main, and goes on
        for each in self._waited_for()[:_NAMED]:
            what = f"process {each.name!r} (pid {each.ident})"
            if isinstance(each, threading.Thread):
                places = own_frames(stacks.get(each.ident or 0, ()), self._root)
                what = f"thread {each.name!r}" + (f", at {places[-1]}" if places else "")
            who = (
                f"{self._left_by[each]} left it running"
                if self._left_by[each]
                else "from an import"
            )
            line = one_line(
                f"triage: the tests are over, and the exit waits for {what}; {who}", 400
            )
            with suppress(OSError):
                os.write(2, f"{line}\n".encode(errors="backslashreplace"))


def _children() -> tuple[Any, ...]:
    # Not `active_children`, which would reap those that have ended.
    process = modules.get("multiprocessing.process")
    return (*process._children,) if process else ()


def _frames(innermost: Any) -> list[Frame]:
    walked = traceback.walk_stack(innermost)
    return [Frame(f.f_code.co_filename, line, f.f_code.co_name) for f, line in walked][::-1]
