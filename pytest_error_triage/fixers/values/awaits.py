"""Add the `await` that a call of a coroutine function lacks."""

import ast
from collections.abc import Iterator

from pytest_error_triage.fixers.call_graph import feeding, reached
from pytest_error_triage.fixers.candidate import Candidate
from pytest_error_triage.fixers.code.source import (
    Source,
    dotted,
    find,
    insert,
    last_name,
    own_nodes,
)
from pytest_error_triage.fixers.context import FailureContext, change

_ASYNCIO = {"asyncio.sleep", "asyncio.gather", "asyncio.wait_for", "asyncio.to_thread"}
_SCHEDULERS = {"gather", "create_task", "ensure_future", "wait", "wait_for", "as_completed"}
_SCHEDULERS |= {"run", "run_until_complete", "shield", "run_coroutine_threadsafe"}


def propose(context: FailureContext) -> Iterator[Candidate]:
    places = list(context.places())
    if places and context.search(
        r"'async_generator' object is not iter", "the context manager proto"
    ):
        source, line = places[0]
        for node in source.at(line, ast.For, ast.With):
            if isinstance(source.function_of(node), ast.AsyncFunctionDef):
                edit = insert(source.start(node), "async ")
                yield change(source, f"add async to line {line}", [edit], guess=True)
    seen = bool(context.search(r"\bcoroutine\b|_GatheringFuture"))
    # A call that was never awaited may show only as work that was not done.
    silent = not context.error.startswith(("Syntax", "Indent", "Tab", "Name", "Import", "Module"))
    if not (seen or (silent and context.speculate and any("async" in s.text for s, _ in places))):
        return
    # With no coroutine in sight, a common name such as `write` is too weak a trail.
    functions = reached(context) if seen else reached(context, namesakes=2)
    coroutines = {
        e.function.name for e in functions if isinstance(e.function, ast.AsyncFunctionDef)
    }
    plain = {e.function.name for e in functions if isinstance(e.function, ast.FunctionDef)}
    named = context.search(r"coroutine (?:object |')(?:[\w<>]+\.)*(\w+)")
    found: list[tuple[str, Candidate]] = []
    for source, function, _ in functions:
        if not isinstance(function, ast.AsyncFunctionDef):
            continue
        calls = [
            node
            for node in own_nodes(function)
            if isinstance(node, ast.Call)
            and (
                last_name(node) in coroutines
                or (named and last_name(node) == named[1])
                or context.index.qualified(source, dotted(node.func)) in _ASYNCIO
            )
            and _never_awaited(source, function, node)
        ]
        for name in dict.fromkeys(dotted(call.func) or last_name(call) for call in calls):
            same = [call for call in calls if (dotted(call.func) or last_name(call)) == name]
            edits = [e for call in same for e in source.wrap(call, *_await(source, call))]
            candidate = change(source, f"await {name}() at line {same[0].lineno}", edits)
            found.append((last_name(same[0]), candidate))
    # A coroutine that the error does not name is the one that feeds it, or the only one there is.
    called = {name for name, _ in found}
    blamed = {named[1]} if named else called if len(called) == 1 else feeding(context)
    for name, candidate in sorted(found, key=lambda entry: entry[0] not in blamed):
        bears = seen and name in blamed
        yield candidate._replace(guess=not bears or name in plain, speculative=not bears)


def _await(source: Source, call: ast.Call) -> tuple[str, str]:
    parent = source.parent(call)
    binds_tighter = isinstance(parent, (ast.Attribute, ast.Subscript)) and parent.value is call
    return (
        ("(await ", ")") if binds_tighter or getattr(parent, "func", 0) is call else ("await ", "")
    )


def _never_awaited(source: Source, function: ast.AST, node: ast.AST, depth: int = 3) -> bool:
    """Tell whether a value is used as a result, and never handed to something that would run it."""
    parent = source.parent(node)
    if isinstance(parent, (ast.Await, ast.withitem)) or (
        isinstance(parent, ast.AsyncFor) or getattr(parent, "is_async", False)
    ):
        return isinstance(parent, ast.comprehension) and parent.iter is not node
    if isinstance(parent, (ast.Starred, ast.keyword, ast.List, ast.Tuple, ast.ListComp)):
        return _never_awaited(source, function, parent, depth)
    if isinstance(parent, ast.GeneratorExp):
        return False  # `await` would make it an asynchronous generator.
    if isinstance(parent, ast.Call) and parent.func is not node:
        if isinstance(parent.func, ast.Attribute) and parent.func.attr in ("append", "add"):
            return _name_never_awaited(source, function, dotted(parent.func.value), depth)
        return last_name(parent) not in _SCHEDULERS
    if isinstance(parent, (ast.Assign, ast.AnnAssign, ast.NamedExpr)):
        target = parent.targets[0] if isinstance(parent, ast.Assign) else parent.target
        return _name_never_awaited(source, function, dotted(target), depth)
    if isinstance(parent, (ast.For, ast.comprehension)) and parent.iter is node:
        return _name_never_awaited(source, function, dotted(parent.target), depth)
    return True


def _name_never_awaited(source: Source, function: ast.AST, name: str, depth: int) -> bool:
    uses = [
        node
        for node in find(function, ast.Name, ast.Attribute)
        if name and dotted(node) == name and isinstance(getattr(node, "ctx", None), ast.Load)
    ]
    return not depth or all(_never_awaited(source, function, use, depth - 1) for use in uses)
