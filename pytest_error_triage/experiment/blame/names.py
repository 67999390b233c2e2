"""Find the hunks that must be undone together, because one defines a name and another uses it."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from pytest_error_triage.changes.hunks import Hunk, undone
from pytest_error_triage.system.syntax import FUNCTIONS, parse_quietly


class _Mention(NamedTuple):
    name: str
    line: int
    #: A "shared" name is defined for other modules too, unlike a "local" import or variable.
    #: A "member" is a use that may be of another module's name: an attribute, or an import.
    role: Literal["shared", "local", "use", "member"]


class _Version:
    """One side of a changed module: the names that it defines, and those that its hunks use."""

    def __init__(self, path: str, source: bytes | None, hunk_at: Mapping[int, Hunk]) -> None:
        self.stem = PurePosixPath(path.removesuffix("/__init__.py")).stem
        self.definitions: dict[str, list[_Mention]] = defaultdict(list)
        self.uses: dict[str, list[_Mention]] = defaultdict(list)
        self.hunk_at = hunk_at
        tree = None if source is None else parse_quietly(source)
        if tree is None:
            return
        for mention in (_Mention(self.stem, 1, "shared"), *_mentions(tree)):
            is_use = mention.role in ("use", "member")
            (self.uses if is_use else self.definitions)[mention.name].append(mention)

    def hunks_of(self, mentions: Sequence[_Mention]) -> list[Hunk]:
        return [self.hunk_at[each.line] for each in mentions if each.line in self.hunk_at]


def companions(
    hunks: Mapping[str, Sequence[Hunk]], files: Mapping[str, bytes | None]
) -> dict[Hunk, list[Hunk]]:
    """Give, for each of the hunks of some files, those that must be undone with it.

    If it brought a name, they are the hunks that began to use the name. If it stopped using a
    name, they are the hunks that took the name away.
    """
    old, new = {}, {}
    for path in (path for path in hunks if path.endswith(".py")):
        edits = sorted((h for h in hunks[path] if not h.renamed_from), key=lambda h: h.start)
        old_lines, new_lines = _hunks_by_line(edits)
        old[path] = _Version(path, undone(edits, files).get(path, files[path]), old_lines)
        new[path] = _Version(path, files[path], new_lines)

    found: dict[Hunk, list[Hunk]] = defaultdict(list)
    for path in new:
        for definers, users in _only_in(new[path], old[path], list(new.values())):
            for hunk in definers:
                found[hunk] += users
        for definers, users in _only_in(old[path], new[path], list(old.values())):
            for hunk in users:
                found[hunk] += definers
    return found


def _hunks_by_line(hunks: Sequence[Hunk]) -> tuple[dict[int, Hunk], dict[int, Hunk]]:
    """Map the changed lines of a file's old version, and those of its new one, to their hunks."""
    old: dict[int, Hunk] = {}
    new: dict[int, Hunk] = {}
    growth = 0
    for hunk in hunks:
        old_start = hunk.start - growth
        old |= dict.fromkeys(range(old_start, old_start + len(hunk.removed)), hunk)
        new |= dict.fromkeys(range(hunk.start, hunk.start + len(hunk.added)), hunk)
        growth += len(hunk.added) - len(hunk.removed)
    return old, new


def _only_in(
    version: _Version, other: _Version, modules: Sequence[_Version]
) -> Iterator[tuple[list[Hunk], list[Hunk]]]:
    """For each name that only one version defines, give the hunks that define and that use it."""
    # Only a module that names this one can have a name from it.
    importers = [module for module in modules if version.stem in module.uses]
    for name in version.definitions.keys() - other.definitions.keys():
        if name.startswith("__") and name.endswith("__"):
            continue  # Python itself supplies these, or does without.
        definitions = version.definitions[name]
        users = version.hunks_of(version.uses.get(name, ()))
        if any(definition.role == "shared" for definition in definitions):
            for module in importers:
                uses = module.uses.get(name, ())
                users += module.hunks_of([use for use in uses if use.role == "member"])
        yield version.hunks_of(definitions), users


def _mentions(module: ast.Module) -> Iterator[_Mention]:
    waiting: list[tuple[ast.AST, Literal["shared", "local"]]] = [(module, "shared")]
    while waiting:
        node, scope = waiting.pop()
        # Names and constants are most of a module, and have nothing in them.
        if isinstance(node, ast.Constant):
            continue
        if isinstance(node, ast.Name):
            yield _Mention(node.id, node.lineno, scope if type(node.ctx) is ast.Store else "use")
            continue
        if isinstance(node, ast.Attribute):
            is_set = type(node.ctx) is ast.Store
            yield _Mention(node.attr, node.end_lineno or 0, "shared" if is_set else "member")
        elif isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            yield _Mention(node.name, node.lineno, scope)
        elif isinstance(node, ast.ImportFrom):
            for part in (node.module or "").split("."):
                yield _Mention(part, node.lineno, "member")
        elif isinstance(node, ast.alias):
            yield _Mention(node.asname or node.name.partition(".")[0], node.lineno, "local")
            for part in node.name.split("."):
                yield _Mention(part, node.lineno, "member")
        elif isinstance(node, ast.arg):
            yield _Mention(node.arg, node.lineno, "local")
        elif isinstance(node, ast.keyword) and node.arg:
            yield _Mention(node.arg, node.lineno, "use")
        inner = "local" if isinstance(node, FUNCTIONS) else scope
        waiting += reversed([(child, inner) for child in ast.iter_child_nodes(node)])
