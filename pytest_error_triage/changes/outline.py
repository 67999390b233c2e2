"""Split a module into its functions and the statements that run when it is imported."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pytest_error_triage.system.syntax import FUNCTIONS, parse_quietly


class Definition(NamedTuple):
    """A function, a method, one imported name, or a statement of a module or a class."""

    #: The names that it binds, or whose values it changes.
    names: frozenset[str]
    #: The class that holds it.
    owner: str
    start: int
    end: int
    nodes: tuple[ast.AST, ...]

    @property
    def is_function(self) -> bool:
        return any(isinstance(node, FUNCTIONS) for node in self.nodes)

    @property
    def is_import(self) -> bool:
        return any(isinstance(node, (ast.Import, ast.ImportFrom)) for node in self.nodes)

    @property
    def body_start(self) -> int:
        """Give the first line after a function's decorators and signature."""
        bodies = (node.body for node in self.nodes if isinstance(node, FUNCTIONS))
        return next((body[0].lineno for body in bodies), self.start)

    @property
    def docstring_lines(self) -> range:
        for node in self.nodes:
            first = node.body[0] if isinstance(node, FUNCTIONS) else node
            if isinstance(first, ast.Expr) and isinstance(first.value, ast.Constant):
                return range(first.lineno, (first.end_lineno or first.lineno) + 1)
        return range(0)

    def words(self, *, on_import: bool = False) -> set[str]:
        """Collect the names that it uses, with those in short strings, such as a file's."""
        found: set[str] = set()
        nodes = self.nodes
        if on_import and isinstance(function := next(iter(nodes), None), FUNCTIONS):
            nodes = tuple(function.decorator_list)
        for node in (inner for outer in nodes for inner in ast.walk(outer)):
            if isinstance(node, ast.Name):
                found.add(node.id)
            elif isinstance(node, ast.Attribute):
                found.add(node.attr)
            elif isinstance(node, (ast.arg, ast.keyword)) and node.arg:
                found.add(node.arg)
            elif isinstance(node, ast.alias):
                found.update(node.name.split("."))
            elif isinstance(node, ast.ImportFrom):
                found.update((node.module or "").split("."))
            elif isinstance(node, ast.Constant) and _is_one_word(text := node.value):
                found.update(str(text).split("/"), re.findall(r"\.(\w+)$", str(text)))
        return found


def _is_one_word(value: object) -> bool:
    return isinstance(value, str) and len(value) < 100 and " " not in value


def outline(source: bytes | None) -> list[Definition]:
    """List a module's definitions in order. A module that does not parse has none."""
    tree = parse_quietly(source or b"")
    return list(_definitions(tree.body, "")) if tree else []


def at_line(definitions: Sequence[Definition], line: int) -> list[Definition]:
    return [found for found in definitions if found.start <= line <= found.end]


def _definitions(body: Iterable[ast.AST], owner: str) -> Iterator[Definition]:
    for node in body:
        decorators = getattr(node, "decorator_list", ())
        start = min((n.lineno for n in (node, *decorators) if hasattr(n, "lineno")), default=0)
        end = getattr(node, "end_lineno", start)
        children = list(ast.iter_child_nodes(node))
        blocks = [
            c for c in children if isinstance(c, (ast.stmt, ast.excepthandler, ast.match_case))
        ]
        if isinstance(node, FUNCTIONS):
            yield Definition(frozenset({node.name}), owner, start, end, (node,))
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            yield from _imports(node, owner)
        elif blocks:
            # The heading of a class, an `if`, a `try` or a loop, and then what is under it.
            is_class = isinstance(node, ast.ClassDef)
            name = getattr(node, "name", "") if is_class else ""
            inner = list(_definitions(blocks, name or owner))
            names = frozenset({name} if is_class else (n for d in inner for n in d.names))
            heading = tuple(child for child in children if child not in blocks)
            if start and inner:
                yield Definition(names, owner, start, max(start, inner[0].start - 1), heading)
            yield from inner
        else:
            yield Definition(_changed_names(node), owner, start, end, (node,))


def _imports(node: ast.Import | ast.ImportFrom, owner: str) -> Iterator[Definition]:
    for alias in node.names:
        single: ast.AST = ast.Import([alias])
        if isinstance(node, ast.ImportFrom):
            single = ast.ImportFrom(node.module, [alias], node.level)
        name = alias.asname or alias.name.partition(".")[0]
        yield Definition(frozenset({name}), owner, node.lineno, alias.lineno, (single,))


def _changed_names(node: ast.AST) -> frozenset[str]:
    """Name what `a = ...`, `a.b = ...`, `a[key] += ...` or `a.update(...)` changes."""
    targets = [*getattr(node, "targets", ()), getattr(node, "target", None)]
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        targets.append(node.value.func)
    names = set()
    while targets:
        target = targets.pop()
        if isinstance(target, ast.Name):
            names.add(target.id)
        elif isinstance(target, ast.Attribute) and isinstance(target.ctx, ast.Store):
            names.add(target.attr)
        elif isinstance(target, (ast.Attribute, ast.Subscript, ast.Starred)):
            targets.append(target.value)
        else:
            targets += getattr(target, "elts", ())
    return frozenset(names)
