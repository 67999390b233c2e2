"""Decide where a variation holds a test up: everywhere, or at one point.

A value is `SECONDS`, or `SECONDS@FILE:LINE#N` for only the Nth time that a test gets to that line.
"""

from __future__ import annotations

import asyncio
import math
import os
import re
import sys
import threading
from collections import Counter
from collections.abc import Generator
from types import FrameType

import pytest

#: The modules that run the tests, whose own waits and readings of the clock do not count.
RUNNER = ("_pytest", "pytest_error_triage", "pluggy", "xdist", "execnet", "pytest_cov", "coverage")
# How well a frame tells a reader where a pause is. The lowest is the best.
_TEST_FILE, _PROJECT, _LIBRARY, _STANDARD = range(4)
_RUN_CALLBACK = asyncio.Handle._run.__code__


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def is_in_project(file: str, root: str) -> bool:
    """Tell whether code is the project's own. `root` ends with a separator."""
    if file.startswith("<doctest"):
        return True
    return file.startswith(root) and "site-packages" not in file.removeprefix(root)


class Pauses:
    """Gives out the pauses of one variation. Outside a test there are none."""

    def __init__(self, config: pytest.Config, value: str, most: float = math.inf) -> None:
        """Without a point, a test gets its first `most` pauses."""
        seconds, _, self.point = value.partition("@")
        self.seconds = float(seconds)
        if not 0 <= self.seconds < math.inf:
            raise ValueError("give a number of seconds")
        if self.point and not re.fullmatch(r".+:\d+(#\d+)?", self.point):
            raise ValueError("give FILE:LINE or FILE:LINE#N after the @")
        self.point = self.point.removesuffix("#1")
        self._most = 1 if self.point else most
        #: How many more pauses the running test may have.
        self.left: float = 0
        self._root, self._test_file = f"{config.rootpath}{os.sep}", ""
        self._visits: Counter[str] = Counter()
        config.pluginmanager.register(self)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self.left, self._test_file = self._most, str(item.path)
        self._visits.clear()
        try:
            return (yield)
        finally:
            self.left = 0

    def next(self, what: str) -> float:
        """Give the seconds by which to delay `what` the caller is doing: "wait", "thread"..."""
        if self.left <= 0 or (self.point and self.visit() != self.point):
            return 0
        self.left -= 1
        return self.seconds

    def visit(self) -> str:
        """Name the point at which the caller is. Empty if it only works for the runner."""
        line = self._line()
        if not line:
            return ""
        self._visits[line] += 1
        return line if self._visits[line] == 1 else f"{line}#{self._visits[line]}"

    def _line(self) -> str:
        innermost: dict[int, str] = {}
        frame: FrameType | None = sys._getframe()
        # What called a hook, or runs the event loop, has no part in this.
        while frame and frame.f_code is not _RUN_CALLBACK and package_of(frame) != "pluggy":
            file, package = frame.f_code.co_filename, package_of(frame)
            in_project = f"{file.removeprefix(self._root).replace(os.sep, '/')}:{frame.f_lineno}"
            elsewhere = f"{frame.f_globals.get('__name__')}:{frame.f_lineno}"
            if package in RUNNER:
                pass
            elif file == self._test_file:
                innermost.setdefault(_TEST_FILE, in_project)
            elif is_in_project(file, self._root):
                innermost.setdefault(_PROJECT, in_project)
            elif package in sys.stdlib_module_names:
                if threading.get_ident() != threading.main_thread().ident:  # such as a Timer
                    innermost.setdefault(_STANDARD, elsewhere)
            elif not package.startswith("pytest_"):
                innermost.setdefault(_LIBRARY, elsewhere)
            frame = frame.f_back
        return innermost[min(innermost)] if innermost else ""
