"""Tell what has moved since each test's last run here: fixed, still failing, broken or silenced."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from pytest_error_triage.changes.versions import ChangedFiles
from pytest_error_triage.model import Card, ErrorType, Failure, RunIdentity, RunResults
from pytest_error_triage.model.environments import environment_of
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.model.nodeids import file_of, function_of, without_parameters
from pytest_error_triage.model.report import Moves
from pytest_error_triage.recording.resolving import was_exercised
from pytest_error_triage.store.store import Store
from pytest_error_triage.system import git
from pytest_error_triage.system.syntax import FUNCTIONS, parse_quietly


def with_moves(run: RunResults, store: Store) -> RunResults:
    """Compare a run of this machine, which is not stored yet, with its environment's open cards."""
    if run.identity is None:
        return run
    before = store.failing_tests(str(environment_of(run.identity)))
    if before is None:
        return run
    red = sorted(r.nodeid for r in run.records if r.outcome in ("failed", "escalated"))
    quarantined = {r.nodeid for r in run.records if r.outcome == "quarantined"}
    not_green = quarantined.union(red)
    gone = [key for nodeid, key in before.items() if nodeid not in not_green]
    fixed, silenced, remarks = [], [], []
    if gone:
        judge = _Judge(run, run.identity, store)
        for card in judge.cards(gone):
            is_silenced, remark = judge.of(card)
            remarks += [f"{card.nodeid}: {remark}"] if remark else []
            if is_silenced:
                silenced.append(card.nodeid)
            elif judge.is_fixed(card):
                fixed.append(card.nodeid)
    failing = [nodeid for nodeid in red if nodeid in before]
    broken = [nodeid for nodeid in red if nodeid not in before]
    return run._replace(moves=Moves(*map(tuple, (fixed, failing, broken, silenced, remarks))))


class _Judge:
    """Finds out why a test that was failing is not failing in this run."""

    def __init__(self, run: RunResults, now: RunIdentity, store: Store) -> None:
        self._run, self._now, self._store = run, now, store
        self._root = Path(run.invocation.rootdir)
        self._ran = run.ran
        self._functions_run = {function_of(nodeid) for nodeid in self._ran}
        self._identity = cache(store.identity)
        self._versions = cache(self._read_versions)
        self._changes = cache(self._changed_files)
        self._of_function = cache(self._compare_function)

    def cards(self, ids: list[str]) -> Iterator[Card]:
        here = str(environment_of(self._now))
        for everywhere in self._store.in_each_environment(ids):
            yield from (card for card in everywhere if card.record.environment == here)

    def is_fixed(self, card: Card) -> bool:
        """A bug that passes with nothing changed was not fixed, and neither was CI's failure."""
        if card.nodeid not in self._run.passed or not was_exercised(card, self._run):
            return False
        then, now = self._identity(card.run), self._now
        same = then and then.code and (then.code, then.packages) == (now.code, now.packages)
        if same and card.record.verdict.category is ErrorType.VALIDATION:
            return False
        return not self._store.is_imported(card.run)

    def of(self, card: Card) -> tuple[bool, str]:
        """Tell whether a test was silenced, and say what was done to it, if anything."""
        nodeid, run = card.nodeid, self._run
        if card.silenced or card.record.kind != "test":
            return False, ""
        if nodeid in run.skipped or file_of(nodeid) in run.skipped:
            return True, "it is skipped or xfailed now"
        refusal, doubt = self._of_function(
            card.run, without_parameters(nodeid), card.record.failure
        )
        if nodeid in self._ran:
            return bool(refusal), refusal or doubt
        # A test that did not run was not selected, unless it is no longer there to select.
        deleted = self._is_deleted(card)
        lost_case = "[" in nodeid and refusal and function_of(nodeid) in self._functions_run
        return (
            (True, "it was deleted") if deleted else (bool(lost_case), refusal if lost_case else "")
        )

    def _is_deleted(self, card: Card) -> bool:
        path, name = file_of(card.nodeid), function_of(card.nodeid)
        if not name.isidentifier() or name in self._functions_run:  # it has moved
            return False
        then = self._identity(card.run)
        if then is None or (then.commit and not self._follows(then)):
            return False
        old, new = self._versions(card.run, path)
        if not then.commit:  # nothing but its name is known of how the test was
            with suppress(OSError):
                return name.encode() not in (self._root / path).read_bytes()
            return not (self._root / path).exists()
        was, now = _bodies(old), _bodies(new)
        renamed = name in was and was[name] in (now[other] for other in now.keys() - was.keys())
        return name in was and name not in now and not renamed

    def _compare_function(self, run: int, function: str, failure: Failure) -> tuple[str, str]:
        """Put the edits of one test, and of its file's helpers, through the checks of `fix`."""
        path, name = file_of(function), function_of(function)
        old, new = (_without_other_tests(source, name) for source in self._versions(run, path))
        if not (old and new) or old == new:
            return "", ""
        # Imported here, since few runs have an edited test that was failing.
        from pytest_error_triage.fixers.cheat_checks import review
        from pytest_error_triage.system.edits import Change

        refusal, doubt, is_precaution = review({path: Change(old, new)}, failure)
        if is_precaution:
            return "", _said_of_the_edit(refusal)
        return _said_of_the_edit(refusal), _said_of_the_edit(doubt)

    def _read_versions(self, run: int, path: str) -> tuple[bytes | None, bytes | None]:
        """Give a file as it was when a run failed, and as it is. Give nothing if it is the same."""
        with suppress(Refusal):
            changes = self._changes(run)
            if changes and path in changes.paths:
                return changes.read([path]).files.get(path, (None, None))
        return None, None

    def _changed_files(self, run: int) -> ChangedFiles | None:
        then = self._identity(run)
        if then is None or not self._follows(then):
            return None
        return ChangedFiles(self._root, then, self._now, self._store.content)

    def _follows(self, then: RunIdentity) -> bool:
        """Another branch has other tests, and nobody has done anything to them."""
        now = self._now
        if then.commit == now.commit or (then.branch and then.branch == now.branch):
            return True
        ancestry = ("merge-base", "--is-ancestor", "--end-of-options", then.commit, "HEAD")
        return bool(then.commit) and git.ask(self._root, *ancestry) is not None


def _said_of_the_edit(objection: str) -> str:
    return f"it was edited, and {objection}" if objection else ""


def _bodies(source: bytes | None) -> dict[str, str]:
    tree = parse_quietly(source or b"")
    functions = (node for node in ast.walk(tree) if isinstance(node, FUNCTIONS)) if tree else ()
    return {node.name: "".join(map(ast.dump, node.body)) for node in functions}


def _without_other_tests(source: bytes | None, name: str) -> bytes:
    """Leave out the file's other tests, whose edits say nothing about this one."""
    tree = parse_quietly(source) if source else None
    if tree is None:
        return b""
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef):
            kept = [each for each in node.body if not _is_other_test(each, name)]
            node.body = kept or [ast.Pass()]
    return ast.unparse(tree).encode("utf-8", "backslashreplace")


def _is_other_test(node: ast.stmt, name: str) -> bool:
    return isinstance(node, FUNCTIONS) and node.name.startswith("test") and node.name != name
