"""The hunks since a baseline, as things to undo: which belong together, and what that gives."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple, TypeVar

from pytest_error_triage.changes.comparison import Comparison
from pytest_error_triage.changes.hunks import Hunk, undone
from pytest_error_triage.changes.outline import outline_of
from pytest_error_triage.experiment.edits import Change, Changes, content
from pytest_error_triage.system.syntax import FUNCTIONS, parse_quietly

T = TypeVar("T")


class _Binding(NamedTuple):
    name: str
    line: int
    #: Other modules may use it too, unlike an import or a variable.
    is_shared: bool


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

    def with_companions(self, hunks: Iterable[Hunk], allowed: Collection[Hunk]) -> list[Hunk]:
        """Add the hunks without which undoing these would leave a name undefined."""
        found = dict.fromkeys(hunks)
        waiting = list(found)
        while waiting:
            for companion in self._companions.get(waiting.pop(), ()):
                if companion in allowed and companion not in found:
                    found[companion] = None
                    waiting.append(companion)
        return list(found)

    def defines_for(self, hunk: Hunk, users: Collection[Hunk]) -> bool:
        """Tell whether one of `users` would lose a name if this hunk were undone."""
        return any(companion in users for companion in self._companions.get(hunk, ()))

    @cached_property
    def _companions(self) -> dict[Hunk, list[Hunk]]:
        """For each hunk, those that must be undone with it.

        If it brought a name, they are the hunks that began to use the name. If it stopped using a
        name, they are the hunks that took the name away.
        """
        modules = [hunk for hunk in self.hunks if hunk.path.endswith(".py")]
        new_users = _by_word(modules, lambda hunk: hunk.added_text)
        old_users = _by_word(modules, lambda hunk: hunk.removed_text)
        companions: dict[Hunk, list[Hunk]] = defaultdict(list)
        for path, hunks in _grouped(modules, lambda hunk: hunk.path).items():
            before = undone([hunk for hunk in hunks if not hunk.renamed_from], self._files)
            now = _bindings(path, self._files[path])
            old = _bindings(path, before.get(path, self._files[path]))
            for binding in _only_in(now, old):
                users = _within_sight(binding, path, new_users)
                for hunk in hunks:
                    if hunk.added and hunk.start <= binding.line <= hunk.end:
                        companions[hunk] += users
            for binding in _only_in(old, now):
                takers = [hunk for hunk in old_users[binding.name] if hunk.path == path]
                for user in _within_sight(binding, path, old_users):
                    companions[user] += takers
        return companions


def _grouped(hunks: Iterable[Hunk], key: Callable[[Hunk], T]) -> dict[T, list[Hunk]]:
    groups: dict[T, list[Hunk]] = {}
    for hunk in hunks:
        groups.setdefault(key(hunk), []).append(hunk)
    return groups


def _by_word(hunks: Sequence[Hunk], text_of: Callable[[Hunk], str]) -> dict[str, list[Hunk]]:
    found = defaultdict(list)
    for hunk in hunks:
        for word in set(re.findall(r"\w+", text_of(hunk))):
            found[word].append(hunk)
    return found


def _within_sight(binding: _Binding, path: str, users: dict[str, list[Hunk]]) -> list[Hunk]:
    return [hunk for hunk in users[binding.name] if binding.is_shared or hunk.path == path]


def _only_in(these: Sequence[_Binding], others: Sequence[_Binding]) -> list[_Binding]:
    known = {binding.name for binding in others}
    return [binding for binding in these if binding.name not in known]


def _bindings(path: str, source: bytes | None) -> list[_Binding]:
    """List the names that a module defines, its own name among them."""
    tree = None if source is None else parse_quietly(source)
    if tree is None:
        return []
    own = _Binding(PurePosixPath(path.removesuffix("/__init__.py")).stem, 1, True)
    return [own, *_bound_in(tree, in_function=False)]


def _bound_in(parent: ast.AST, *, in_function: bool) -> Iterator[_Binding]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            if not node.name.startswith("__"):  # Python supplies what such a method overrides.
                yield _Binding(node.name, node.lineno, not in_function)
        elif isinstance(node, ast.alias):
            yield _Binding(node.asname or node.name.partition(".")[0], node.lineno, False)
        elif isinstance(node, ast.arg):
            yield _Binding(node.arg, node.lineno, False)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield _Binding(node.id, node.lineno, not in_function)
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield _Binding(node.attr, node.lineno, True)
        yield from _bound_in(node, in_function=in_function or isinstance(node, FUNCTIONS))
