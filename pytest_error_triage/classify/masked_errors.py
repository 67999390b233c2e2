"""Find the exception that a `finally` or an `__exit__` replaced.

`with client():` around a failed assertion ends in the client's error if closing it fails, and
the assertion is left as a mere `__context__`. So is the KeyError of a cache miss whose handler
then loses its connection. Only the source tells the bug from the handled error.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from pytest_error_triage.classify.frames import is_library
from pytest_error_triage.classify.objects import entries_of, get
from pytest_error_triage.classify.source_code import syntax_tree
from pytest_error_triage.classify.unpatched import ast


def members_of(error: BaseException) -> Sequence[BaseException]:
    """List the errors of an exception group. Other errors have none."""
    if "ExceptionGroup" not in type(error).__name__:
        return ()
    return get(error, "exceptions") or ()


def _linked(error: BaseException) -> Iterable[object]:
    return get(error, "__cause__"), get(error, "__context__"), *members_of(error)


def chain(
    error: BaseException | None, follow: Callable[[BaseException], Iterable[object]] = _linked
) -> Iterator[BaseException]:
    """Yield the error and each that `follow` leads to: by default, all that it wraps or groups."""
    waiting: list[object] = [error]
    seen = set()
    while waiting:
        link = waiting.pop()
        if isinstance(link, BaseException) and id(link) not in seen:
            seen.add(id(link))
            yield link
            waiting += follow(link)


def masked_errors(error: BaseException) -> Iterator[BaseException]:
    """Yield each error of the chain that was still propagating when the next one was raised."""
    for link in chain(error):
        earlier = get(link, "__context__")
        if earlier is not None and _is_failed_check(earlier):
            if not link.__suppress_context__:
                yield earlier
        elif isinstance(earlier, Exception) and _was_propagating(earlier, link):
            yield earlier


def _is_failed_check(error: BaseException) -> bool:
    """Tell whether this is an `assert` or a `pytest.fail`, without importing pytest."""
    kinds = {(kind.__module__, kind.__name__) for kind in type(error).__mro__}
    return isinstance(error, AssertionError) or ("builtins", "Failed") in kinds


def _was_propagating(earlier: BaseException, later: BaseException) -> bool:
    """Tell whether `later` came from a `with`, a `finally`, or a handler that raises again."""
    reached = earlier.__traceback__
    if reached is None or earlier is later.__cause__:
        return False
    frame, path = reached.tb_frame, reached.tb_frame.f_code.co_filename
    lines = [e.tb_lineno for e in entries_of(later.__traceback__) if e.tb_frame is frame]
    if not lines:
        return False
    statements = _try_statements(syntax_tree(path))
    if statements is None:
        # Without the source, as under `python -c`, the reading that cannot hide a bug wins.
        return not is_library(path) and not later.__suppress_context__
    for statement in statements:
        for handler in statement.handlers if _holds(statement.body, reached.tb_lineno) else ():
            if _holds([handler], lines[-1]):
                raises = (node for node in handler.body if isinstance(node, ast.Raise))
                return any(node.exc is None and node.lineno > lines[-1] for node in raises)
    return True


@lru_cache(maxsize=32)
def _try_statements(tree: ast.Module | None) -> list[Any] | None:
    return [node for node in ast.walk(tree) if hasattr(node, "handlers")] if tree else None


def _holds(block: Sequence[ast.stmt | ast.ExceptHandler], line: int) -> bool:
    return block[0].lineno <= line <= (block[-1].end_lineno or 0)
