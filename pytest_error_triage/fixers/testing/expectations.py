"""Describe a wrong value. Only a person can say whether the code or the test is wrong."""

import ast
import re
from collections.abc import Iterator
from itertools import zip_longest

from pytest_error_triage.fixers.candidate import Candidate
from pytest_error_triage.fixers.code.source import Source, last_name, parse
from pytest_error_triage.fixers.context import FailureContext
from pytest_error_triage.fixers.paths import is_test_code
from pytest_error_triage.text.phrases import one_line

_LONGEST_STATEMENT, _LONGEST_VALUE = 20, 60
#: How pytest and unittest mark what they leave out of a value.
_CUT = r"\.\.\.|\[\d+ chars\]"
#: How they point at the place where two long values differ.
_DIFFERENCES = (
    r"At index \d+ diff: (?P<left>.+?) != (?P<right>.+)",
    r"Differing items:\s+(?P<left>.+?) != (?P<right>.+)",
    r"First differing element \d+:\n(?P<left>.+)\n(?P<right>.+)",
)


def propose(context: FailureContext) -> Iterator[Candidate]:
    for source, line in context.places():
        sides = _sides(source, line) if is_test_code(source.path) else None
        if sides is None:
            return
        written = [_literal(side) for side in sides]
        place = 0 if written[0] and not written[1] else 1
        values = _values(context.message, written[place], place)
        if values is None:
            return
        shown, got = _contrast(values, context.message), values[1 - place]
        told = f"expected {shown[place]}, got {shown[1 - place]}" if shown else "got another value"
        what = f"{source.path}:{line} {told}: either the code or the expectation is wrong"
        actual = parse(got)
        value = actual.body[0] if actual and len(actual.body) == 1 else None
        exact = isinstance(value, ast.Expr) and _literal(value.value) and not re.search(_CUT, got)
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


def _values(message: str, known: str, place: int) -> tuple[str, str] | None:
    lines = message.splitlines() or [""]
    line = next((text for text in lines if text.startswith("assert ")), "")
    operator = " == " if line else " != "
    line = line.removeprefix("assert ") or lines[0].rpartition(" differ: ")[2].partition(" : ")[0]
    if place == 0 and line.startswith(known + operator):
        return known, line[len(known + operator) :]
    if known and line.endswith(operator + known):
        return line[: -len(operator + known)], known
    left, *rest = line.split(operator)
    return (left, rest[0]) if len(rest) == 1 else None


def _contrast(values: tuple[str, str], message: str) -> list[str]:
    """Shorten two values to the place where they differ. Return none if that is not known."""
    if all(len(v) <= _LONGEST_VALUE and not re.search(_CUT, v) for v in values):
        return list(values)
    if found := next(filter(None, (re.search(p, message) for p in _DIFFERENCES)), None):
        return [f"... {part} ..." for part in _excerpts(found["left"], found["right"])]
    minus, plus = (re.search(rf"(?m)^\s*{sign} (.+)", message) for sign in ("-", r"\+"))
    if minus and plus and re.search(_CUT, "".join(values)):
        # In a diff, pytest marks the left side with a plus, and unittest with a minus.
        by_pytest = re.search(r"(?m)^assert ", message)
        return _excerpts(plus[1], minus[1]) if by_pytest else _excerpts(minus[1], plus[1])
    shown = _excerpts(*values)
    return shown if shown[0] != shown[1] else []


def _excerpts(left: str, right: str) -> list[str]:
    if max(len(left), len(right)) <= _LONGEST_VALUE:
        return [left, right]
    parting = next((n for n, (a, b) in enumerate(zip_longest(left, right)) if a != b), 0)
    start = max(parting - _LONGEST_VALUE // 3, 0)
    return [one_line(f"...{v[start:]}" if start else v, _LONGEST_VALUE) for v in (left, right)]
