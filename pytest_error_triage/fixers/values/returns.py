"""Add the `return` to a function that works out its result and drops it."""

import ast
from collections.abc import Iterator

from pytest_error_triage.fixers.call_graph import feeding, reached
from pytest_error_triage.fixers.candidate import Candidate
from pytest_error_triage.fixers.code.source import (
    Edit,
    Source,
    dotted,
    find,
    indentation,
    insert,
    last_name,
    own_nodes,
)
from pytest_error_triage.fixers.context import FailureContext, change
from pytest_error_triage.system.syntax import FUNCTIONS, Function

_LOGGING = frozenset(("print", "debug", "info", "warning", "error", "exception"))
#: Calls that are made for their effect, so that returning them would return None.
_EFFECTS = frozenset(
    "print append extend insert add update remove discard clear sort reverse shuffle close write"  # noqa: SIM905
    " debug info warning error exception sleep setdefault commit __init__".split()
)


def propose(context: FailureContext) -> Iterator[Candidate]:
    named = context.search(r"where None = (?:[^\s(]*\.)?(\w+)\(")
    blamed = {named[1]} if named else feeding(context)
    functions = sorted(reached(context), key=lambda entry: entry.function.name not in blamed)
    for source, function, used in functions:
        if used and _meant_to_return(function):
            # A variable that is read after it was set may have served its purpose.
            sure = bool(function.returns or (named and function.name == named[1]))
            for what, edits in _repairs(source, function, sure):
                found = change(source, f"return {what} from {function.name}", edits, guess=True)
                yield found._replace(speculative=function.name not in blamed)


def _meant_to_return(function: Function) -> bool:
    if function.name.startswith("test") or function.name in ("__init__", "__post_init__"):
        return False
    if not {"setter", "deleter"}.isdisjoint(map(last_name, function.decorator_list)):
        return False
    if isinstance(function.returns, ast.Constant) and function.returns.value is None:
        return False
    return not any(isinstance(node, (ast.Yield, ast.YieldFrom)) for node in own_nodes(function))


def _tails(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield the statements after which a function ends."""
    last = block[-1]
    if isinstance(last, ast.If):
        blocks = [last.body, last.orelse or [ast.Pass()]]
    elif isinstance(last, (ast.With, ast.AsyncWith)):
        blocks = [last.body]
    elif isinstance(last, ast.Try):
        blocks = [last.orelse or last.body, *(handler.body for handler in last.handlers)]
    elif isinstance(last, ast.Match):
        blocks = [case.body for case in last.cases]
    else:
        yield last
        return
    for inner in blocks:
        yield from _tails(inner)


def _has_value(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.Expr):
        return False
    value = statement.value.value if isinstance(statement.value, ast.Await) else statement.value
    if isinstance(value, ast.Constant) and value.value is ...:
        return False
    called = last_name(value) if isinstance(value, ast.Call) else ""
    # An exception that stands alone lacks its `raise`.
    return called not in _EFFECTS and not called.endswith(("Error", "Exception"))


def _repairs(source: Source, function: Function, sure: bool) -> Iterator[tuple[str, list[Edit]]]:
    body = function.body[ast.get_docstring(function) is not None :]
    tails = list(_tails(body)) if body else []
    bare = [tail for tail in tails if isinstance(tail, ast.Return) and tail.value is None]
    if not bare and all(isinstance(tail, (ast.Return, ast.Raise)) for tail in tails):
        return
    margin = indentation(source.lines[body[0].lineno - 1])

    def returning(name: str) -> tuple[str, list[Edit]]:
        if bare:
            return name, [insert(source.end(bare[-1]), f" {name}")]
        return name, [source.line_after(function.end_lineno or 0, f"{margin}return {name}")]

    values = [tail for tail in tails if _has_value(tail)]
    # Where it returns a value on some paths, None may be the answer on the others. Only what it
    # works out after those returns can have been forgotten.
    returns = [n.lineno for n in own_nodes(function) if isinstance(n, ast.Return) and n.value]
    results = _results(source, function, sure or bool(values), max(returns, default=0))
    # `order.confirm()` at the end of a function that built `order` is for its effect.
    acts_on = {n.id for t in values if isinstance(t, ast.Expr) for n in _receiver(t.value)}
    built = [name for name in results if name in acts_on]
    if values:
        what = source.of(values[-1]).splitlines()[0]
        yield what, [insert(source.start(tail), "return ") for tail in values]
    yield from map(returning, built if values else results[:2])
    is_method = function.args.args and function.args.args[0].arg == "self"
    if is_method and not (values or results or returns):
        stored = [
            dotted(node)
            for node in own_nodes(function)
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        ]
        yield from map(returning, ["self", *filter(None, stored[-1:])])


def _receiver(value: ast.expr) -> list[ast.Name]:
    return find(value, ast.Name) if isinstance(value, ast.Call) else []


def _results(source: Source, function: Function, read_too: bool, after: int) -> list[str]:
    """Rank the function's variables as its result: first one that is built and not read."""
    written: dict[str, int] = {}
    read: dict[str, int] = {}
    for node in own_nodes(function):
        parent = source.parent(node)
        if isinstance(node, FUNCTIONS):
            written[node.name] = node.end_lineno or 0
        elif not isinstance(node, ast.Name):
            continue
        elif isinstance(parent, (ast.Assign, ast.AugAssign, ast.AnnAssign)) and isinstance(
            node.ctx, ast.Store
        ):
            written[node.id] = parent.end_lineno or 0
        elif _mutates(source, parent):
            if node.id != "self":
                written[node.id] = node.lineno
        elif _LOGGING.isdisjoint(map(last_name, source.around(node, ast.Call))):
            read[node.id] = node.lineno
    spent = {name for name, line in written.items() if read.get(name, 0) > line}
    names = (n for n, line in written.items() if line > after and (read_too or n not in spent))
    return sorted(names, key=lambda name: (name in spent, -written[name]))


def _mutates(source: Source, access: ast.AST) -> bool:
    if not isinstance(access, (ast.Attribute, ast.Subscript)):
        return False
    call = source.parent(access)
    effect = isinstance(source.parent(call), ast.Expr) and last_name(call) in _EFFECTS
    logs = last_name(call) in (*_LOGGING, "sleep")
    return isinstance(access.ctx, ast.Store) or (effect and not logs)
