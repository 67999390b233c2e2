"""Tell whether two pieces of code differ only in what an error complains of."""

import ast
import re
from typing import Any

from pytest_error_triage.fixers.code.source import dotted, last_name
from pytest_error_triage.fixers.code.spelling import closest
from pytest_error_triage.fixers.imports import removed
from pytest_error_triage.fixers.testing import timeouts
from pytest_error_triage.model import Failure

_IMPORTS = (ast.Import, ast.ImportFrom)
_CONVERSIONS = ("str", "int", "float", "map")


class AstComparer:
    """Only what the error complains of may differ: a name that it quotes, a type, a limit."""

    def __init__(self, failure: Failure) -> None:
        self._error = failure.verdict.error_type
        quoted = re.findall(r"'([\w.]+)'|^(\w+)$", failure.verdict.message)
        names = {part for pair in quoted for part in "".join(pair).split(".")}
        self._blamed = set() if self._error.endswith("AssertionError") else names

    def unmatched(
        self,
        wanted: list[ast.AST],
        offered: list[ast.AST],
        *,
        any_expectation: bool = False,
        reverse: bool = False,
    ) -> list[ast.AST]:
        """Return the old nodes that no new one stands for. With `reverse`, `wanted` are the new."""
        spare: dict[str, list[ast.AST]] = {}
        for node in offered:
            spare.setdefault(ast.dump(node), []).append(node)
        changed = [n for n in wanted if not (spare.get(ast.dump(n)) and spare[ast.dump(n)].pop())]
        others = [node for nodes in spare.values() for node in nodes]
        left = []
        for node in changed:
            for other in others:
                old, new = (other, node) if reverse else (node, other)
                if self.same(old, new) or (any_expectation and self._but_for_a_value(old, new)):
                    others.remove(other)
                    break
            else:
                left.append(node)
        return left

    def _but_for_a_value(self, old: ast.AST, new: ast.AST) -> bool:
        match old, new:
            case (
                ast.Compare(left=a, ops=[ast.Eq()], comparators=[b]),
                ast.Compare(left=c, ops=[ast.Eq()], comparators=[d]),
            ):
                pass
            case ast.Call(func=f, args=[a, b, *_]), ast.Call(func=g, args=[c, d, *_]):
                if not (last_name(f).endswith("Equal") and self.same(f, g)):
                    return False
            case _:
                return False
        return any(
            self.same(*kept) and all(map(_is_literal, values))
            for kept, values in (((a, c), (b, d)), ((b, d), (a, c)))
        )

    def same(self, old: Any, new: Any) -> bool:
        if isinstance(old, list) and isinstance(new, list):
            old, new = ([n for n in nodes if not isinstance(n, _IMPORTS)] for nodes in (old, new))
            return len(old) == len(new) and all(map(self.same, old, new))
        if isinstance(old, str) and isinstance(new, str):
            return old == new or self._renamed(old, new)
        if not (isinstance(old, ast.AST) and isinstance(new, ast.AST)):
            return type(old) is type(new) and bool(old == new)
        if isinstance(new, ast.Await) and not isinstance(old, ast.Await):
            return self.same(old, new.value)
        converts = isinstance(new, ast.Call) and dotted(new.func) in _CONVERSIONS and new.args
        if converts and self._error == "TypeError" and self.same(old, new.args[-1]):  # type: ignore[attr-defined]
            return True
        if dotted(old) and dotted(new):
            return self.same(dotted(old), dotted(new))
        if type(old) is not type(new):
            return False
        limits = (timeouts.seconds(old), timeouts.seconds(new))
        if "Timeout" in self._error and all(isinstance(x, ast.Constant) for x in limits):
            texts = [
                ast.dump(call).replace(ast.dump(limit), "")
                for call, limit in zip((old, new), limits, strict=True)
                if limit and getattr(limit, "value", None)
            ]
            return len(texts) == 2 and texts[0] == texts[1]
        return all(self.same(getattr(old, f, None), getattr(new, f, None)) for f in old._fields)

    def same_imports(self, old: ast.AST, new: ast.AST) -> bool:
        """Compare the imports. They may move only if the error is about an import."""
        if self._error in ("ImportError", "ModuleNotFoundError"):
            return True
        was, now = _imported(old), _imported(new)
        changed = {name for name in was.keys() | now.keys() if was.get(name) != now.get(name)}
        # A new import of a name that the test already uses would shadow what it stood for.
        used = {node.id for node in ast.walk(old) if isinstance(node, ast.Name)}
        return "*" not in changed and not (changed & used) - self._blamed

    def _renamed(self, old: str, new: str) -> bool:
        leaf, new_leaf = old.rpartition(".")[2], new.rpartition(".")[2]
        if removed.METHODS.get(leaf) == new_leaf:
            return self._error == "AttributeError"
        if leaf.startswith("assert") and leaf != new_leaf:
            near = closest(leaf, [new_leaf])
            return leaf in self._blamed and bool(near) and not near[0].guess
        if self._error == "KeyError" and not closest(old, [new]):
            return False  # another key is another expectation
        return not self._blamed.isdisjoint(old.split("."))


def _imported(tree: ast.AST) -> dict[str, list[object]]:
    found: dict[str, list[object]] = {}
    for node in ast.walk(tree):
        for alias in node.names if isinstance(node, _IMPORTS) else ():
            bound = alias.asname or alias.name.partition(".")[0]
            found.setdefault(bound, []).append((getattr(node, "module", None), alias.name))
    return found


def _is_literal(node: ast.expr) -> bool:
    try:
        ast.literal_eval(node)
    except (ValueError, TypeError):
        return False
    return True
