"""See which tests touch a change, at next to no cost to all other code.

Python 3.12's `sys.monitoring` reports each function once, when it first starts. Only one that
holds a changed line, loads a changed name, or leads into an upgraded package is then watched, and
each of its lines is reported once for each test.
"""

from __future__ import annotations

import dis
import inspect
import os
import sys
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from pytest_error_triage.changes.footprints import Mark

_monitoring: Any = getattr(sys, "monitoring", None)
#: Debuggers, coverage and profilers have 0 to 2.
_TOOL_IDS = (4, 3)


class Tracer:
    def __init__(self, root: Path, marks: Collection[Mark]) -> None:
        self._roots = {os.path.join(top, "") for top in (root, root.resolve())}  # noqa: PTH118
        self._lines: dict[str, set[int]] = defaultdict(set)
        for mark in marks:
            if mark.kind == "line":
                self._lines[mark.what].add(mark.line)
        self._names, self._modules, files = (
            {mark.what for mark in marks if mark.kind == kind}
            for kind in ("name", "module", "file")
        )
        self._files, self._changed_modules = (
            {os.path.normpath(top + path): path for top in self._roots for path in paths}
            for paths in (files, self._lines)
        )
        self._tool: int | None = None
        #: By the id of a code object, which is kept alive: what each of its lines shows.
        self._watched: dict[int, tuple[CodeType, dict[int, set[Mark]]]] = {}
        self._spent: dict[int, CodeType] = {}
        self._seen: set[Mark] = set()

    def start(self) -> bool:
        """Begin to watch. Return whether lines can be seen; opened files always can."""
        if self._files:
            sys.addaudithook(self._on_audit)
        free = [n for n in _TOOL_IDS if _monitoring and _monitoring.get_tool(n) is None]
        if free and (self._lines or self._names or self._modules):
            self._tool, events = free[0], _monitoring.events
            _monitoring.use_tool_id(self._tool, "pytest-error-triage")
            _monitoring.register_callback(self._tool, events.PY_START, self._on_start)
            _monitoring.register_callback(self._tool, events.LINE, self._on_line)
            _monitoring.set_events(self._tool, events.PY_START)
        return bool(free)

    def stop(self) -> None:
        self._files = {}  # an audit hook cannot be taken away
        if (tool := self._tool) is not None:
            self._tool = None
            _monitoring.set_events(tool, 0)
            for code, _ in list(self._watched.values()):
                _monitoring.set_local_events(tool, code, 0)
            for event in (_monitoring.events.PY_START, _monitoring.events.LINE):
                _monitoring.register_callback(tool, event, None)
            _monitoring.free_tool_id(tool)

    def take(self) -> set[Mark]:
        """Return what has been seen since the last call, and start afresh."""
        seen, self._seen = self._seen, set()
        spent, self._spent = self._spent, {}
        # restart_events() would do, but it would also undo what coverage has switched off.
        for code in list(spent.values()) if self._tool is not None else ():
            _monitoring.set_local_events(self._tool, code, 0)
            _monitoring.set_local_events(self._tool, code, _monitoring.events.LINE)
        return seen

    def _on_line(self, code: CodeType, line: int) -> object:
        if watched := self._watched.get(id(code)):
            self._spent[id(code)] = code
            self._seen.update(watched[1].get(line, ()))
        return _monitoring.DISABLE

    def _on_start(self, code: CodeType, offset: int) -> object:
        # An error here would be raised in the test.
        try:
            is_function = code.co_flags & inspect.CO_OPTIMIZED
            if is_function and (marks := self._marks_by_line(code, sys._getframe(1))):
                self._watched[id(code)] = code, marks
                _monitoring.set_local_events(self._tool, code, _monitoring.events.LINE)
        except Exception:
            pass
        return _monitoring.DISABLE

    def _on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and self._files:
            with suppress(Exception):
                name, _, flags = arguments
                path = self._files.get(os.path.abspath(os.fsdecode(name)))  # noqa: PTH100
                if path and not flags & (os.O_WRONLY | os.O_TRUNC):
                    self._seen.add(Mark("file", path))

    def _marks_by_line(self, code: CodeType, frame: FrameType) -> dict[int, set[Mark]]:
        found: dict[int, set[Mark]] = defaultdict(set)
        path = self._project_path(code.co_filename)
        if path in self._lines:
            for line, changed in _lines_that_show(code, self._lines[path]):
                found[line].add(Mark("line", path, changed))
        if path and not self._names.isdisjoint(code.co_names):
            for op in dis.get_instructions(code):
                if op.opcode in dis.hasname and op.argval in self._names:
                    found[op.positions.lineno].add(Mark("name", op.argval))  # type: ignore[union-attr,index,unused-ignore]
        # Watching the ways into a package is enough, and there are few of them.
        module = "" if path else _package(frame)
        if module in self._modules and _package(frame.f_back) != module:
            for line in _own_lines(code):
                found[line].add(Mark("module", module))
        return found

    def _project_path(self, filename: str) -> str:
        """Give a file's path from the root, or "" for a file that is not the project's."""
        if filename in self._changed_modules:  # which may lie above the root
            return self._changed_modules[filename]
        _, installed, tail = filename.replace(os.sep, "/").rpartition("site-packages/")
        if installed:  # tox and nox test an installed copy
            return next((path for path in self._lines if path in (tail, f"src/{tail}")), "")
        top = next((top for top in self._roots if filename.startswith(top)), None)
        return os.path.normpath(filename[len(top) :]).replace(os.sep, "/") if top else ""


def _package(frame: FrameType | None) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0] if frame else ""


def _own_lines(code: CodeType) -> list[int]:
    return sorted({code.co_firstlineno, *(line for *_, line in code.co_lines() if line)})


def _span(code: Any) -> range:
    last = max((end for _, end, *_ in code.co_positions() if end), default=code.co_firstlineno)
    return range(code.co_firstlineno, last + 1)


def _lines_that_show(code: CodeType, changed_lines: set[int]) -> Iterator[tuple[int, int]]:
    """Pair each changed line of a function with the lines whose running shows that it mattered."""
    own = _own_lines(code)
    nested = [_span(value) for value in code.co_consts if isinstance(value, CodeType)]
    for changed in changed_lines.intersection(_span(code)):
        if changed in own or not any(changed in span for span in nested):
            # The rest of a long literal has no code, and a signature runs with any line.
            line = own[bisect_right(own, changed) - 1]
            yield from ((shown, changed) for shown in (own if line == own[0] else [line]))
