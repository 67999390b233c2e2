"""Pick the tests that a change has added or edited."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pytest_error_triage.changes.hunks import Hunk
from pytest_error_triage.model.nodeids import file_of
from pytest_error_triage.system.syntax import first_line, parse_quietly

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def changed_tests(root: Path, hunks: Iterable[Hunk], suite: Iterable[str]) -> list[str]:
    """Keep the tests whose lines changed, or those of a fixture, function or value that they name.

    Only the test's own file counts. A file that is not Python counts as a whole.
    """
    by_file: dict[str, list[Hunk]] = defaultdict(list)
    for hunk in hunks:
        if not hunk.renamed_from:
            by_file[hunk.path].append(hunk)
    tests = [test for test in suite if file_of(test) in by_file]
    paths = {file_of(test) for test in tests}
    changed = tuple(
        f"{path}{name}::" for path in paths for name in _names(root / path, by_file[path])
    )
    return [test for test in tests if f"{test.partition('[')[0]}::".startswith(changed)]


def _names(file: Path, hunks: Sequence[Hunk]) -> Iterator[str]:
    """Yield what follows the path in the node ids of the file's changed tests and classes."""
    try:
        module = parse_quietly(file.read_bytes()) if file.suffix == ".py" else None
    except OSError:
        module = None
    if module is None or any(hunk.whole for hunk in hunks):
        yield ""
        return
    edited = {
        name
        for statement in module.body
        if _is_edited(statement, hunks)
        for name in _defined_by(statement)
    }
    yield from _changed_in(module.body, hunks, edited)


def _changed_in(body: list[ast.stmt], hunks: Sequence[Hunk], edited: set[str]) -> Iterator[str]:
    for node in body:
        if isinstance(node, ast.ClassDef) and not _shares_change(node, hunks, edited):
            yield from (f"::{node.name}{name}" for name in _changed_in(node.body, hunks, edited))
        elif isinstance(node, _Definition) and (_is_edited(node, hunks) or _uses(node) & edited):
            yield f"::{node.name}"


def _shares_change(node: ast.ClassDef, hunks: Sequence[Hunk], edited: set[str]) -> bool:
    """Tell whether something changed that all the tests of a class have in common."""
    shared = [
        part for part in node.body if not getattr(part, "name", "").lower().startswith("test")
    ]
    parts: list[ast.stmt | ast.expr] = [*node.decorator_list, *node.bases, *shared]
    return any(hunk.added and hunk.start <= node.lineno <= hunk.end for hunk in hunks) or any(
        _is_edited(part, hunks) or _uses(part) & edited for part in parts
    )


def _is_edited(node: ast.stmt | ast.expr, hunks: Sequence[Hunk]) -> bool:
    first = first_line(node)
    last = node.end_lineno or first
    for hunk in hunks:
        if hunk.added and hunk.start <= last and first <= hunk.end:
            return True
        # A deletion lies before its `start`. At a node's end, its indentation tells whose it was.
        indent = len(hunk.removed[0]) - len(hunk.removed[0].lstrip()) if hunk.removed else 0
        inside = indent > node.col_offset and hunk.removed[0].strip()
        if not hunk.added and (first < hunk.start <= last or (hunk.start == last + 1 and inside)):
            return True
    return False


def _defined_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, _Definition):
        return {statement.name}
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _uses(node: ast.AST) -> set[str]:
    """Gather the names that a node reads, and its parameters, which may be fixtures."""
    return {
        getattr(part, "id", None) or getattr(part, "arg", None) or "" for part in ast.walk(node)
    }
