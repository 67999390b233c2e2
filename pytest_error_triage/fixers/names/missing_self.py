"""Add the `self` or `cls` parameter that a method lacks."""

import ast
import re
from collections.abc import Iterator

from pytest_error_triage.fixers.candidate import Candidate
from pytest_error_triage.fixers.code.source import (
    Edit,
    Source,
    find,
    indentation,
    insert,
    last_name,
    parameters,
)
from pytest_error_triage.fixers.code.spelling import closest
from pytest_error_triage.fixers.context import FailureContext, change
from pytest_error_triage.system.syntax import Function


def propose(context: FailureContext) -> Iterator[Candidate]:
    called = context.search(
        r"(\w+)\.(\w+)\(\) takes (?:from \d+ to )?\d+ positional arguments? but",
        r"(\w+)\.(\w+)\(\) got multiple values for argument",
    )
    if called:
        for source, owner in context.index.classes(called[1]):
            for method in source.functions:
                if method.name == called[2] and source.parent(method) is owner:
                    yield from _add(source, method)
        return
    # The call fitted by chance, and the instance landed in another parameter.
    for source, line in context.places():
        failed = source.function_at(line)
        holder = source.parent(failed) if failed else None
        if (
            failed
            and isinstance(holder, ast.ClassDef)
            and context.search(r"name '(self|cls)' is not defined", rf"['\"]{holder.name}['\"]")
        ):
            yield from _add(source, failed, guess=context.error != "NameError")
        return


def _add(source: Source, method: Function, *, guess: bool = False) -> Iterator[Candidate]:
    decorators = {last_name(decorator) for decorator in method.decorator_list}
    name = "cls" if "classmethod" in decorators or method.name == "__new__" else "self"
    names = [parameter.arg for parameter in parameters(method)]
    if "staticmethod" in decorators or {"self", "cls"} & set(names):
        return
    used = {node.id for node in find(method, ast.Name)}
    if names and closest(names[0], [name]) and names[0] not in used:
        edits = source.rename(parameters(method)[0], names[0], name)
        yield change(source, f"change {names[0]} to {name}", edits)
        return
    opening = re.compile(r"def\s+\w+\s*(?:\[.*?\])?\s*\(").search(source.text, source.start(method))
    if opening is None:
        return
    edit: Edit = insert(opening.end(), name)
    if others := find(method.args, ast.arg):
        line = min(other.lineno for other in others)
        edit = insert(opening.end(), f"{name}, ")
        if line > method.lineno:
            edit = source.line_after(line - 1, f"{indentation(source.lines[line - 1])}{name},")
    yield change(source, f"add {name} to the parameters of {method.name}", [edit], guess=guess)
