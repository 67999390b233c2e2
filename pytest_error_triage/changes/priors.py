"""Weigh a change by its text alone, before any test is looked at.

The question is how surely it changes what the code does. A new value does. A rewrite may. A rename,
an annotation, an import and a function that has moved are meant not to.
"""

from __future__ import annotations

import ast
import keyword
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property

from pytest_error_triage.changes.comparison import Comparison
from pytest_error_triage.changes.footprints import Footprint
from pytest_error_triage.changes.hunks import Hunk, indent_of, is_code
from pytest_error_triage.changes.outline import Outline, outline_of
from pytest_error_triage.changes.packages import Upgrade
from pytest_error_triage.model.nodeids import function_of
from pytest_error_triage.system import budget
from pytest_error_triage.system.syntax import FUNCTIONS, parse_quietly

#: A changed value or operator, or a lost call or assignment: nothing makes up for it.
_CERTAIN = 2.0
#: One name for another, a swap, or a short deletion.
_SMALL = 1.5
#: A new module holds more than the line that calls it.
_NEW_MODULE = 1.3
_USUAL = 1.0
_NEW_PACKAGE = 0.5
#: What is meant to leave the behaviour as it was.
_TIDYING = 0.15
#: An edit of more lines than this is a rewrite, and is not looked at token by token.
_LONGEST_SMALL_EDIT = 10

_TOKEN = re.compile(r""""[^"\n]*"|'[^'\n]*'|#.*|\d[\w.]*|\w+|[-+*/%<>=!&|^~]+|\S""")
_VALUE_OR_OPERATOR = re.compile(r"""["'\d].*|[-+*/%<>=!&|^~]+|True|False|None|not|and|or|is|in""")
_BINDS = re.compile(
    r"\b(?:def|class|as|for) +(\w+)|^\s*(?:self\.)?(\w+)(?:: [^=]+)? = |[(,] *(\w+)(?=.*:$)"
)
_CALL = re.compile(rb"(await )?[\w.]+\(")
_LOGS = re.compile(rb"(?i)(self\.)?_?(log|logger|logging)\.\w+\(")
_DEFINES = re.compile(rb"(async )?(def|class) ")

_Tokens = tuple[str, ...]


