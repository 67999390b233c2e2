"""Work out what a test must do to be affected by a change: run a line, use a name, open a file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from pytest_error_triage.changes.hunks import Hunk, indent_of, is_code
from pytest_error_triage.changes.outline import Definition, Outline, outline_of
from pytest_error_triage.changes.packages import Upgrade

#: Among what a run traced, this comes before the path of a changed module that was imported.
LOADED = "loaded:"

_DEFINED = r"^[ \t]*(?:async +)?(?:def|class) +(\w+)"
_BOUND = r"^[ \t]*(\w+) *[:=.[]|(?:import|,|as) +(\w+) *(?=,|$)"
_PROSE = r"(?i)\.(md|rst)$|(^|/)(readme|changes|changelog|license|notice|authors|\.git)[^/]*$"
#: A value from which more names than this are computed is used by nearly every test anyway.
_MOST_DERIVED_NAMES = 200


class Mark(NamedTuple):
    """Something that a test can be seen to do."""

    #: It ran a "line", loaded a "name", opened a "file", or called into a package's "module".
    #: Or it failed, and was "watched" to its end.
    kind: Literal["line", "name", "file", "module", "watched"]
    #: The path from the root, or the name.
    what: str
    line: int = 0
    #: In a module that was watched whole, one mark stands for all the lines up to this one.
    last_line: int = 0


#: A failing test without this mark died, or was never begun, so its other marks say nothing.
WATCHED = Mark("watched", "")


class Footprint(NamedTuple):
    change: Hunk | Upgrade
    #: Each with the line of the hunk to name for it.
    marks: dict[Mark, int]
    #: The functions and statements that it lies in.
    definitions: tuple[Definition, ...] = ()

    @property
    def names(self) -> set[str]:
        """Give the words by which other code refers to what changed, other than a function."""
        names = set()
        for mark in self.marks:
            if mark.kind == "file":
                file = PurePosixPath(mark.what)
                names |= {file.name, file.stem}
            elif mark.kind != "line":
                names.add(mark.what)
        return names


def footprints(
    hunks: Sequence[Hunk], upgrades: Sequence[Upgrade], files: Mapping[str, bytes | None]
) -> list[Footprint]:
    """Give each change its footprint. `files` holds the changed files as they are now."""
    found = []
    for hunk in hunks:
        if hunk.path.endswith(".py"):
            found.append(_of_code(hunk, outline_of(files[hunk.path])))
        else:
            marks = file_marks(filter(None, (hunk.path, hunk.renamed_from)))
            found.append(Footprint(hunk, dict.fromkeys(marks, hunk.start)))
    for upgrade in upgrades:
        # Every test goes through pytest and its plugins, so that says nothing.
        watched = () if upgrade.runs_the_tests else upgrade.modules
        found.append(Footprint(upgrade, {Mark("module", name): 0 for name in watched}))
    return found


def file_marks(paths: Iterable[str]) -> list[Mark]:
    """Give the marks of the data files among these paths. That needs none of their content."""
    return [Mark("file", path) for path in paths if not (path.endswith(".py") or is_prose(path))]


def is_prose(path: str) -> bool:
    return not path.endswith(".py") and bool(re.search(_PROSE, path))


def _of_code(hunk: Hunk, module: Outline) -> Footprint:
    # Each line to watch, with the line to name for it.
    watched = {n: n for n, line in enumerate(hunk.added, hunk.start) if is_code(line)}
    if not watched and (stand_in := module.line_in_place_of(hunk)):
        watched = {stand_in: hunk.start}
    old_words = set(re.findall(r"\w+", hunk.removed_text))
    changed_words = old_words.symmetric_difference(re.findall(r"\w+", hunk.added_text))

    marks: dict[Mark, int] = {}
    inside: dict[Definition, None] = {}
    for line, named_line in watched.items():
        here = module.at_line(line)
        # Of the many names in one import, those that changed are the ones that matter.
        for definition in [found for found in here if found.names & changed_words] or here:
            if line in definition.docstring_lines:
                continue
            marks[Mark("line", hunk.path, line)] = named_line
            if definition not in inside:
                inside[definition] = None
                # An import that stands in for a deleted one has not itself changed.
                if hunk.added or not definition.is_import:
                    _mark_values(definition, module, marks, named_line)

    in_function = any(definition.is_function for definition in inside)
    for name in _lost_names(hunk, module, in_function=in_function):
        marks.setdefault(Mark("name", name), hunk.start)
    return Footprint(hunk, marks, tuple(inside))


def _mark_values(changed: Definition, module: Outline, marks: dict[Mark, int], line: int) -> None:
    """Mark the name of a changed value, and of the values that the module computes from it."""
    if changed.is_function:
        return
    pending = sorted(changed.names)
    # A framework, and not the project, may be what reads a class's attribute.
    if changed.owner:
        pending.append(changed.owner)
    derived = 0
    while pending:
        name = pending.pop()
        if Mark("name", name) in marks:
            continue
        marks[Mark("name", name)] = line
        if changed.is_import:
            continue
        for user in module.computed_from(name)[: _MOST_DERIVED_NAMES - derived]:
            if user.start > changed.end:
                pending += user.names
                derived += 1


def _lost_names(hunk: Hunk, module: Outline, *, in_function: bool) -> set[str]:
    """Name what a hunk took away, and the class that it was taken from."""
    # When a function goes, its local variables go with it.
    only_functions = in_function or re.search(_DEFINED, hunk.removed_text, re.MULTILINE)
    pattern = _DEFINED if only_functions else f"{_DEFINED}|{_BOUND}"
    lost = _names_matching(pattern, hunk.removed_text) - _names_matching(pattern, hunk.added_text)
    first_removed = next(filter(is_code, hunk.removed), b"")
    if lost and not in_function and indent_of(first_removed):
        # A member may be used without being named: by an operator, a base class or a framework.
        # What comes before a member is another member, or the class's heading.
        for line in range(hunk.start - 1, 0, -1):
            if before := module.at_line(line):
                return lost | ({before[-1].owner} if before[-1].owner else before[-1].names)
    return lost


def _names_matching(pattern: str, text: str) -> set[str]:
    return {match[match.lastindex or 0] for match in re.finditer(pattern, text, re.MULTILINE)}
