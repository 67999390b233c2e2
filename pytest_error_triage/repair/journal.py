"""Write a repair into the project, and take the last one back."""

import base64
import json
from collections.abc import Mapping
from pathlib import Path

from pytest_error_triage.config.settings import Paths
from pytest_error_triage.fixers import paths
from pytest_error_triage.model.cards import Status
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.system.edits import Change, Changes, content
from pytest_error_triage.system.files import replace_file

_JOURNAL = "last-repair.json"


def apply(
    root: Path, state: Path, changes: Changes, allowed: Paths, cards: Mapping[str, Status]
) -> None:
    """Write every file or none. `cards` holds the status that an undo gives back to each."""
    _check(root, changes, allowed, "the summary")
    journal = state / _JOURNAL
    earlier = content(journal)
    files = {
        path: [None if data is None else base64.b64encode(data).decode() for data in change]
        for path, change in changes.items()
    }
    # It holds source, which may be more private than the folder. It is written first, so
    # that an undo can also mend what a kill interrupted.
    journal.touch(0o600)
    replace_file(journal, json.dumps({"files": files, "cards": cards}).encode(), durable=True)
    try:
        _write(root, changes, allowed)
    except BaseException:
        _put(journal, earlier)
        raise


def undo(root: Path, state: Path, allowed: Paths) -> tuple[Changes, dict[str, Status]]:
    journal = state / _JOURNAL
    try:
        entry = json.loads(content(journal) or b"null")
        if entry is None:
            raise Refusal("there is no repair to undo")
        changes = {
            path: Change(*(None if text is None else base64.b64decode(text) for text in both[::-1]))
            for path, both in entry["files"].items()
        }
        cards = dict(entry["cards"])
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Refusal(f"{journal} is damaged, so the last repair cannot be undone") from None
    changes = {path: c for path, c in changes.items() if content(root / path) != c.after}
    _check(root, changes, allowed, "the repair")
    _write(root, changes, allowed)
    journal.unlink()
    return changes, cards


def _check(root: Path, changes: Changes, allowed: Paths, since: str) -> None:
    for path, change in changes.items():
        if reason := paths.refusal(root, path, allowed):
            raise Refusal(reason)
        if content(root / path) != change.before:
            raise Refusal(f"{path} has changed since {since}")


def _write(root: Path, changes: Changes, allowed: Paths) -> None:
    begun = []
    try:
        for path, change in changes.items():
            _check(root, {path: change}, allowed, "the last check")
            begun.append(path)
            _put(root / path, change.after)
    except BaseException:
        for path in begun:
            if content(root / path) != changes[path].before:
                _put(root / path, changes[path].before)
        raise


def _put(file: Path, data: bytes | None) -> None:
    if data is None:
        file.unlink(missing_ok=True)
    else:
        replace_file(file, data, durable=True)
