"""Correct a misspelt keyword argument, or the misspelt `__init__` that makes a class take none."""

import ast
import inspect
import re
from collections.abc import Iterator

from pytest_error_triage.fixers.candidate import Candidate
from pytest_error_triage.fixers.code import members, stdlib
from pytest_error_triage.fixers.code.index import Index
from pytest_error_triage.fixers.code.source import Source, dotted, find, last_name, parameters
from pytest_error_triage.fixers.code.spelling import Spelling, closest
from pytest_error_triage.fixers.context import FailureContext, respell
from pytest_error_triage.fixers.names.definitions import misspelt_definition
from pytest_error_triage.system.syntax import FUNCTIONS

_CLOCK = "year month day hour minute second microsecond tzinfo fold"
#: Callables written in C that do not publish their parameters on every version.
_UNPUBLISHED = {
    "timedelta": "days seconds microseconds milliseconds minutes hours weeks",
    "datetime": _CLOCK,
    "replace": _CLOCK,
    "print": "sep end file flush",
    "sort": "key reverse",
    "max": "key default",
    "min": "key default",
    "int": "base",
    "zip": "strict",
    "deque": "iterable maxlen",
}


def propose(context: FailureContext) -> Iterator[Candidate]:
    if bare := context.search(r"^(\w+)\(\) takes no arguments"):
        yield from _constructor(context, bare[1])
    said = context.search(r"unexpected keyword argument '(\w+)'", r"'(\w+)' is an invalid keyword")
    if not said:
        return
    wrong = said[1]
    # The call may be some frames out, behind wrappers that pass `**kwargs` on.
    for source, line in context.places():
        for call in source.at(line, ast.Call):
            given = {keyword.arg for keyword in call.keywords}
            if wrong not in given:
                continue
            pool = (_accepted(context, source, call) | set(context.hints)) - given - {"self", "cls"}
            for match in closest(wrong, pool):
                edits = [
                    edit
                    for other in find(source.tree, ast.Call)
                    if ast.dump(other.func) == ast.dump(call.func)
                    for keyword in other.keywords
                    if keyword.arg == wrong
                    for edit in source.rename(keyword, wrong, match.name)
                ]
                yield from misspelt_definition(context, source, wrong, match, 1)
                yield respell(source, wrong, match, edits)
            if pool:
                return


def _accepted(context: FailureContext, source: Source, call: ast.Call) -> set[str]:
    """Return the keywords of the function that complained."""
    said = context.search(r"^([\w.<>]+)\(\) got", r"for (\w+)\(\)")
    *owners, name = (said[1] if said else last_name(call)).split(".")
    owner = owners[-1] if owners and owners[-1] != "<locals>" else ""
    if name in ("__init__", "__new__", "<lambda>") and not owner:
        owner = last_name(call)
    if names := _declared(context.index, owner, name):
        return names
    for library in members.libraries(context.index, source):
        names |= _declared(library, owner, name)
    if owner and not (found := stdlib.class_named(owner)):
        return names | members.of_class(context.index, owner)  # The fields of a dataclass, say.
    callables = [
        getattr(found, name, None) if owner else stdlib.lookup(f"str.{name}"),
        stdlib.lookup(context.index.qualified(source, dotted(call.func)) or dotted(call.func)),
    ]
    if owner and context.index.classes(owner):
        names |= members.of_class(context.index, owner)
    for thing in filter(None, callables):
        try:
            names.update(inspect.signature(thing).parameters)
        except (TypeError, ValueError):
            names.update(re.findall(r"(\w+)=", thing.__doc__ or ""))
    return names | set(_UNPUBLISHED.get(last_name(call), "").split())


def _declared(index: Index, owner: str, name: str) -> set[str]:
    return {
        parameter.arg
        for other in index.mentioning(owner or name, r"\b(?:def|class) +")
        for function in other.functions
        if function.name == name and getattr(other.parent(function), "name", owner) == owner
        for parameter in parameters(function)
    }


def _constructor(context: FailureContext, owner: str) -> Iterator[Candidate]:
    for source, node in context.index.classes(owner):
        for method in node.body:
            if isinstance(method, FUNCTIONS) and len(parameters(method)) > 1:
                name = method.name
                if name.startswith("_") and closest("init", [name.strip("_") + "_"]):
                    edits = source.rename(method, name, "__init__")
                    yield respell(source, name, Spelling("__init__", False, False), edits)
