"""Work out what a test must do to be affected by a change: run a line, use a name, open a file."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from pytest_error_triage.changes.hunks import Hunk
from pytest_error_triage.changes.outline import Definition, at_line, outline
from pytest_error_triage.changes.packages import Upgrade

_DEFINED = r"(?m)^\s*(?:async +)?(?:def|class) +(\w+)"
_BOUND = r"(?m)^\s*(\w+) *[:=.[]|(?:import|,|as) +(\w+) *(?=,|$)"
_PROSE = r"(?i)\.(md|rst)$|(^|/)(readme|changes|changelog|license|notice|authors|\.git)[^/]*$"


class Mark(NamedTuple):
    """Something that a test can be seen to do."""

    #: It ran a "line", loaded a "name", opened a "file", or called into a package's "module".
    kind: Literal["line", "name", "file", "module"]
    #: The path from the root, or the name.
    what: str
    line: int = 0


class Footprint(NamedTuple):
    change: Hunk | Upgrade
    #: Each with the line of the hunk to name for it.
    marks: dict[Mark, int]
    #: The functions and statements that it lies in.
    definitions: tuple[Definition, ...] = ()

    @property
    def names(self) -> set[str]:
        """Give the words by which other code refers to what changed, other than a function."""
        files = [PurePosixPath(mark.what) for mark in self.marks if mark.kind == "file"]
        named = {mark.what for mark in self.marks if mark.kind in ("name", "module")}
        return named.union(*((file.name, file.stem) for file in files))


def footprints(
    hunks: Sequence[Hunk], upgrades: Sequence[Upgrade], files: dict[str, bytes | None]
) -> list[Footprint]:
    """`files` holds the changed files as they are now."""
    modules = {path: _Module(data) for path, data in files.items() if path.endswith(".py")}
    found = [
        modules[hunk.path].footprint(hunk) if hunk.path in modules else _of_data(hunk)
        for hunk in hunks
    ]
    for upgrade in upgrades:
        # Every test goes through pytest and its plugins, so that says nothing.
        watched = () if upgrade.runs_the_tests else upgrade.modules
        found.append(Footprint(upgrade, {Mark("module", name): 0 for name in watched}))
    return found


def is_prose(path: str) -> bool:
    return bool(re.search(_PROSE, path))


def is_code(line: bytes) -> bool:
    return line.strip()[:1] not in (b"", b"#")


def _of_data(hunk: Hunk) -> Footprint:
    paths = [path for path in (hunk.path, hunk.renamed_from) if path and not is_prose(path)]
    return Footprint(hunk, {Mark("file", path): hunk.start for path in paths})


class _Module:
    def __init__(self, source: bytes | None) -> None:
        self._lines = (source or b"").splitlines()
        self._definitions = outline(source)

    def footprint(self, hunk: Hunk) -> Footprint:
        marks: dict[Mark, int] = {}
        inside: dict[Definition, None] = {}
        words = set(re.findall(r"\w+", hunk.removed_text)) ^ set(
            re.findall(r"\w+", hunk.added_text)
        )
        for line, named_line in self._watched_lines(hunk):
            here = at_line(self._definitions, line)
            # Of the many names in one import, those that changed are the ones that matter.
            for definition in [d for d in here if d.names & words] or here:
                if line not in definition.docstring_lines:
                    inside[definition] = None
                    marks[Mark("line", hunk.path, line)] = named_line
                    for name in self._affected_names(definition):
                        marks.setdefault(Mark("name", name), named_line)
        lost = self._lost_names(hunk, in_function=any(d.is_function for d in inside))
        for name in lost | self._class_that_lost(lost, hunk):
            marks.setdefault(Mark("name", name), hunk.start)
        return Footprint(hunk, marks, tuple(inside))

    def _watched_lines(self, hunk: Hunk) -> Iterator[tuple[int, int]]:
        added = [n for n, line in enumerate(hunk.added, hunk.start) if is_code(line)]
        removed = next(filter(is_code, hunk.removed), None)
        if added:
            yield from ((line, line) for line in added)
        elif removed and (line := self._line_in_its_place(hunk.start, removed)):
            yield line, hunk.start

    def _line_in_its_place(self, start: int, removed: bytes) -> int:
        """Find the line that now runs whenever a deleted one would have. 0 if there is none."""
        depth, lines = _indent(removed), self._lines
        after = (n for n in range(start, len(lines) + 1) if is_code(lines[n - 1]))
        line = next(after, 0)
        if line and removed.lstrip().startswith(b"@"):
            return line
        if line and _indent(lines[line - 1]) == depth:
            line = next(after, line) if lines[line - 1].strip() == b"else:" else line
        else:
            before = (n for n in range(min(start - 1, len(lines)), 0, -1) if is_code(lines[n - 1]))
            line = next((n for n in before if _indent(lines[n - 1]) <= depth), 0)
        around = at_line(self._definitions, line)
        return line if any(_indent(lines[d.start - 1]) < depth for d in around) else 0

    def _affected_names(self, definition: Definition) -> set[str]:
        """Name a changed value, and the values that the module computes from it."""
        if definition.is_function:
            return set()
        # A framework, and not the project, may be what reads a class's attribute.
        names = {*definition.names, *filter(None, [definition.owner])}
        for later in self._definitions:
            derived = later.start > definition.end and not (later.is_function or later.is_import)
            if derived and not definition.is_import and later.words() & names:
                names |= later.names
        return names

    def _lost_names(self, hunk: Hunk, *, in_function: bool) -> set[str]:
        pattern = _DEFINED if in_function else f"{_DEFINED}|{_BOUND.removeprefix('(?m)')}"
        old, new = (
            {"".join(filter(None, found.groups())) for found in re.finditer(pattern, text)}
            for text in (hunk.removed_text, hunk.added_text)
        )
        if re.search(_DEFINED, hunk.removed_text):  # its local variables went with it
            old &= set(re.findall(_DEFINED, hunk.removed_text))
        return old - new

    def _class_that_lost(self, names: set[str], hunk: Hunk) -> set[str]:
        """Name the class that lost a special method, which Python calls without naming it."""
        if not any(name.startswith("__") for name in names):
            return set()
        before = [found for found in self._definitions if found.start < hunk.start][-1:]
        indented = _indent(next(filter(is_code, hunk.removed)))
        # What comes before a member is another member, or the class's heading.
        return {name for d in before if indented for name in ([d.owner] if d.owner else d.names)}


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip())
