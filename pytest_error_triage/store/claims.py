"""Claims on cards. Each ends with its process, so that no card stays busy after a kill."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Literal, cast

from pytest_error_triage.store.database import StoreError
from pytest_error_triage.system import locks

Activity = Literal["retry", "diagnose", "blame"]


@contextmanager
def hold(folder: Path, activity: Activity) -> Iterator[str]:
    """Give a token that counts as held until the block or the process ends."""
    token = f"{activity}-{os.urandom(8).hex()}"
    path = _path(folder, token)
    with ExitStack() as stack:
        stack.callback(_remove, path)
        try:
            stack.enter_context(closing(locks.take(path)))
        except sqlite3.Error as error:
            raise StoreError(f"cannot write to {folder}: {error}") from error
        yield token


def activities(db: sqlite3.Connection, folder: Path) -> dict[str, Activity]:
    """Say, by card id, what living processes are doing with the cards."""
    rows = db.execute("SELECT id, claim FROM cards WHERE claim IS NOT NULL").fetchall()
    held = {token for token in {token for _, token in rows} if _is_held(_path(folder, token))}
    return {key: cast(Activity, token.partition("-")[0]) for key, token in rows if token in held}


def _is_held(path: Path) -> bool:
    if locks.is_held(path):
        return True
    _remove(path)
    return False


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _path(folder: Path, token: str) -> Path:
    return folder / f"{token}.lock"