class Priors:
    def __init__(self, comparison: Comparison) -> None:
        self._files = comparison.files
        self._hunks = [hunk for hunk in comparison.hunks if hunk.path.endswith(".py")]
        self._weights: dict[Hunk, float] = {}
        self.new_lines = cache(self._find_new_lines)

    def weight(self, footprint: Footprint) -> float:
        """Weigh a change. The usual weight is 1, and a comment or a new layout has none."""
        change = footprint.change
        if isinstance(change, Upgrade):
            return _weigh_upgrade(change)
        if change not in self._weights:
            budget.check()
            self._weights[change] = self._weigh_hunk(change, footprint)
        return self._weights[change]

    def _find_new_lines(self, hunk: Hunk) -> frozenset[int]:
        """Find the lines of a hunk that were not there before, under older names."""
        old = {self._renamed(line, hunk) for line in hunk.removed}
        numbered = enumerate(hunk.added, hunk.start)
        return frozenset(n for n, line in numbered if is_code(line) and _tokens(line) not in old)

    def _weigh_hunk(self, hunk: Hunk, footprint: Footprint) -> float:
        if hunk.renamed_from:
            return _USUAL
        if not hunk.path.endswith(".py"):
            return _USUAL if hunk.whole else _weigh_edit(hunk)
        if hunk.whole:
            return _NEW_MODULE
        versions = _parsed_versions(hunk, self._module(hunk))
        if versions and _same(versions):
            return 0
        if versions and _same(map(_without_annotations, versions)):
            return _TIDYING
        if _only_lists_imports(hunk, footprint) or self._is_rename(hunk) or self._has_moved(hunk):
            return _TIDYING
        if all(map(_LOGS.match, _code([*hunk.removed, *hunk.added]))):
            return _TIDYING
        return _weigh_edit(hunk) if _code(hunk.added) else self._weigh_deletion(hunk)

    def _weigh_deletion(self, hunk: Hunk) -> float:
        removed = _code(hunk.removed)
        if len(removed) > 2:
            return _USUAL
        name, is_assignment, _ = removed[0].decode("latin-1").partition(" = ")
        if is_assignment and name.isidentifier() and name not in self._words_around(hunk):
            return _USUAL  # its uses went too, so it is part of a larger rewrite
        had_an_effect = is_assignment or _CALL.match(removed[0])
        return _CERTAIN if had_an_effect and removed[0] not in self._places_added else _SMALL

    def _is_rename(self, hunk: Hunk) -> bool:
        old = [(indent_of(line), self._renamed(line, hunk)) for line in hunk.removed]
        new = [(indent_of(line), _tokens(line)) for line in hunk.added]
        return [line for line in old if line[1]] == [line for line in new if line[1]]

    def _renamed(self, line: bytes, hunk: Hunk) -> _Tokens:
        """Give an old line's tokens the names that the rest of the change gives them."""
        tokens = _tokens(line)
        if self._renames.keys().isdisjoint(tokens):
            return tokens
        # Where the old name is still in use, one thing has been taken for another.
        in_use = self._words_around(hunk)
        return tuple(t if t in in_use else self._renames.get(t, t) for t in tokens)

    @cached_property
    def _renames(self) -> dict[str, str]:
        """Find the names whose definitions have been given other names."""
        found: dict[str, str] = {}
        for hunk in self._hunks:
            for old, new in zip(_code(hunk.removed), _code(hunk.added), strict=False):
                was, now = _names_bound(old), _names_bound(new)
                if len(was) == len(now):
                    found.update((a, b) for a, b in zip(was, now, strict=True) if a not in now)
        return found

    def _has_moved(self, hunk: Hunk) -> bool:
        """Tell whether a block went to, or came from, another function or file.

        Within one function, a move changes the order of things, and often is the bug.
        """
        added, removed = _code(hunk.added), _code(hunk.removed)
        if added and removed:
            return False
        lines, places = (added, self._places_removed) if added else (removed, self._places_added)
        here = None if any(map(_DEFINES.match, lines)) else self._place(hunk)
        moved = [line for line in lines if places.get(line, set()) - {here}]
        # A block that was altered on its way is judged where it arrived.
        return len(lines) > 1 and len(moved) >= len(lines) * (1 if added else 0.75)

    @cached_property
    def _places_added(self) -> dict[bytes, set[object]]:
        return self._places((hunk, hunk.added) for hunk in self._hunks)

    @cached_property
    def _places_removed(self) -> dict[bytes, set[object]]:
        return self._places((hunk, hunk.removed) for hunk in self._hunks)

    def _places(self, sides: Iterable[tuple[Hunk, Sequence[bytes]]]) -> dict[bytes, set[object]]:
        found = defaultdict(set)
        for hunk, lines in sides:
            place = self._place(hunk)
            for line in _code(lines):
                found[line].add(place)
        return dict(found)

    def _place(self, hunk: Hunk) -> object:
        """Name the function in which a hunk lies, or else its file."""
        around = self._module(hunk).function_around(hunk)
        return hunk.path, around.start if around else 0

    def _words_around(self, hunk: Hunk) -> set[str]:
        module = self._module(hunk)
        around = module.function_around(hunk)
        return around.words if around else module.words

    def _module(self, hunk: Hunk) -> Outline:
        return outline_of(self._files[hunk.path] if hunk.path.endswith(".py") else None)


def adds_test(change: Hunk | Upgrade, nodeids: Iterable[str]) -> bool:
    """Tell whether a change brought one of these tests into being."""
    if isinstance(change, Upgrade):
        return False
    names = {function_of(nodeid) for nodeid in nodeids if nodeid.startswith(change.path)}
    if change.whole or change.renamed_from:
        return bool(names)
    old = set(re.findall(r"def (\w+)", change.removed_text))
    new = set(re.findall(r"def (\w+)", change.added_text))
    return not names.isdisjoint(new - old)


def renames_test(hunk: Hunk, nodeid: str) -> bool:
    """Tell whether a hunk does no more than give this test its name."""
    old = re.search(r"def (\w+)", hunk.removed_text)
    if not (old and adds_test(hunk, [nodeid])):
        return False
    return hunk.removed_text.replace(old[0], f"def {function_of(nodeid)}") == hunk.added_text


def _code(lines: Iterable[bytes]) -> list[bytes]:
    return [line.strip() for line in lines if is_code(line)]


def _tokens(line: bytes) -> _Tokens:
    tokens = _TOKEN.findall(line.decode("utf-8", "replace"))
    return tuple(token for token in tokens if not token.startswith("#"))


