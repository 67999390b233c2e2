"""Raise a test's own time limit on asynchronous work, where it is too tight."""

import ast
from collections.abc import Iterator
from typing import Any

from pytest_error_triage.fixers.candidate import Candidate
from pytest_error_triage.fixers.code.source import Source, dotted, find, insert, last_name
from pytest_error_triage.fixers.context import FailureContext, change
from pytest_error_triage.system.layout import is_test_code

FACTOR, LONGEST = 10, 60
#: Left on the line, so that a reviewer sees the change and it is never made twice.
_NOTE = "raised by error-triage from"
#: Each function that sets a limit, and the position of its seconds.
LIMITS = {"wait_for": 1, "timeout": 0, "fail_after": 0}


def propose(context: FailureContext) -> Iterator[Candidate]:
    # A timeout with a message or an endpoint is a socket's or a client's, not the test's.
    if context.error not in ("TimeoutError", "TooSlowError") or context.message:
        return
    if context.failure.verdict.endpoint:
        return
    for source, line in context.places():
        statement = source.statement(line)
        blocks: list[Any] = source.around(statement, ast.With, ast.AsyncWith) if statement else []
        outer = [item.context_expr for block in blocks for item in block.items]
        limits = [
            limit for call in (*source.at(line, ast.Call), *outer) if (limit := seconds(call))
        ]
        if not limits:
            continue
        literal = _number(source, limits[0])
        if not literal or not is_test_code(source.path):
            return
        number = limits[0] if _has_other_uses(source, limits[0]) else literal
        if _NOTE in source.lines[number.lineno - 1]:
            return
        old = ast.literal_eval(literal)
        if 0 < old < LONGEST:
            new = f"{min(old * FACTOR, LONGEST):g}"
            edits = [source.replace(number, new)]
            text = source.lines[number.lineno - 1].rstrip("\r\n")
            if not text.endswith("\\"):
                end = source.starts[number.lineno - 1] + len(text)
                edits.append(insert(end, f"  # {_NOTE} {source.of(number)}"))
            yield change(source, f"raise the timeout from {old:g} s to {new} s", edits, guess=True)
        return


def seconds(call: ast.AST) -> ast.expr | None:
    """Return the argument that holds the limit, if this is a call that sets one."""
    if not isinstance(call, ast.Call) or last_name(call) not in LIMITS:
        return None
    named = [k.value for k in call.keywords if k.arg in ("timeout", "delay", "seconds")]
    return next(iter([*named, *call.args[LIMITS[last_name(call)] :]]), None)


def _has_other_uses(source: Source, limit: ast.expr) -> bool:
    """Tell whether something else reads the limit: an assertion on it would grow weaker."""
    limits = {seconds(call) for call in find(source.tree, ast.Call)}
    return any(
        last_name(node) == last_name(limit)
        and isinstance(getattr(node, "ctx", None), ast.Load)
        and node not in limits
        for node in find(source.tree, ast.Name, ast.Attribute)
    )


def _number(source: Source, node: ast.expr) -> ast.Constant | None:
    """Return the literal behind a limit, which may be a variable or a default of the same file."""
    if isinstance(node, ast.Constant):
        return node if type(node.value) in (int, float) else None
    name = last_name(node) if dotted(node) else None
    function = source.function_of(node)
    values: list[ast.expr] = []
    if function:
        names = [*function.args.args[::-1], *function.args.kwonlyargs]
        defaults = [*function.args.defaults[::-1], *[None] * len(function.args.args)]
        defaults = [*defaults[: len(function.args.args)], *function.args.kw_defaults]
        values = [d for n, d in zip(names, defaults, strict=True) if n.arg == name and d]
    for scope in filter(None, (function, source.tree)):
        values = values or [
            *(a.value for a in find(scope, ast.Assign) if last_name(a.targets[0]) == name),
            *(a.value for a in find(scope, ast.AnnAssign) if a.value and dotted(a.target) == name),
        ]
    single = values[0] if len(values) == 1 else None
    return _number(source, single) if isinstance(single, ast.Constant) else None
