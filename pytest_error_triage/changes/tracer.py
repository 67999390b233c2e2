"""See which tests touch a change, at next to no cost to all other code.

Python 3.12's `sys.monitoring` reports each function once, when it first starts. Only one that
holds a changed line, loads a changed name, or leads into an upgraded package is then watched, and
each of its lines is reported once for each test.

The callbacks run in the middle of a test, which may have patched anything: `os.path`, `dis`, a
builtin, or with pyfakefs every module's reference to `os`. A call to a mock would change the
test's result. So they use only methods of built-in types, and functions written in C that were
taken before any test ran.
"""

from __future__ import annotations

import builtins
import dis
import inspect
import os
import sys
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from pytest_error_triage.changes.footprints import Mark
from pytest_error_triage.system.layout import is_absolute, normal_path

# The functions below find `len`, `sorted` and the rest in this copy, which no test patches.
globals()["__builtins__"] = vars(builtins).copy()

_monitoring: Any = getattr(sys, "monitoring", None)
#: Debuggers, coverage and profilers have 0 to 2.
_TOOL_IDS = (4, 3)
_IS_FUNCTION = inspect.CO_OPTIMIZED
_WRITES = os.O_WRONLY | os.O_TRUNC
_ENCODING = sys.getfilesystemencoding()
_SEPARATOR = os.sep
_EXTENDED_ARG = dis.EXTENDED_ARG
#: The instructions that use a name, and how many bits of flags come before the name's index.
_FLAG_BITS = {
    dis.opmap[name]: bits
    for name, bits in {
        "LOAD_GLOBAL": 1,
        "LOAD_ATTR": 1,
        "LOAD_SUPER_ATTR": 2,
        "IMPORT_FROM": 0,
        "STORE_GLOBAL": 0,
        "STORE_ATTR": 0,
    }.items()
    if name in dis.opmap
}


class Tracer:
    def __init__(self, root: Path, marks: Collection[Mark], whole: Collection[str] = ()) -> None:
        """Watch for these marks, and watch every line of the `whole` modules."""
        self._roots = {normal_path(str(top)).rstrip("/") + "/" for top in (root, root.resolve())}
        self._whole = set(whole)
        self._lines: dict[str, set[int]] = {path: set() for path in whole}
        for mark in marks:
            if mark.kind == "line":
                self._lines.setdefault(mark.what, set()).add(mark.line)
        self._names = {mark.what for mark in marks if mark.kind == "name"}
        self._packages = {mark.what for mark in marks if mark.kind == "module"}
        self._modules = ModulePaths(root, self._lines)
        self._files = _by_absolute_path(root, [m.what for m in marks if m.kind == "file"])
        self._file_names = {path.rpartition("/")[2] for path in self._files}

        self._getcwd = os.getcwd
        self._getframe = sys._getframe
        if _monitoring:
            self._set_local_events = _monitoring.set_local_events
            self._line_event = _monitoring.events.LINE
            self._disable = _monitoring.DISABLE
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
        if free and (self._lines or self._names or self._packages):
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
                self._set_local_events(tool, code, 0)
            for event in (_monitoring.events.PY_START, self._line_event):
                _monitoring.register_callback(tool, event, None)
            _monitoring.free_tool_id(tool)

    def take(self) -> set[Mark]:
        """Return what has been seen since the last call, and start afresh."""
        seen, self._seen = self._seen, set()
        spent, self._spent = self._spent, {}
        if self._tool is not None:
            # restart_events() would do, but it would also undo what coverage has switched off.
            for code in list(spent.values()):
                self._set_local_events(self._tool, code, 0)
                self._set_local_events(self._tool, code, self._line_event)
        return self._with_lines_joined(seen) if self._whole else seen

    def _with_lines_joined(self, seen: set[Mark]) -> set[Mark]:
        """Let one mark stand for each run of lines in a module that is watched whole."""
        joined: list[Mark] = []
        for mark in sorted(seen):
            if mark.kind != "line" or mark.what not in self._whole:
                joined.append(mark)
            elif joined and joined[-1].what == mark.what and joined[-1].last_line == mark.line - 1:
                joined[-1] = Mark("line", mark.what, joined[-1].line, mark.line)
            else:
                joined.append(Mark("line", mark.what, mark.line, mark.line))
        return set(joined)

    def _on_line(self, code: CodeType, line: int) -> object:
        if watched := self._watched.get(id(code)):
            self._spent[id(code)] = code
            self._seen.update(watched[1].get(line, ()))
        return self._disable

    def _on_start(self, code: CodeType, offset: int) -> object:
        # An error here would be raised in the test.
        try:
            is_function = code.co_flags & _IS_FUNCTION
            if is_function and (marks := self._marks_by_line(code, self._getframe(1))):
                self._watched[id(code)] = code, marks
                self._set_local_events(self._tool, code, self._line_event)
        except Exception:
            pass
        return self._disable

    def _on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not self._files:
            return
        try:
            name, _, flags = arguments
            if type(name) is bytes:
                name = name.decode(_ENCODING, "surrogateescape")
            if type(name) is not str or flags & _WRITES:
                return
            name = name.replace(_SEPARATOR, "/")
            if name.rpartition("/")[2] not in self._file_names:
                return
            if not is_absolute(name):
                name = f"{self._getcwd()}/{name}"
            if path := self._files.get(normal_path(name)):
                self._seen.add(Mark("file", path))
        except Exception:
            pass

    def _marks_by_line(self, code: CodeType, frame: FrameType) -> dict[int, set[Mark]]:
        shown: list[tuple[int, Mark]] = []
        path = self._modules.path_of(code.co_filename)
        if path:
            watched = _span(code) if path in self._whole else self._lines[path]
            for line, changed in _lines_that_show(code, watched):
                shown.append((line, Mark("line", path, changed)))
        if path or self._is_in_project(code.co_filename):
            if not self._names.isdisjoint(code.co_names):
                for line, name in names_used(code):
                    if name in self._names:
                        shown.append((line, Mark("name", name)))
        elif (package := _package(frame)) in self._packages and _package(frame.f_back) != package:
            # Watching the ways into a package is enough, and there are few of them.
            shown += [(line, Mark("module", package)) for line in _own_lines(code)]

        found: dict[int, set[Mark]] = {}
        for line, mark in shown:
            found.setdefault(line, set()).add(mark)
        return found

    def _is_in_project(self, filename: str) -> bool:
        filename = filename.replace(_SEPARATOR, "/")
        return "site-packages/" not in filename and filename.startswith(tuple(self._roots))


