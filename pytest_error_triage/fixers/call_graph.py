"""Find the functions that a failing test may have run, by following names in the source."""

import ast
from typing import NamedTuple

from pytest_error_triage.fixers.code.source import Source, find, last_name, parameters
from pytest_error_triage.fixers.context import FailureContext
from pytest_error_triage.system.syntax import Function

MOST_FUNCTIONS = 60


class Reached(NamedTuple):
    source: Source
    function: Function
    #: Something uses what it returns.
    used: bool


def reached(context: FailureContext, namesakes: int = MOST_FUNCTIONS) -> list[Reached]:
    """Return the functions in the frames, then those that they call, nearest to the error first.

    A name that more than `namesakes` functions have is not followed.
    """
    places = list(context.places())
    known = context.index.callables(*dict.fromkeys(source for source, _ in places))
    found: dict[Function, Reached] = {}

    def follow(source: Source, nodes: list[ast.AST]) -> None:
        for node in nodes:
            if isinstance(getattr(node, "ctx", None), ast.Store):
                continue
            user = source.parent(node)
            if isinstance(user, ast.Call) and user.func is node:
                user = source.parent(user)
            if isinstance(user, ast.Await):
                user = source.parent(user)
            used = not isinstance(user, (ast.Expr, ast.arguments))
            name = node.arg if isinstance(node, ast.arg) else last_name(node)
            called = known.get(name, ())
            if sum(function.name == name for _, function in called) > namesakes:
                continue
            for other, function in called:
                earlier = found.get(function)
                found[function] = Reached(other, function, used or bool(earlier and earlier.used))

    for source, line in places:
        follow(source, list(source.at(line, ast.Name, ast.Attribute)))
        if running := source.function_at(line):
            found.setdefault(running, Reached(source, running, False))
    done: set[Function] = set()
    while len(done) < MOST_FUNCTIONS and (
        entry := next((entry for entry in found.values() if entry.function not in done), None)
    ):
        done.add(entry.function)
        # A parameter may be a fixture, and an inner function is run by whoever receives it.
        nodes = [*find(entry.function, ast.Name, ast.Attribute), *parameters(entry.function)]
        follow(entry.source, list(nodes))
    return list(found.values())


def feeding(context: FailureContext) -> set[str]:
    """Return the names in the failing statements, and those that their variables were set from."""
    found: set[str] = set()
    for source, line in context.places():
        names = set(map(last_name, source.at(line, ast.Name, ast.Attribute)))
        for node in reversed(find(source.function_at(line) or source.tree, ast.stmt)):
            if isinstance(node, (ast.Assign, ast.AnnAssign)):
                parts = find(node, ast.Name, ast.Attribute)
                stored = (p for p in parts if isinstance(getattr(p, "ctx", None), ast.Store))
                if not names.isdisjoint(map(last_name, stored)):
                    names.update(map(last_name, parts))
        found |= names
    return found
