"""Bugs and simple mistakes to plant in a module. Each kind yields every place where it fits."""

import ast
import sys
from collections.abc import Callable, Iterator

Edit = tuple[int, int, int, str]  # line, first column, last column, replacement


def _in_functions(tree: ast.AST) -> Iterator[ast.AST]:
    for function in ast.walk(tree):
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
            for statement in function.body:
                yield from ast.walk(statement)


def _misspelt(name: str) -> str:
    middle = len(name) // 2
    return name[: middle - 1] + name[middle] + name[middle - 1] + name[middle + 1 :]


def _conditions(tree: ast.AST) -> Iterator[ast.expr]:
    tests = (node.test for node in _in_functions(tree) if isinstance(node, ast.If))
    return (test for test in tests if test.lineno == test.end_lineno)


def inverted_condition(tree: ast.AST) -> Iterator[Edit]:
    for test in _conditions(tree):
        yield test.lineno, test.col_offset, test.end_col_offset, f"not ({ast.unparse(test)})"


def missing_colon(tree: ast.AST) -> Iterator[Edit]:
    for test in _conditions(tree):
        yield test.lineno, test.end_col_offset, test.end_col_offset + 1, ""


def missing_bracket(tree: ast.AST) -> Iterator[Edit]:
    for node in _in_functions(tree):
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call):
            yield node.end_lineno, node.end_col_offset - 1, node.end_col_offset, ""


def missing_import(tree: ast.Module) -> Iterator[Edit]:
    for node in tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom) and len(node.names) == 1:
            module = getattr(node, "module", None) or node.names[0].name
            if module in sys.stdlib_module_names - {"__future__"} or getattr(node, "level", 0):
                yield node.lineno, 0, node.end_col_offset, ""


def misspelt_name(tree: ast.AST) -> Iterator[Edit]:
    for node in _in_functions(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and len(node.id) > 5:
            yield node.lineno, node.col_offset, node.end_col_offset, _misspelt(node.id)


def misspelt_attribute(tree: ast.AST) -> Iterator[Edit]:
    for node in _in_functions(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load) and node.attr[5:]:
            end = node.end_col_offset
            yield node.end_lineno, end - len(node.attr), end, _misspelt(node.attr)


def misspelt_keyword(tree: ast.AST) -> Iterator[Edit]:
    for node in _in_functions(tree):
        if isinstance(node, ast.keyword) and node.arg and len(node.arg) > 4:
            yield node.lineno, node.col_offset, node.col_offset + len(node.arg), _misspelt(node.arg)


MISTAKES: list[Callable[..., Iterator[Edit]]] = [
    missing_import,
    misspelt_name,
    misspelt_attribute,
    misspelt_keyword,
    missing_colon,
    missing_bracket,
]


def applied(source: bytes, edit: Edit) -> bytes:
    number, start, end, text = edit
    lines = source.splitlines(keepends=True)
    lines[number - 1] = lines[number - 1][:start] + text.encode() + lines[number - 1][end:]
    return b"".join(lines)
