"""Correct a misspelt attribute of an object, a class or a module."""

import ast
import builtins
from collections.abc import Iterator

from pytest_error_triage.fixers.candidate import Candidate
from pytest_error_triage.fixers.code import import_edits, members, stdlib
from pytest_error_triage.fixers.code.index import Import
from pytest_error_triage.fixers.code.source import Source, dotted, find, last_name
from pytest_error_triage.fixers.code.spelling import closest
from pytest_error_triage.fixers.context import FailureContext, change, respell
from pytest_error_triage.fixers.names.definitions import misspelt_definition
from pytest_error_triage.system.syntax import FUNCTIONS


def propose(context: FailureContext) -> Iterator[Candidate]:
    # An enum gives the bare name before Python 3.12.
    said = context.search(
        r"has no attribute '(\w+)'", r"^'(\w+)' is not a valid assertion", r"^(\w+)$"
    )
    if not said or context.search(r"^'(NoneType|coroutine)' object", "partially initialized"):
        return
    wrong = said[1]
    for source, line in context.places():
        use = next((node for node in source.at(line, ast.Attribute) if node.attr == wrong), None)
        if use is None:
            continue
        pool = _pool(context, source, use)
        inner = f"{dotted(use.value)}.{wrong}"
        if context.search(r"^module ") and (
            context.index.module(inner, source) or stdlib.module(inner)
        ):
            yield change(source, f"import {inner}", [import_edits.add(source, Import(inner))])
        elif wrong not in pool:  # Otherwise it is spelt well, and has not been set yet.
            yield from _respellings(context, source, use, pool | set(context.hints))
        return


def _pool(context: FailureContext, source: Source, use: ast.Attribute) -> set[str]:
    index = context.index
    if module := context.search(r"^module '([\w.]+)'"):
        name = "os.path" if module[1] in ("posixpath", "ntpath") else module[1]
        return members.of_module(index, name, source)
    if context.search("is not a valid assertion"):
        return {name for name in members.of_class(index, "AsyncMock") if name.startswith("assert")}
    owners = source.around(use, ast.ClassDef)
    if context.search(r"^'super' object") and owners:
        return {n for base in owners[0].bases for n in members.of_class(index, last_name(base))}
    owner = context.search(r"^(?:type object )?'([\w.]+)' (?:object )?has no")
    name = owner[1] if owner else last_name(use.value) or "object"
    pool = members.of_class(index, name)
    if not (index.classes(name) or hasattr(builtins, name)):
        for library in members.libraries(index, source):
            pool |= members.of_class(library, name)
    return pool


def _respellings(
    context: FailureContext, source: Source, use: ast.Attribute, pool: set[str]
) -> Iterator[Candidate]:
    wrong, function = use.attr, source.function_of(use)
    uses = [
        node
        for node in find(source.tree, ast.Attribute)
        if node.attr == wrong
        and ast.dump(node.value) == ast.dump(use.value)
        and source.around(node, ast.ClassDef) == source.around(use, ast.ClassDef)
    ]
    if function and dotted(use.value) == "self" and not context.search(r"^'super'"):
        pool = pool - {function.name}
    if not (wrong.startswith("_") or dotted(use.value) in ("self", "cls")):
        pool = {name for name in pool if not name.startswith("_")}
    user = source.parent(use)
    if isinstance(user, (ast.Assert, ast.If, ast.IfExp, ast.While, ast.BoolOp, ast.UnaryOp)):
        pool = pool - _methods(context)  # A method that is not called is always true.
    for match in closest(wrong, pool, favoured=context.hints):
        edits = [edit for node in uses for edit in source.rename(node, wrong, match.name)]
        yield from misspelt_definition(context, source, wrong, match, len(uses))
        yield respell(source, wrong, match, edits)


def _methods(context: FailureContext) -> set[str]:
    owner = context.search(r"^'(\w+)' object has no")
    return {
        method.name
        for _, node in (context.index.classes(owner[1]) if owner else ())
        for method in node.body
        if isinstance(method, FUNCTIONS) and not method.decorator_list
    }