def _names_bound(line: bytes) -> list[str]:
    text = line.decode("utf-8", "replace")
    names = []
    for defined, assigned, parameter in _BINDS.findall(text):
        name = defined or assigned or (parameter if _DEFINES.match(line) else "")
        if name and not keyword.iskeyword(name):
            names.append(name)
    return names


def _parsed_versions(hunk: Hunk, module: Outline) -> tuple[ast.Module, ast.Module] | None:
    """Parse the definitions that a hunk touches, with it and without it, and drop docstrings."""
    touched = [*module.at_line(hunk.start), *module.at_line(hunk.end)]
    if around := module.function_around(hunk):
        touched.append(around)
    first = min([hunk.start, *(found.start for found in touched)])
    last = max([0, *(found.end for found in touched)])
    before = module.lines[first - 1 : hunk.start - 1]
    after = module.lines[hunk.start - 1 + len(hunk.added) : last]
    trees = []
    for side in (hunk.removed, hunk.added):
        lines = [*before, *(line.rstrip(b"\r\n") for line in side), *after]
        if indent_of(next(filter(is_code, lines), b"")):
            lines.insert(0, b"if True:")
        tree = parse_quietly(b"\n".join(lines))
        if tree is None:
            return None
        for node in ast.walk(tree):
            if isinstance(node, (ast.Module, ast.ClassDef, ast.If, *FUNCTIONS)):
                node.body = [part for part in node.body if not _is_docstring(part)]
        trees.append(tree)
    return trees[0], trees[1]


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _same(trees: Iterable[ast.AST]) -> bool:
    return len({ast.dump(tree) for tree in trees}) == 1


def _without_annotations(tree: ast.Module) -> ast.AST:
    """Drop the annotations of functions. Those of a class's fields often steer a library."""
    for function in (node for node in ast.walk(tree) if isinstance(node, FUNCTIONS)):
        function.returns = None
        _AnnotationRemover().generic_visit(function)
    return tree


class _AnnotationRemover(ast.NodeTransformer):
    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return ast.Assign([node.target], node.value) if node.value else None


def _only_lists_imports(hunk: Hunk, footprint: Footprint) -> bool:
    """Tell whether names were only added to the imports or `__all__`, or taken from them.

    If a name is then missing, the error says so.
    """
    if not all(found.is_import or "__all__" in found.names for found in footprint.definitions):
        return False
    lines = _code([*hunk.removed, *hunk.added])
    if not (footprint.definitions or all(b"import " in line for line in lines)):
        return False
    old = {token for line in hunk.removed for token in _tokens(line) if token[0] not in "(),"}
    new = {token for line in hunk.added for token in _tokens(line) if token[0] not in "(),"}
    return old <= new or new <= old


def _weigh_edit(hunk: Hunk) -> float:
    """Rank an edit of one value, operator or name above a rewrite."""
    if len(hunk.added) + len(hunk.removed) > _LONGEST_SMALL_EDIT or not hunk.removed:
        return _USUAL
    old = [token for line in hunk.removed for token in _tokens(line)]
    new = [token for line in hunk.added for token in _tokens(line)]
    if sorted(old) == sorted(new):
        return _SMALL
    lost, gained = _between_common_ends(old, new)
    if len(lost) <= 1 and len(gained) <= 1:
        return _CERTAIN if all(map(_VALUE_OR_OPERATOR.fullmatch, lost + gained)) else _SMALL
    loses_an_item = not gained and not {",", "and", "or"}.isdisjoint(lost)
    return _SMALL if loses_an_item else _USUAL


def _between_common_ends(old: list[str], new: list[str]) -> Iterator[list[str]]:
    shortest = min(len(old), len(new))
    start = end = 0
    while start < shortest and old[start] == new[start]:
        start += 1
    while start + end < shortest and old[-1 - end] == new[-1 - end]:
        end += 1
    return (tokens[start : len(tokens) - end] for tokens in (old, new))


def _weigh_upgrade(upgrade: Upgrade) -> float:
    """Weigh an upgrade by how many releases it spans, and by whether they may break callers."""
    if not upgrade.was:
        return _NEW_PACKAGE
    was, now = (map(int, re.findall(r"\d+", version)) for version in (upgrade.was, upgrade.now))
    may_break = True
    for old, new in zip(was, now, strict=False):
        if old != new:
            return (1.3 if may_break else _USUAL) + min(abs(new - old) - 1, 10) / 30
        may_break = may_break and old == 0
    return _USUAL
