"""An error that was on its way out when a cleanup raised another in its place.

`with client():` around a failed assertion ends in the client's error if closing it fails, and
the assertion is left as a mere `__context__`. So is the KeyError of a cache miss whose handler
then loses its connection. Only the source tells the bug from the handled error.
"""

from __future__ import annotations

import ast
import linecache
import traceback
from collections.abc import Iterator, Sequence


def chain(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and all that it wraps or groups."""
    waiting, seen = [error], set()
    while waiting:
        link = waiting.pop()
        if isinstance(link, BaseException) and id(link) not in seen:
            seen.add(id(link))
            yield link
            grouped = "ExceptionGroup" in type(link).__name__
            members = getattr(link, "exceptions", ()) if grouped else ()
            waiting += [link.__cause__, link.__context__, *members]


def overtaken(error: BaseException) -> Iterator[BaseException]:
    for link in chain(error):
        earlier = link.__context__
        if earlier is not None and _is_failed_check(earlier):
            if not link.__suppress_context__:
                yield earlier
        elif isinstance(earlier, Exception) and earlier is not link.__cause__:  # noqa: SIM102
            if _was_leaving(earlier, link):
                yield earlier


def _is_failed_check(error: BaseException) -> bool:
    """Tell whether this is an `assert` or a `pytest.fail`, without importing pytest."""
    kinds = {(kind.__module__, kind.__name__) for kind in type(error).__mro__}
    return isinstance(error, AssertionError) or ("builtins", "Failed") in kinds


def _was_leaving(earlier: BaseException, later: BaseException) -> bool:
    """Whether `later` came from a `with`, a `finally`, or a handler that raises again."""
    reached = earlier.__traceback__
    if reached is None:
        return False
    frame, raised_at = reached.tb_frame, reached.tb_lineno
    lines = [line for other, line in traceback.walk_tb(later.__traceback__) if other is frame]
    try:
        tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
    except (SyntaxError, ValueError):
        return False
    if not (lines and tree.body):
        return False
    for node in ast.walk(tree):
        if hasattr(node, "handlers") and _holds(getattr(node, "body", ()), raised_at):
            for handler in node.handlers:
                if _holds([handler], lines[-1]):
                    raises = (n for n in handler.body if isinstance(n, ast.Raise))
                    return any(n.exc is None and n.lineno > lines[-1] for n in raises)
    return True


def _holds(block: Sequence[ast.stmt | ast.ExceptHandler], line: int) -> bool:
    return block[0].lineno <= line <= (block[-1].end_lineno or 0)
