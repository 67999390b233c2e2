"""Look through the objects that a failed test holds, without running any of their code."""

from __future__ import annotations

import types
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from pytest_error_triage.classify.unpatched import gc, sys
from pytest_error_triage.hidden.swallowed import ErrorSource, SwallowedError

#: These belong to no one test, or lead to everything.
_COMMON = (
    *(str, bytes, int, float, type(None), type),
    *(types.ModuleType, types.FunctionType, types.BuiltinFunctionType, types.FrameType),
)
_CONTAINERS = (dict, list, tuple, set, frozenset, deque)


def reachable(roots: Iterable[object], depth: int, most: int = 2000) -> Iterator[object]:
    """Yield objects, and what they hold up to `depth` attributes away, the nearest first."""
    waiting = deque((root, depth) for root in roots)
    seen: set[int] = set()
    for _ in range(most):
        if not waiting:
            return
        value, left = waiting.popleft()
        kind = type(value)
        if id(value) in seen or issubclass(kind, _COMMON):
            continue
        seen.add(id(value))
        yield value
        if kind in _CONTAINERS:
            if len(value) <= 200:  # type: ignore[arg-type]
                waiting += ((held, left) for held in gc.get_referents(value))
        elif left and not str(kind.__module__).startswith(("_pytest", "logging")):
            waiting += ((held, left - 1) for held in gc.get_referents(value))


def failed_futures(values: Iterable[Any]) -> Iterator[SwallowedError]:
    """Yield the errors of the tasks and futures whose result nobody has asked for."""
    in_loop = getattr(sys.modules.get("asyncio"), "Future", ())
    in_pool = getattr(sys.modules.get("concurrent.futures"), "Future", ())
    for value in values:
        # `exception()` would mark the error as retrieved, and asyncio would no longer log it.
        if issubclass(type(value), in_loop) and value._log_traceback:
            name = value.get_name() if hasattr(value, "get_name") else ""
            yield SwallowedError(ErrorSource.TASK, value._exception, heading=name)
        elif issubclass(type(value), in_pool) and value._exception is not None:
            error = SwallowedError(ErrorSource.FUTURE, value._exception)
            if all(frame.function != "__get_result" for frame in error.frames):
                yield error
