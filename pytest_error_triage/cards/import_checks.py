"""Keep from an imported run only what is safe to act on.

Whoever can change a branch can write its artifact. Nothing in one may become a command, an
arbitrary pytest option, or a path outside the project.
"""

from __future__ import annotations

import os
import re
from functools import cache
from pathlib import Path

from pytest_error_triage.model import Failure, Invocation, Record, RunIdentity, RunResults, Suspect
from pytest_error_triage.model.nodeids import file_of
from pytest_error_triage.plan.replay import from_elsewhere

_COMMIT = r"[0-9a-f]{7,64}"
#: A branch, a version or a package's name. None of them can pass for an option.
_NAME = r"\w[\w./+!~^@-]{0,200}"
# pytest reads options from a file that is named after an @.
_NOT_A_PATH = r"^[-@~/\\]|^\w:|(^|[/\\])\.\.([/\\]|$)|[\x00-\x1f]"


class RunChecker:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._inside = cache(self._is_inside)

    def checked(self, run: RunResults) -> RunResults:
        plans = (
            plan._replace(cause=plan.cause._replace(suspects=self._suspects(plan.cause.suspects)))
            for plan in run.plans
        )
        return run._replace(
            identity=run.identity and self._identity(run.identity),
            invocation=self._invocation(run.invocation),
            base=_if_like(_NAME, run.base),
            baseline=_if_like(_COMMIT, run.baseline),
            from_file=True,
            records=list(map(self._record, run.records)),
            orders={
                worker: tuple(filter(self._can_run, order)) for worker, order in run.orders.items()
            },
            plans=list(plans),
        )

    def _is_inside(self, path: str) -> bool:
        """Say whether a relative path stays in the project, also when links are followed."""
        if not path or len(path) > 1000 or re.search(_NOT_A_PATH, path):
            return False
        try:
            return Path(os.path.realpath(self._root / path)).is_relative_to(self._root)
        except (OSError, ValueError):
            return False

    def _can_run(self, nodeid: str) -> bool:
        return self._inside(file_of(nodeid))

    def _record(self, record: Record) -> Record:
        """Make a command, or a test from outside the project, a failure that is only shown."""
        runs_here = record.is_pytest and self._can_run(record.nodeid)
        keeps_kind = runs_here or record.kind == "run"
        attempts = (
            attempt._replace(failures=tuple(map(self._failure, attempt.failures)))
            for attempt in record.attempts
        )
        return record._replace(
            attempts=tuple(attempts),
            kind=record.kind if keeps_kind else "foreign",
            needs=tuple(filter(self._can_run, record.needs)),
        )

    def _failure(self, failure: Failure) -> Failure:
        hidden = (
            error if error.where and self._inside(error.where.path) else error._replace(where=None)
            for error in failure.hidden
        )
        frames = (frame for frame in failure.frames if self._inside(frame.path))
        return failure._replace(frames=tuple(frames), hidden=tuple(hidden))

    def _suspects(self, suspects: tuple[Suspect, ...]) -> tuple[Suspect, ...]:
        """Keep those that can be looked at here. Only `blame` on this machine proves one."""

        def is_plain(suspect: Suspect) -> bool:
            words = filter(None, (suspect.name, suspect.was, suspect.now))
            placed = self._inside(suspect.path) if suspect.kind == "code" else not suspect.path
            return placed and all(_if_like(_NAME, word) for word in words)

        return tuple(
            suspect._replace(proven=False) for suspect in suspects[:3] if is_plain(suspect)
        )

    def _identity(self, identity: RunIdentity) -> RunIdentity:
        """Leave the conditions to `retry`, which restores only those that it knows."""
        return identity._replace(
            time=max(identity.time, 0.0),
            commit=_if_like(_COMMIT, identity.commit),
            base_commit=_if_like(_COMMIT, identity.base_commit),
            branch=_if_like(_NAME, identity.branch),
            edits=tuple(edit for edit in identity.edits if self._inside(edit.path)),
            packages=tuple(p for p in identity.packages if all(_if_like(_NAME, w) for w in p)),
        )

    def _invocation(self, invocation: Invocation) -> Invocation:
        cwd = invocation.cwd if self._inside(invocation.cwd) else "."
        return from_elsewhere(invocation)._replace(cwd=cwd, rootdir=str(self._root))


def _if_like(pattern: str, text: str) -> str:
    return text if re.fullmatch(pattern, text) else ""
