"""Add, move and rewrite a file's import statements."""

import ast
import re

from pytest_error_triage.fixers.code import stdlib
from pytest_error_triage.fixers.code.index import Import, Index
from pytest_error_triage.fixers.code.source import Edit, Source, find, indentation, insert
from pytest_error_triage.system.syntax import first_line


def add(source: Source, entry: Import) -> Edit:
    """Import something at the top of a file, among the imports of its kind."""
    body = source.tree.body
    documented = ast.get_docstring(source.tree) is not None
    leading: list[ast.Import | ast.ImportFrom] = []
    for node in body[documented:]:
        if not isinstance(node, (ast.Import, ast.ImportFrom)):
            break
        leading.append(node)
    for node in leading if entry.name else ():
        if isinstance(node, ast.ImportFrom) and written(node) == entry.module:
            last = node.names[-1]
            if last.name != "*" and node.lineno == node.end_lineno:
                return insert(source.end(last), ", " + str(entry).partition(" import ")[2])
    before = [node for node in leading if _order(_first(node)) <= _order(entry)]
    after = leading[len(before) :]
    group = _order(entry)[0]
    if after and (not before or _order(_first(before[-1]))[0] != group):
        gap = "" if _order(_first(after[0]))[0] == group else source.newline
        return source.line_after(_above(source, after[0]), f"{entry}{gap}")
    if before:
        gap = "" if _order(_first(before[-1]))[0] == group else source.newline
        return source.line_after(before[-1].end_lineno or 0, f"{gap}{entry}")
    if documented:
        return source.line_after(body[0].end_lineno or 0, f"{source.newline}{entry}")
    gap = source.newline * (2 if hasattr(body[0], "decorator_list") else 1)
    return source.line_after(_above(source, body[0]), f"{entry}{gap}")


def _first(node: ast.Import | ast.ImportFrom) -> Import:
    if isinstance(node, ast.Import):
        return Import(node.names[0].name)
    return Import(written(node), node.names[0].name)


def _order(entry: Import) -> tuple[int, bool, str]:
    top = entry.module.partition(".")[0]
    group = 0 if top == "__future__" else 1 if top in stdlib.MODULES else 2
    return group, bool(entry.name), entry.module or "~"


def _above(source: Source, node: ast.stmt) -> int:
    """Return the line above a statement and its own comments. The file's heading stays on top."""
    first = line = first_line(node) - 1
    while line and source.lines[line - 1].startswith("#"):
        line -= 1
    return line or first


def written(node: ast.ImportFrom) -> str:
    return "." * node.level + (node.module or "")


def in_style(index: Index, source: Source, module: str) -> str:
    """Make a module's name relative if that is how the file imports its neighbours."""
    if not any(node.level for node in find(source.tree, ast.ImportFrom)):
        return module
    package, parts = index.package_of(source), module.split(".")
    for shared in range(len(package), 0, -1):
        if parts[:shared] == package[:shared]:
            return "." * (len(package) - shared + 1) + ".".join(parts[shared:])
    return module


def change_module(source: Source, node: ast.ImportFrom, module: str) -> list[Edit]:
    found = re.compile(r"from\s*([\w.]+?)\s*\bimport\b").match(source.text, source.start(node))
    return [Edit(*found.span(1), module)] if found else []


def move(source: Source, node: ast.ImportFrom, moved: dict[ast.alias, Import]) -> list[Edit]:
    """Take some names out of a `from` import, and import them from where they are."""
    homes = {entry.module if entry.name == a.name else None for a, entry in moved.items()}
    if len(moved) == len(node.names) and len(homes) == 1 and (home := homes.pop()):
        return change_module(source, node, home)
    margin = indentation(source.lines[node.lineno - 1])
    statements = (source.newline + margin).join(map(str, moved.values()))
    if len(moved) == len(node.names):
        return [source.replace(node, statements)]
    edits = [source.line_after(node.end_lineno or 0, margin + statements)]
    last_kept = max(place for place, alias in enumerate(node.names) if alias not in moved)
    for place, alias in enumerate(node.names):
        if alias not in moved:
            continue
        line = source.lines[alias.lineno - 1]
        if line.strip() == source.of(alias) + ",":
            edits.append(Edit(source.starts[alias.lineno - 1], source.starts[alias.lineno], ""))
        elif place < last_kept:
            edits.append(Edit(source.start(alias), source.start(node.names[place + 1]), ""))
        else:
            edits.append(Edit(source.end(node.names[place - 1]), source.end(alias), ""))
    return edits
