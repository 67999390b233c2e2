"""Parse Python source that is not ours, without letting it raise or warn."""

import ast
import warnings

Function = ast.FunctionDef | ast.AsyncFunctionDef
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def parse_quietly(source: str | bytes) -> ast.Module | None:
    """Parse a module, or return None if it is not Python."""
    # A warning about the source would land in the user's run, and under -W error be an error.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def first_line(node: ast.stmt | ast.expr) -> int:
    """Give the line on which a node starts, with its decorators."""
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
