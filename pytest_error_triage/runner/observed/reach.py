"""Note which files a run loads, and which of their lines its tests run."""

from __future__ import annotations

import os
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Generator
from contextlib import suppress
from functools import cache
from types import FrameType
from typing import Any

import pytest

# Bound now, because a test may replace them.
_working_folder, _join, _base_name = os.getcwd, os.path.join, os.path.basename


class Reach:
    """It sees this process only, so what it misses may still matter to a test."""

    def __init__(self, file_names: Collection[str]) -> None:
        """Lines are noted only in files with one of these base names, wherever they lie."""
        self._file_names = frozenset(file_names)
        self._opened: set[str] = set()
        #: By file: the lines of the test that is running, and by node id those of each test.
        self._lines: dict[str, set[int]] = defaultdict(set)
        self._ran: dict[str, dict[str, set[int]]] = {}
        self._is_wanted: dict[str, bool] = {}
        sys.addaudithook(self._on_audit)

    def loaded(self) -> list[str]:
        files = set(self._opened)
        for module in list(sys.modules.values()):
            # Asking a lazy module for an attribute would load it.
            if issubclass(type(module), type(sys)):
                files.add(object.__getattribute__(module, "__dict__").get("__file__"))
        named = (file for file in files if isinstance(file, str))
        named = (file for file in files if isinstance(file, str))
        return [os.path.realpath(file) for file in named if os.path.isfile(file)]  # noqa: PTH113

    def ran(self, name_of: Callable[[str], str]) -> dict[str, dict[str, list[int]]]:
        real = cache(os.path.realpath)
        found = {}
        for nodeid, files in self._ran.items():
            found[name_of(nodeid)] = {real(file): sorted(lines) for file, lines in files.items()}
        return found

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._lines = self._ran[item.nodeid] = defaultdict(set)
        # This works on every Python. A trial has no use for the coverage that it displaces.
        earlier = sys.gettrace()
        sys.settrace(self._on_call)
        threading.settrace(self._on_call)
        try:
            return (yield)
        finally:
            sys.settrace(earlier)

    def _on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        names: list[Any] = []
        is_read = event == "open" and not arguments[2] & os.O_WRONLY
        if is_read or event in ("ctypes.dlopen", "sqlite3.connect", "os.system"):
            names = [arguments[0]]
        elif event == "subprocess.Popen":
            names = arguments[1] if isinstance(arguments[1], list) else [arguments[1]]
        for name in names:
            # An error here would be raised in the test.
            with suppress(OSError, TypeError, ValueError):
                text = os.fsdecode(name)
                words = [text] if event == "open" else [text, *text.split()]
                self._opened.update(_join(_working_folder(), word) for word in words)

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        file = frame.f_code.co_filename
        if file not in self._is_wanted:
            self._is_wanted[file] = _base_name(file) in self._file_names
        return self._on_line(frame, event, argument) if self._is_wanted[file] else None

    def _on_line(self, frame: FrameType, event: str, argument: object) -> Any:
        self._lines[frame.f_code.co_filename].add(frame.f_lineno or 0)
        return self._on_line
