"""Convert one side where text is joined to a number."""

import ast
from collections.abc import Iterator
from itertools import pairwise

from pytest_error_triage.fixers.candidate import Candidate
from pytest_error_triage.fixers.code.source import Edit, Source, dotted, find, last_name
from pytest_error_triage.fixers.context import FailureContext, change

_NUMBER = r"(int|float|(?:decimal\.)?Decimal|Fraction|bool)"
_TEXT_CALLS = {"str", "repr", "format", "join", "strip", "upper", "lower", "title", "strftime"}
_NUMBER_CALLS = {"int", "float", "len", "sum", "round", "abs", "count", "range", "Decimal"}


def propose(context: FailureContext) -> Iterator[Candidate]:
    text_first = context.search(rf'can only concatenate str \(not "{_NUMBER}"\)')
    number_first = context.search(rf"for \+=?: '{_NUMBER}' and 'str'")
    for source, line in context.places():
        if context.search(rf"expected str instance, {_NUMBER} found"):
            for call in source.at(line, ast.Call):
                if last_name(call) == "join" and len(call.args) == 1:
                    yield change(source, "convert the joined items to text", _items(source, call))
        elif said := text_first or number_first:
            for operands in _chains(source, line):
                yield from _repairs(source, operands, said[1], bool(text_first))
        return


def _items(source: Source, call: ast.Call) -> list[Edit]:
    items = call.args[0]
    if isinstance(items, (ast.GeneratorExp, ast.ListComp)):
        return source.wrap(items.elt, "str(", ")")
    return source.wrap(items, "map(str, ", ")")


def _chains(source: Source, line: int) -> Iterator[list[ast.expr]]:
    """Yield the operands of each `a + b + c` and `a += b` in the statement."""

    def adds(node: ast.AST) -> bool:
        return isinstance(node, (ast.BinOp, ast.AugAssign)) and isinstance(node.op, ast.Add)

    def operands(node: ast.expr) -> list[ast.expr]:
        if isinstance(node, ast.BinOp) and adds(node):
            return [*operands(node.left), node.right]
        return [node]

    for node in source.at(line, ast.BinOp):
        parent = source.parent(node)
        if adds(node) and not (adds(parent) and getattr(parent, "left", None) is node):
            yield operands(node)
    for statement in source.at(line, ast.AugAssign):
        if adds(statement):
            yield [statement.target, statement.value]


def _repairs(
    source: Source, operands: list[ast.expr], number: str, text_first: bool
) -> Iterator[Candidate]:
    kinds = [_kind(source, operand) for operand in operands]
    if set(kinds) in ({"text"}, {"number"}) or kinds[0] == ("number" if text_first else "text"):
        return
    assigns = isinstance(getattr(operands[0], "ctx", None), ast.Store)
    worded = "text" in kinds and not all(
        isinstance(operand, ast.Constant) and str(operand.value).isdigit()
        for operand, kind in zip(operands, kinds, strict=True)
        if kind == "text"
    )
    # Numbers in front of the first text were added up before the error.
    head = 1 if text_first or "text" not in kinds else kinds.index("text")
    rest = list(zip(operands, kinds, strict=True))[head + (not text_first) :]
    loose = [operand for operand, kind in rest if kind != "text"]
    edits = [edit for operand in loose for edit in source.wrap(operand, "str(", ")")]
    shown = [source.of(operand) for operand in loose]
    if not text_first:
        front: ast.AST = operands[0]
        for _ in range(head - 1):
            front = source.parent(front)
        edits += source.wrap(front, "str(", ")")
        shown.insert(0, source.of(front))
    if text_first or not assigns:
        what = f"convert {', '.join(shown)} to text"
        # Two numbers side by side may have been meant as a sum.
        sums = any("text" not in pair for pair in pairwise(kinds[1:]))
        yield change(source, what, edits, guess=sums or not worded, tied=not worded)
    if number in ("int", "float") and not (text_first and assigns):
        # The other reading: the text holds a number, and a sum was meant.
        text = operands[0 if text_first else 1]
        literal = any(isinstance(operand, (ast.Constant, ast.JoinedStr)) for operand in operands)
        if len(operands) == 2 and not (worded and literal and "number" not in kinds):
            what = f"convert {source.of(text)} to {number}"
            edits = source.wrap(text, f"{number}(", ")")
            yield change(source, what, edits, guess=True, tied=not worded and not assigns)


def _kind(source: Source, node: ast.expr, depth: int = 3) -> str:
    """Return "text" or "number", or nothing if the source does not tell."""
    match node:
        case ast.Constant(value=str()) | ast.JoinedStr():
            return "text"
        case ast.Constant(value=int() | float()) | ast.BinOp(op=ast.Sub() | ast.FloorDiv()):
            return "number"
        case ast.BinOp(left=left, right=right):
            kinds = {_kind(source, left, depth), _kind(source, right, depth)}
            return "text" if "text" in kinds else "number" if "number" in kinds else ""
        case ast.Call():
            name = last_name(node)
            return "text" if name in _TEXT_CALLS else "number" if name in _NUMBER_CALLS else ""
        case ast.Name(id=name) if depth:
            kinds = set()
            for scope in filter(None, (source.function_of(node), source.tree)):
                for other in find(scope, ast.arg):
                    if other.arg == name:
                        hint = dotted(other.annotation) if other.annotation else ""
                        kinds.add({"str": "text", "int": "number", "float": "number"}.get(hint, ""))
                for assignment in find(scope, ast.Assign):
                    if dotted(assignment.targets[0]) == name:
                        kinds.add(_kind(source, assignment.value, depth - 1))
                if kinds or source.function_of(node) is None:
                    break
            return kinds.pop() if len(kinds) == 1 else ""
    return ""
