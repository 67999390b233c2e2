"""Score how unlike intended code a tree is, to rank the readings of a syntax error."""

import ast
import builtins
from itertools import pairwise

from pytest_error_triage.fixers.code.source import (
    bound_names,
    dotted,
    find,
    last_name,
    own_nodes,
    parameters,
)
from pytest_error_triage.system.syntax import FUNCTIONS

#: The most positional arguments that common built-in functions are given.
_ARGUMENTS = {"len": 1, "abs": 1, "float": 1, "str": 1, "sorted": 1, "list": 1, "set": 1}
_ARGUMENTS |= {"tuple": 1, "any": 1, "all": 1, "bool": 1, "sum": 1, "int": 1, "round": 2}
_TAKE_COLLECTIONS = {"len", "sum", "sorted", "list", "set", "tuple", "any", "all", "enumerate"}
_LEAVES = (ast.Return, ast.Raise, ast.Break, ast.Continue)
_TRUTHS = (ast.Compare, ast.BoolOp)
#: For a check that can never fail, and code that can never run. It rules a reading out.
_RULED_OUT = 20.0


def implausibility(tree: ast.Module) -> float:
    arguments = _ARGUMENTS | {
        node.name: len(parameters(node))
        for node in tree.body
        if isinstance(node, FUNCTIONS) and not node.args.vararg
    }
    score = 4.0 * _undefined(tree, set(dir(builtins)))
    for node in ast.walk(tree):
        for field in ("body", "orelse"):
            block = getattr(node, field, None)
            if isinstance(block, list):
                score += _block(node, block)
        if isinstance(node, ast.Call):
            score += _call(node, arguments)
        elif isinstance(node, (ast.Assert, ast.If, ast.While)):
            # `assert f(x == 1)`, `assert (x, y)` and `assert x, y == 1` check less than was meant.
            inner = getattr(node.test, "args", [])
            score += 4 * _compares(inner[-1:])
            message = getattr(node, "msg", None)
            score += _RULED_OUT * (isinstance(node.test, ast.Tuple) or isinstance(message, _TRUTHS))
        elif isinstance(node, ast.Subscript):
            score += 3 * (isinstance(node.slice, ast.Tuple) or _compares([node.slice]))
            score += 4 * isinstance(node.value, ast.Constant)
            constant = getattr(node.slice, "left", None)
            score += 3 * (isinstance(constant, ast.Constant) and isinstance(constant.value, str))
        elif isinstance(node, (ast.Return, ast.Assign)) and isinstance(node.value, ast.Tuple):
            score += 0.5
    return score


def _compares(nodes: list[ast.expr]) -> bool:
    return any(isinstance(node, ast.Compare) for node in nodes)


def _call(call: ast.Call, arguments: dict[str, int]) -> float:
    name = dotted(call.func)
    score = 4.0 * (len(call.args) > arguments.get(name, 99))
    score += 4 * (name in ("isinstance", "zip", "divmod", "map", "filter") and len(call.args) < 2)
    for first in call.args[:1]:
        arithmetic = isinstance(first, ast.BinOp) and (
            not isinstance(first.op, (ast.Add, ast.BitOr, ast.BitAnd))
            or isinstance(first.right, ast.Constant)
        )
        score += 4 * (name in _TAKE_COLLECTIONS and (arithmetic or _compares([first])))
        text = isinstance(first, ast.BinOp) and isinstance(first.right, ast.Constant)
        score += 4 * (name == "str" and text and isinstance(first.right.value, str))  # type: ignore[attr-defined]
    return score


def _block(owner: ast.AST, block: list[ast.stmt]) -> float:
    score = _RULED_OUT * sum(isinstance(statement, _LEAVES) for statement in block[:-1])
    if isinstance(owner, (ast.With, ast.AsyncWith)) and len(block) > 1:
        raises = any("raises" in last_name(item.context_expr).lower() for item in owner.items)
        score += _RULED_OUT * (raises and _is_check(block[-1]))
    if isinstance(owner, (ast.For, ast.While)) and block is owner.body:
        score += 4 * isinstance(block[-1], (ast.Return, ast.Break))
        if len(block) > 1 and _is_check(block[-1]):
            # A check that uses nothing of this round is about the loop's result.
            own = {node.id for node in find(getattr(owner, "target", owner), ast.Name)}
            own.update(*map(_bound_by, block))
            score += own.isdisjoint(node.id for node in find(block[-1], ast.Name))
    if isinstance(owner, FUNCTIONS):
        returns = any(isinstance(node, ast.Return) and node.value for node in own_nodes(owner))
        last = block[-1]
        score += 2 * (returns and isinstance(last, (ast.For, ast.If)) and not last.orelse)
    for statement in block:
        if isinstance(statement, FUNCTIONS):
            method = [parameter.arg for parameter in parameters(statement)[:1]] == ["self"]
            score += 6 * (method and not isinstance(owner, ast.ClassDef))
            score += 2 * isinstance(owner, FUNCTIONS) * (1 + 3 * statement.name.startswith("test"))
    for loop, after in pairwise(block):
        if isinstance(loop, ast.For):
            inside = bound_names(loop) - {
                name for other in block if other is not loop for name in _bound_by(other)
            }
            score += 3 * any(node.id in inside for node in find(after, ast.Name))
            # A counter that is stepped once, just after a loop, belongs in it.
            score += isinstance(after, ast.AugAssign) and isinstance(after.value, ast.Constant)
    return score


def _is_check(statement: ast.stmt) -> bool:
    called = last_name(statement.value) if isinstance(statement, ast.Expr) else ""
    return isinstance(statement, ast.Assert) or called.startswith("assert")


def _bound_by(statement: ast.stmt) -> set[str]:
    return set() if isinstance(statement, ast.AugAssign) else bound_names(statement)


def _undefined(scope: ast.AST, outer: set[str]) -> int:
    known = outer | bound_names(scope)
    count = 0
    for node in own_nodes(scope):
        if isinstance(node, (*FUNCTIONS, ast.ClassDef, ast.Lambda)):
            count += _undefined(node, outer if isinstance(scope, ast.ClassDef) else known)
        elif isinstance(node, ast.Name):
            count += node.id not in known
    return count
