"""Describe a wrong value. Only a person can say whether the code or the test is wrong."""

import ast
from collections.abc import Iterator

from pytest_error_triage.classify.comparisons import compared_values, is_shortened
from pytest_error_triage.fixers.candidate import Candidate
from pytest_error_triage.fixers.code.source import Source, last_name, parse
from pytest_error_triage.fixers.context import FailureContext
from pytest_error_triage.system.layout import is_test_code

_LONGEST_STATEMENT, _LONGEST_VALUE = 20, 60


def propose(context: FailureContext) -> Iterator[Candidate]:
    for source, line in context.places():
        sides = _sides(source, line) if is_test_code(source.path) else None
        if sides is None:
            return
        written = [_literal(side) for side in sides]
        place = 0 if written[0] and not written[1] else 1
        values = compared_values(context.message, written[place], place)
        if values is None:
            return
        expected, got = values[place], values[1 - place]
        where = f"{source.path}:{line}"
        what = (
            f"{where} expected {expected}, got {got}: either the code or the expectation is wrong"
        )
        if any(len(value) > _LONGEST_VALUE or is_shortened(value) for value in values):
            # The verdict quotes two long values where they differ.
            what = f"The values at {where} differ: {context.failure.verdict.cause}"
        actual = parse(got)
        value = actual.body[0] if actual and len(actual.body) == 1 else None
        exact = isinstance(value, ast.Expr) and _literal(value.value) and not is_shortened(got)
        files = {}
        if exact and got != "None" and written[place] and not written[1 - place]:
            files[source.path] = source.edited([source.replace(sides[place], got)])
        yield Candidate(what, files, "medium", expectation=True)
        return


def _sides(source: Source, line: int) -> tuple[ast.expr, ast.expr] | None:
    """Return both sides of the comparison. Most failures get here, so parse only its lines."""
    for count in range(1, _LONGEST_STATEMENT):
        text = "".join(source.lines[line - 1 : line - 1 + count])
        if tree := parse(f"if 1:\n{text}"):
            break
    else:
        return None
    statement = ast.increment_lineno(tree, line - 2).body[0].body[0]  # type: ignore[attr-defined]
    match statement:
        case ast.Assert(test=ast.Compare(left=left, ops=[ast.Eq()], comparators=[right])):
            return left, right
        case ast.Expr(value=ast.Call(args=[left, right, *_]) as call):
            name = last_name(call)
            equal = name.endswith("Equal") and not any(
                word in name for word in ("Not", "Less", "Greater", "Almost", "Count")
            )
            return (left, right) if equal else None
    return None


def _literal(node: ast.expr) -> str:
    try:
        return repr(ast.literal_eval(node))
    except (ValueError, TypeError, SyntaxError):
        return ""
