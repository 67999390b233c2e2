"""Split a module into its functions and the statements that run when it is imported."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

from pytest_error_triage.changes.hunks import Hunk, indent_of, is_code
from pytest_error_triage.system.syntax import FUNCTIONS, parse_quietly


class Definition:
    """A function, a method, one imported name, or a statement of a module or a class."""

    def __init__(
        self, names: frozenset[str], owner: str, start: int, end: int, nodes: tuple[ast.AST, ...]
    ) -> None:
        #: The names that it binds, or whose values it changes.
        self.names = names
        #: The class that holds it.
        self.owner = owner
        self.start = start
        self.end = end
        self.nodes = nodes
        first = nodes[0] if nodes else None
        self._function = first if isinstance(first, FUNCTIONS) else None
        self.is_function = self._function is not None
        self.is_import = isinstance(first, (ast.Import, ast.ImportFrom))

    @property
    def body_start(self) -> int:
        """Give the first line after a function's decorators and signature."""
        return self._function.body[0].lineno if self._function else self.start

    def is_within(self, hunk: Hunk) -> bool:
        """Tell whether a hunk has brought all of it."""
        return hunk.start <= self.start and self.end <= hunk.end and not hunk.removed

    @cached_property
    def docstring_lines(self) -> range:
        for node in self._function.body[:1] if self._function else self.nodes:
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                return range(node.lineno, (node.end_lineno or node.lineno) + 1)
        return range(0)

    @cached_property
    def words(self) -> set[str]:
        """Collect the names that it uses, with those in short strings, such as a file's."""
        return _words_in(self.nodes)

    @cached_property
    def words_on_import(self) -> set[str]:
        """Collect those of its words that are used when the module is imported."""
        return _words_in(self._function.decorator_list) if self._function else self.words


class Outline:
    """A module's definitions, in order. A module that does not parse has none."""

    def __init__(self, source: bytes) -> None:
        self.lines = source.splitlines()
        tree = parse_quietly(source)
        self.definitions = list(_definitions(tree.body, "")) if tree else []

    def at_line(self, line: int) -> list[Definition]:
        return self._by_line.get(line, [])

    def defining(self, name: str) -> list[Definition]:
        return self._by_name.get(name, [])

    def computed_from(self, name: str) -> list[Definition]:
        """List the statements that use a name when the module is imported."""
        return self._values_by_word.get(name, [])

    def function_around(self, hunk: Hunk) -> Definition | None:
        line = hunk.start if any(map(is_code, hunk.added)) else self.line_in_place_of(hunk)
        return next((found for found in self.at_line(line) if found.is_function), None)

    @cached_property
    def words(self) -> set[str]:
        """Collect the names that the module defines or uses."""
        return set(self._by_name).union(*(found.words for found in self.definitions))

    def line_in_place_of(self, deletion: Hunk) -> int:
        """Find the line that now runs whenever the deleted ones would have, or else give 0."""
        removed = next(filter(is_code, deletion.removed), None)
        if removed is None:
            return 0
        depth, lines = indent_of(removed), self.lines
        following = (n for n in range(deletion.start, len(lines) + 1) if is_code(lines[n - 1]))
        line = next(following, 0)
        if line and removed.lstrip().startswith(b"@"):
            return line
        if not line or indent_of(lines[line - 1]) != depth:
            # They ended their block, so the line before them stands in.
            earlier = range(min(deletion.start - 1, len(lines)), 0, -1)
            in_block = (n for n in earlier if indent_of(lines[n - 1]) <= depth)
            line = next((n for n in in_block if is_code(lines[n - 1])), 0)
        elif lines[line - 1].strip() == b"else:":
            line = next(following, line)
        # A whole function that is gone has no stand-in among its neighbours.
        for definition in self.at_line(line):
            if indent_of(lines[definition.start - 1]) < depth:
                return line
        return 0

    @cached_property
    def _by_line(self) -> dict[int, list[Definition]]:
        found = defaultdict(list)
        for definition in self.definitions:
            for line in range(definition.start, definition.end + 1):
                found[line].append(definition)
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[Definition]]:
        found = defaultdict(list)
        for definition in self.definitions:
            for name in definition.names:
                found[name].append(definition)
        return found

    @cached_property
    def _values_by_word(self) -> dict[str, list[Definition]]:
        found = defaultdict(list)
        for definition in self.definitions:
            if not (definition.is_function or definition.is_import):
                for word in definition.words:
                    found[word].append(definition)
        return found


@lru_cache(maxsize=512)
def outline_of(source: bytes | None) -> Outline:
    """Outline a module once, however many of its hunks are asked about."""
    return Outline(source or b"")


def _words_in(nodes: Iterable[ast.AST]) -> set[str]:
    found: set[str] = set()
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
        elif isinstance(node, ast.Constant) and _is_one_word(node.value):
            text = str(node.value)
            found.update(text.split("/"), re.findall(r"\.(\w+)$", text))
    return found


def _is_one_word(value: object) -> bool:
    return isinstance(value, str) and len(value) < 100 and " " not in value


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