class ModulePaths:
    """Tells which of some modules, named from the root, Python has loaded from a file."""

    def __init__(self, root: Path, paths: Collection[str]) -> None:
        self._by_file = _by_absolute_path(root, paths)
        self._file_names = {path.rpartition("/")[2] for path in paths}
        #: tox and nox test an installed copy, whose path lacks the folders above its package.
        self._by_installed_path = {_within_package(root, path): path for path in paths}

    def path_of(self, filename: str) -> str:
        filename = filename.replace(_SEPARATOR, "/")
        if filename.rpartition("/")[2] not in self._file_names:
            return ""
        _, installed, tail = filename.rpartition("site-packages/")
        if installed and tail in self._by_installed_path:
            return self._by_installed_path[tail]
        return self._by_file.get(normal_path(filename), "")


def names_used(code: CodeType) -> Iterator[tuple[int, str]]:
    """Give each global or attribute that a function uses, with its line, without calling `dis`."""
    instructions = code.co_code
    positions = code.co_positions()  # type: ignore[attr-defined,unused-ignore]
    argument = 0
    for offset, (line, *_) in zip(range(0, len(instructions), 2), positions, strict=False):
        operation = instructions[offset]
        argument = argument << 8 | instructions[offset + 1]
        if operation == _EXTENDED_ARG:
            continue
        if line and operation in _FLAG_BITS:
            yield line, code.co_names[argument >> _FLAG_BITS[operation]]
        argument = 0


def _within_package(root: Path, path: str) -> str:
    """Give the path that a module has once it is installed."""
    _, in_source_folder, rest = f"/{path}".rpartition("/src/")
    if in_source_folder:
        return rest
    parts = path.split("/")
    for depth in range(1, len(parts)):
        if root.joinpath(*parts[:depth], "__init__.py").exists():
            return "/".join(parts[depth - 1 :])
    return path


def _by_absolute_path(root: Path, paths: Iterable[str]) -> dict[str, str]:
    tops = {root, root.resolve()}
    return {normal_path(str(top / path)): path for path in paths for top in tops}


def _package(frame: FrameType | None) -> str:
    name = frame.f_globals.get("__name__") if frame else None
    return name.partition(".")[0] if type(name) is str else ""


def _own_lines(code: CodeType) -> list[int]:
    return sorted({code.co_firstlineno, *(line for *_, line in code.co_lines() if line)})


def _span(code: Any) -> range:
    last = max((end for _, end, *_ in code.co_positions() if end), default=code.co_firstlineno)
    return range(code.co_firstlineno, last + 1)


def _lines_that_show(code: CodeType, changed_lines: Collection[int]) -> Iterator[tuple[int, int]]:
    """Pair each changed line of a function with the lines whose running shows that it mattered."""
    own = _own_lines(code)
    of_nested_functions: set[int] = set()
    for value in code.co_consts:
        if type(value) is CodeType:
            of_nested_functions.update(_span(value))
    of_nested_functions.difference_update(own)
    for changed in _span(code):
        if changed not in changed_lines or changed in of_nested_functions:
            continue
        # The rest of a long literal has no code, and a signature runs with any line.
        line = own[bisect_right(own, changed) - 1]
        for shown in own if line == own[0] else [line]:
            yield shown, changed
