"""Weigh a change by its text alone, before any test is looked at."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

from pytest_error_triage.changes.comparison import Comparison
from pytest_error_triage.changes.footprints import Footprint, Mark
from pytest_error_triage.changes.hunks import Hunk, is_code, undone
from pytest_error_triage.changes.packages import Upgrade
from pytest_error_triage.model.nodeids import function_of
from pytest_error_triage.system import budget
from pytest_error_triage.system.syntax import parse_quietly

#: The weights of changes that seldom break a test.
_MOVED, _NEW_IMPORT, _NEW_TEST, _NEW_PACKAGE = 0.3, 0.3, 0.2, 0.5
#: The weights of those that are seldom a mere rewording: one token, a swap or a deletion; a few
#: operators and values; a new module, which holds more than the line that calls it.
_SMALLEST, _SMALL, _NEW_MODULE = 1.5, 1.3, 1.3
_TOKEN = r""""[^"\n]*"|'[^'\n]*'|\d[\w.]*|\w+|[-+*/%<>=!&|^~]+|\S"""
_PLAIN = r"""["'\d].*|[-+*/%<>=!&|^~]+|True|False|None|not|and|or|is|in"""


class Priors:
    def __init__(self, comparison: Comparison, failing: Sequence[str]) -> None:
        self._files, self._failing = comparison.files, failing
        self._removed = {line for hunk in comparison.hunks for line in _code(hunk.removed)}
        self._added = {line for hunk in comparison.hunks for line in _code(hunk.added)}
        self._of_hunk = cache(self._weigh_hunk)
        self._alters = cache(self._alters_code)

    def weight(self, footprint: Footprint, mark: Mark | None = None) -> float:
        """Weigh a change, or one of its marks. The usual weight is 1."""
        change = footprint.change
        if isinstance(change, Upgrade):
            return _weigh_upgrade(change) if change.was else _NEW_PACKAGE
        if not change.removed and {found.is_import for found in footprint.definitions} == {True}:
            return _NEW_IMPORT
        line = change.added[mark.line - change.start :][:1] if mark and mark.line else ()
        was_there = bool(line) and line[0].strip() in self._removed
        return self._of_hunk(change) * (0.8 if was_there else 1)

    def matters(self, footprint: Footprint) -> bool:
        """Tell whether a change is more than a comment or a new layout. This is slow."""
        return isinstance(footprint.change, Upgrade) or self._alters(footprint.change)

    def _weigh_hunk(self, hunk: Hunk) -> float:
        if adds_test(hunk, self._failing):
            return _NEW_TEST
        added, removed = _code(hunk.added), _code(hunk.removed)
        # A single line that moves, or a block that is indented anew, often is the bug.
        if len(added) > 1 and not removed and self._removed.issuperset(added):
            return _MOVED
        if len(removed) > 1 and not added and 4 * len(set(removed) - self._added) <= len(removed):
            return _MOVED
        if not added:
            return _SMALLEST
        return _NEW_MODULE if hunk.whole else _weigh_edit(hunk)

    def _alters_code(self, hunk: Hunk) -> bool:
        if not hunk.path.endswith(".py") or hunk.whole or hunk.renamed_from:
            return True
        budget.check()
        versions = self._files[hunk.path], undone([hunk], self._files)[hunk.path]
        now, before = (parse_quietly(source or b"") for source in versions)
        return not (now and before) or ast.dump(now) != ast.dump(before)


def adds_test(change: Hunk | Upgrade, nodeids: Iterable[str]) -> bool:
    """Tell whether a change brought one of these tests into being."""
    if isinstance(change, Upgrade):
        return False
    names = {function_of(n) for n in nodeids if n.startswith(change.path)}
    old, new = (set(re.findall(r"def (\w+)", t)) for t in (change.removed_text, change.added_text))
    return bool(names) and (change.whole or bool(change.renamed_from) or bool(names & (new - old)))


def _code(lines: Iterable[bytes]) -> list[bytes]:
    return [line.strip() for line in lines if is_code(line)]


def _weigh_upgrade(upgrade: Upgrade) -> float:
    """Weigh an upgrade by how many releases it spans, and by whether they may break callers."""
    was, now = (map(int, re.findall(r"\d+", version)) for version in (upgrade.was, upgrade.now))
    may_break = True
    for old, new in zip(was, now, strict=False):
        if old != new:
            return (_SMALL if may_break else 1) + min(abs(new - old) - 1, 10) / 30
        may_break = may_break and old == 0
    return 1


def _weigh_edit(hunk: Hunk) -> float:
    """Weigh an edit by its size: in a very small one, nothing makes up for what was changed."""
    if len(hunk.added) + len(hunk.removed) > 10:
        return 1
    old, new = (re.findall(_TOKEN, text) for text in (hunk.removed_text, hunk.added_text))
    lost, gained = Counter(old) - Counter(new), Counter(new) - Counter(old)
    if lost.total() == gained.total() <= 1:
        return _SMALLEST
    plain = all(re.fullmatch(_PLAIN, token) for token in lost + gained)
    return _SMALL if plain else 1
