"""Read a Python file as text and as a tree, and edit it without changing its other bytes."""

import ast
import io
import re
import tokenize
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pytest_error_triage.system import budget
from pytest_error_triage.system.syntax import FUNCTIONS, Function, first_line, parse_quietly

N = TypeVar("N")
LARGEST_FILE = 1_000_000


class Edit(NamedTuple):
    """Put `text` in the place of the characters from `start` to `end`."""

    start: int
    end: int
    text: str


def insert(position: int, text: str) -> Edit:
    return Edit(position, position, text)


def apply(text: str, edits: Iterable[Edit]) -> str:
    for edit in sorted(set(edits), reverse=True):
        text = text[: edit.start] + edit.text + text[edit.end :]
    return text


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def parse(text: str | bytes) -> ast.Module | None:
    budget.check()
    return parse_quietly(text)


def dotted(node: ast.AST) -> str:
    """Return `a.b.c` for a chain of names, and nothing for any other expression."""
    if isinstance(node, ast.Attribute):
        owner = dotted(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def last_name(node: ast.AST) -> str:
    """Return `c` for `c`, `a().c` and `a.c(...)`."""
    if isinstance(node, ast.Call):
        node = node.func
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def find(tree: ast.AST, *kinds: type[N]) -> list[N]:
    budget.check()
    return [node for node in ast.walk(tree) if isinstance(node, kinds)]


def own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """Walk a function, class or module, but not the insides of those that it defines."""
    for child in ast.iter_child_nodes(scope):
        yield child
        if not isinstance(child, (*FUNCTIONS, ast.ClassDef, ast.Lambda)):
            yield from own_nodes(child)


def bound_names(scope: ast.AST) -> set[str]:
    budget.check()
    names = set()
    for node in own_nodes(scope):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, (*FUNCTIONS, ast.ClassDef, ast.ExceptHandler, ast.MatchAs)):
            names.add(node.name or "")
    return names - {"", "*"}


def parameters(function: Function) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]


class Source:
    """One file. Positions count characters of `text`, whose line ends are the file's own."""

    def __init__(self, path: str, text: str, encoding: str = "utf-8") -> None:
        self.path, self.text, self.encoding = path, text, encoding
        # `str.splitlines` would also break at a form feed, which Python does not.
        self.lines = io.StringIO(text, newline="").readlines()
        self.starts = [0, *accumulate(map(len, self.lines))]
        ending = re.search(r"\r\n|\r|\n", text)
        self.newline = ending[0] if ending else "\n"

    @cached_property
    def tree(self) -> ast.Module:
        """Empty if the file does not parse."""
        return parse(self.text) or ast.Module([], [])

    @cached_property
    def _parents(self) -> dict[ast.AST, ast.AST]:
        return {c: node for node in ast.walk(self.tree) for c in ast.iter_child_nodes(node)}

    def parent(self, node: ast.AST) -> ast.AST:
        return self._parents.get(node, self.tree)

    def around(self, node: ast.AST, *kinds: type[N]) -> list[N]:
        """Return the nodes of some kinds that hold `node`, innermost first."""
        found: list[N] = []
        while node in self._parents:
            node = self._parents[node]
            if isinstance(node, kinds):
                found.append(node)
        return found

    def function_of(self, node: ast.AST) -> Function | None:
        found: list[Any] = self.around(node, *FUNCTIONS)
        return found[0] if found else None

    @cached_property
    def functions(self) -> list[Function]:
        return [node for node in self.statements if isinstance(node, FUNCTIONS)]

    @cached_property
    def statements(self) -> list[ast.stmt]:
        """Every statement, in the order of the file. Expressions, the bulk, are not walked."""
        nodes: list[ast.AST] = [self.tree]
        for node in nodes:
            nodes.extend(c for c in ast.iter_child_nodes(node) if not isinstance(c, ast.expr))
        return sorted((node for node in nodes if isinstance(node, ast.stmt)), key=first_line)

    def statement(self, line: int) -> ast.stmt | None:
        """Return the innermost statement on a line. A decorator belongs to what it decorates."""
        place = bisect_right(self.statements, line, key=first_line)
        for last in self.statements[max(place - 1, 0) : place]:
            holders = (last, *self.around(last, ast.stmt))
            return next((node for node in holders if line <= (node.end_lineno or 0)), None)
        return None

    def function_at(self, line: int) -> Function | None:
        statement = self.statement(line)
        return self.function_of(statement) if statement else None

    def at(self, line: int, *kinds: type[N]) -> list[N]:
        """Find nodes in a line's statement, without the blocks under it; that line's first."""
        statement = self.statement(line)
        if statement is None:
            return []
        parent = self.parent(statement)
        # `if x: y` has two statements on its line.
        pending: list[ast.AST] = [statement]
        if getattr(parent, "lineno", 0) == first_line(statement):
            pending.append(parent)
        for node in pending:
            pending.extend(c for c in ast.iter_child_nodes(node) if not isinstance(c, ast.stmt))
        found = [node for node in pending if isinstance(node, kinds)]
        return sorted(found, key=lambda node: getattr(node, "lineno", line) != line)

    def _position(self, line: int, column: int) -> int:
        # The tree counts columns in UTF-8 bytes, whatever the file's encoding.
        before = self.lines[line - 1].encode()[:column].decode(errors="ignore")
        return self.starts[line - 1] + len(before)

    def start(self, node: Any) -> int:
        return self._position(node.lineno, node.col_offset)

    def end(self, node: Any) -> int:
        return self._position(node.end_lineno, node.end_col_offset)

    def of(self, node: ast.AST) -> str:
        return self.text[self.start(node) : self.end(node)]

    def replace(self, node: ast.AST, text: str) -> Edit:
        return Edit(self.start(node), self.end(node), text)

    def wrap(self, node: ast.AST, before: str, after: str) -> list[Edit]:
        return [insert(self.start(node), before), insert(self.end(node), after)]

    def rename(self, node: ast.AST, old: str, new: str) -> list[Edit]:
        """Change the word `old` in a name, attribute, parameter, definition or string."""
        start, end = self.start(node), self.end(node)
        word = re.compile(rf"(?<!\w){re.escape(old)}(?!\w)")
        matches = list(word.finditer(self.text, start, end))
        if not matches:
            # Before Python 3.12, positions inside an f-string can be wrong.
            for string in self.around(node, ast.JoinedStr)[-1:]:
                field = re.compile(rf"\{{[^{{}}]*?({word.pattern})")
                found = field.finditer(self.text, self.start(string), self.end(string))
                return [Edit(*match.span(1), new) for match in found]
            return []
        return [Edit(*matches[-1 if isinstance(node, ast.Attribute) else 0].span(), new)]

    def line_after(self, line: int, text: str) -> Edit:
        """Add a line below another. Line 0 is the top of the file."""
        if line and not self.lines[line - 1].endswith(("\n", "\r")):
            return insert(self.starts[line], self.newline + text)
        return insert(self.starts[line], text + self.newline)

    def edited(self, edits: Iterable[Edit]) -> bytes:
        return apply(self.text, edits).encode(self.encoding)


def load(root: Path, path: str) -> Source | None:
    """Read a file. Return None if that fails, or if it could not be written back as it is."""
    budget.check()
    try:
        file = root / path
        if not file.is_file() or file.stat().st_size > LARGEST_FILE:
            return None
        data = file.read_bytes()
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        text = data.decode(encoding)
        return Source(path, text, encoding) if text.encode(encoding) == data else None
    except (OSError, ValueError, SyntaxError, LookupError):
        return None
