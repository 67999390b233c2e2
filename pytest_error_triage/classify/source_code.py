"""Read from the project's source what a failing statement looks at, and what a handler does."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from types import FrameType

from pytest_error_triage.classify.unpatched import ast, inspect, io, re, warnings
from pytest_error_triage.model import Frame
from pytest_error_triage.system.syntax import FUNCTIONS


class Statement:
    """The statement at which a test failed. Without its source, it is empty."""

    def __init__(self, place: Frame | None, frame: FrameType | None = None) -> None:
        self._place = place
        self._frame = frame

    @cached_property
    def source(self) -> str:
        return " ".join(map(ast.unparse, self._parts))

    @cached_property
    def earlier(self) -> str:
        """Give the assertions that stand above it in its function."""
        functions = [node for node in self._nodes if isinstance(node, FUNCTIONS)]
        nodes = ast.walk(functions[-1]) if functions else ()
        checks = (node for node in nodes if isinstance(node, ast.Assert | ast.Expr))
        above = (ast.unparse(node) for node in checks if node.lineno < self._nodes[-1].lineno)
        return "\n".join(line for line in above if re.search(r"assert|check|expect", line))

    @cached_property
    def names(self) -> set[str]:
        return set(re.findall(r"\w+", self.source))

    @cached_property
    def values(self) -> list[object]:
        """List the objects that it names, and those that pytest kept from its `assert`."""
        if self._frame is None:
            return []
        local = dict(self._frame.f_locals)
        found = [value for name, value in local.items() if name.startswith("@py_assert")]
        scope = {**self._frame.f_globals, **local}
        for node in (node for part in self._parts for node in ast.walk(part)):
            # Every method of a test class names `self`, so that says nothing.
            is_self = isinstance(node, ast.Name) and node.id == "self"
            if not (is_self or isinstance(node, ast.Constant | ast.Tuple)):
                with suppress(LookupError, AttributeError):
                    found.append(_value_of(node, scope))
        return found

    def argument_of(self, *methods: str) -> tuple[object] | None:
        """Give what it passes to a call of one of these methods. None if it makes no such call.

        The value is None where only running the code would tell it.
        """
        arguments = []
        for part in self._parts:
            for node in ast.walk(part):
                if isinstance(node, ast.Call) and getattr(node.func, "attr", None) in methods:
                    arguments += node.args[:1]
        if not arguments or self._frame is None:
            return None
        scope = {**self._frame.f_globals, **self._frame.f_locals}
        with suppress(LookupError, AttributeError):
            if len(arguments) == 1:
                return (_value_of(arguments[0], scope),)
        return (None,)

    @cached_property
    def _nodes(self) -> list[ast.stmt | ast.ExceptHandler]:
        return _around(self._place) if self._place else []

    @cached_property
    def _parts(self) -> list[ast.AST]:
        """List its expressions, without an assertion's message or the body of a block."""
        if not self._nodes:
            return []
        if isinstance(last := self._nodes[-1], ast.Assert):
            return [last.test]
        children = ast.iter_child_nodes(last)
        parts: list[ast.AST] = [n for n in children if isinstance(n, ast.expr | ast.withitem)]
        # `if response.status_code != 200: pytest.fail()` is one check.
        return parts + [node.test for node in self._nodes[-2:-1] if isinstance(node, ast.If)]


def handlers_at(place: Frame) -> str | None:
    """Give the source of the `except` clauses that guard a line, or None if there are none."""
    for node in reversed(_around(place)):
        if isinstance(node, FUNCTIONS):
            break
        if isinstance(node, ast.Try) and node.handlers and place.line < node.handlers[0].lineno:
            return "\n".join(map(ast.unparse, node.handlers))
    return None


def _value_of(node: ast.AST, scope: dict[str, object]) -> object:
    """Look up `a.b[0]` without running any of the project's code."""
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Tuple):
        return tuple(_value_of(member, scope) for member in node.elts)
    if isinstance(node, ast.Name):
        return scope[node.id]
    if isinstance(node, ast.Attribute):
        return inspect.getattr_static(_value_of(node.value, scope), node.attr)
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        holder = _value_of(node.value, scope)
        if type(holder) is dict or (
            type(holder) in (list, tuple) and type(node.slice.value) is int
        ):
            return holder[node.slice.value]  # type: ignore[index]
    raise LookupError


def _around(place: Frame) -> list[ast.stmt | ast.ExceptHandler]:
    """List the statements that hold a line, outermost first."""
    tree = syntax_tree(place.path)
    return list(_holding(tree, place.line)) if tree else []


def _holding(parent: ast.AST, line: int) -> Iterator[ast.stmt | ast.ExceptHandler]:
    # Backwards, because of several statements on one line the check is the last.
    for node in reversed(list(ast.iter_child_nodes(parent))):
        if isinstance(node, ast.match_case):
            yield from _holding(node, line)
        elif isinstance(node, ast.stmt | ast.ExceptHandler):  # noqa: SIM102
            if node.lineno <= line <= (node.end_lineno or 0):
                yield node
                yield from _holding(node, line)
                return


def syntax_tree(path: str) -> ast.Module | None:
    """Parse a file, or return None if it cannot be read or is not Python."""
    return _parsed(source_of(path))


def source_of(path: str) -> bytes:
    """Read a file past a test's mocks and fake file system, as `linecache` would not."""
    try:
        with io.FileIO(path) as file:
            return file.readall()
    except (OSError, ValueError):
        return b""


@lru_cache(maxsize=32)
def _parsed(source: bytes) -> ast.Module | None:
    # A warning about the source would land in the user's run, and under -W error be an error.
    with warnings.catch_warnings(), suppress(SyntaxError, ValueError, RecursionError):
        warnings.simplefilter("ignore")
        return ast.parse(source) if source else None
    return None
