"""The hunks since a baseline, as things to undo: which belong together, and what that gives."""

from __future__ import annotations

import ast
import keyword
import re
from collections.abc import Callable, Collection, Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import TypeVar

from pytest_error_triage.changes.comparison import Comparison
from pytest_error_triage.changes.hunks import Hunk, undone
from pytest_error_triage.changes.outline import outline_of
from pytest_error_triage.experiment.blame.names import companions
from pytest_error_triage.system.edits import Change, Changes, content
from pytest_error_triage.system.syntax import parse_quietly

T = TypeVar("T")

_ASSIGNMENT = re.compile(r"^\w+(: [^=\n]+)? = ", re.MULTILINE)


class Diff:
    def __init__(self, root: Path, comparison: Comparison) -> None:
        self.hunks, self._files, self._root = comparison.hunks, comparison.files, root
        self._by_file = _grouped(self.hunks, lambda hunk: hunk.path)
        self._outline = cache(lambda path: outline_of(self._files[path]))

    def undo(self, hunks: Iterable[Hunk]) -> Changes:
        changes = {}
        for path, data in undone(hunks, self._files).items():
            changes[path] = Change(content(self._root / path), data)
        return changes

    def breaks_syntax(self, hunks: Collection[Hunk]) -> bool:
        """Tell whether undoing these hunks, and not the others of their file, leaves no Python."""
        for path, some in _grouped(hunks, lambda hunk: hunk.path).items():
            if not path.endswith(".py") or len(some) == len(self._by_file[path]):
                continue
            source = undone(some, self._files)[path]
            if source and not parse_quietly(source) and self._outline(path).definitions:
                return True
        return False

    def by_file(self, hunks: Iterable[Hunk]) -> list[list[Hunk]]:
        return list(_grouped(hunks, lambda hunk: hunk.path).values())

    def by_function(self, hunks: Iterable[Hunk]) -> list[list[Hunk]]:
        return list(_grouped(hunks, lambda hunk: (hunk.path, self.function_of(hunk))).values())

    def function_of(self, hunk: Hunk) -> range:
        """Give the lines of the function in which a hunk begins, or else its own."""
        if hunk.path.endswith(".py") and not hunk.whole:
            # What was deleted from the end of a function lay after the line before it.
            line = hunk.start if hunk.added else hunk.start - 1
            for definition in self._outline(hunk.path).at_line(line):
                if definition.is_function:
                    return range(definition.start, definition.end + 1)
        return range(hunk.start, hunk.end + 1)

    def may_reorder_a_set(self, hunk: Hunk) -> bool:
        """Tell whether a hunk's function makes a set, or takes a hash, with one of its names."""
        source = self._files.get(hunk.path) if hunk.path.endswith(".py") else None
        module = parse_quietly(source) if source else None
        if not (source and module):
            return False
        function, lines = self.function_of(hunk), source.splitlines()
        names = _names(hunk.added_text + hunk.removed_text)
        for node in ast.walk(module):
            match node:
                case ast.Set() | ast.SetComp() | ast.Call(ast.Name("set" | "frozenset" | "hash")):
                    first, last = node.lineno, node.end_lineno or node.lineno
                    if first >= function.stop or last < function.start:
                        continue
                    text = b"\n".join(lines[first - 1 : last]).decode("utf-8", "replace")
                    if (first <= hunk.end and hunk.start <= last) or names & _names(text):
                        return True
        return False

    def with_companions(
        self, hunks: Iterable[Hunk], is_wanted: Callable[[Hunk], bool]
    ) -> list[Hunk]:
        """Add the hunks without which undoing these would leave a name undefined."""
        found = dict.fromkeys(hunks)
        waiting = list(found)
        while waiting:
            for companion in self._companions.get(waiting.pop(), ()):
                if companion not in found and is_wanted(companion):
                    found[companion] = None
                    waiting.append(companion)
        return list(found)

    def defines_for(self, hunk: Hunk, users: Collection[Hunk]) -> bool:
        """Tell whether one of `users` would lose a name if this hunk were undone."""
        if any(companion in users for companion in self._companions.get(hunk, ())):
            return True
        # A fixture is asked for by its name, with no import.
        functions = set(re.findall(r"def (\w+)", hunk.added_text))
        functions -= set(re.findall(r"def (\w+)", hunk.removed_text))
        return any(not functions.isdisjoint(re.findall(r"\w+", user.added_text)) for user in users)

    def sets_a_value(self, hunk: Hunk) -> bool:
        """Tell whether a hunk assigns to a name of its module."""
        return hunk.path.endswith(".py") and bool(_ASSIGNMENT.search(hunk.added_text))

    @cached_property
    def _companions(self) -> dict[Hunk, list[Hunk]]:
        return companions(self._by_file, self._files)


def has_moved(source: Hunk, target: Hunk) -> bool:
    """Tell whether several of the names that one hunk stopped using have turned up in another."""
    lost = _names(source.removed_text) - _names(source.added_text)
    gained = _names(target.added_text) - _names(target.removed_text)
    return len(lost & gained) > 1


def _names(code: str) -> set[str]:
    words = re.findall(r"[^\W\d]\w*", re.sub(r"#.*", "", code))
    return set(words) - {"self", "cls", *keyword.kwlist}


def _grouped(hunks: Iterable[Hunk], key: Callable[[Hunk], T]) -> dict[T, list[Hunk]]:
    groups: dict[T, list[Hunk]] = {}
    for hunk in hunks:
        groups.setdefault(key(hunk), []).append(hunk)
    return groups
