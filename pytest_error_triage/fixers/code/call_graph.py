"""Find the functions that a failing test may have run, by following names in the source."""

import ast
from typing import NamedTuple

from pytest_error_triage.fixers.code.source import Function, Source, find, last_name, parameters
from pytest_error_triage.fixers.context import FailureContext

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
    known: dict[str, list[tuple[Source, Function]]] = {}
    for source in dict.fromkeys(s for place, _ in places for s in context.index.nearby(place)):
        for function in source.functions:
            known.setdefault(function.name, []).append((source, function))
            owner = source.parent(function)
            if isinstance(owner, ast.ClassDef) and function.name.startswith("__"):
                known.setdefault(owner.name, []).append((source, function))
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
        statement = source.statement(line)
        if statement and (running := source.function_of(statement)):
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
