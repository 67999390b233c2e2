"""Open the SQLite file, one transaction at a time, and deal with its faults."""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from pytest_error_triage.store.migrations import GREEN_RUN, upgrade
from pytest_error_triage.store.packing import from_blob
from pytest_error_triage.store.schema import FORMAT

DATABASE = "triage.db"
#: The folder, beside it, of the runs that have not been recorded yet.
JOURNALS = "journals"
BUSY_SECONDS = 30
_SCHEMA_DAMAGE = ("no such table", "no such column")


class StoreError(Exception):
    """The store cannot do what was asked. The message is for the user."""


class SetAside(StoreError):
    """The file was corrupt and has been moved away, so the next use starts afresh."""


@contextmanager
def transaction(
    folder: Path, *, write: bool = False, set_aside: bool = True
) -> Iterator[sqlite3.Connection]:
    """Use the store atomically. Reading a store that does not exist creates nothing.

    A reader whose errors may go unreported must not `set_aside` a corrupt file.
    """
    path = folder / DATABASE
    inode = None
    try:
        inode = path.stat().st_ino if path.exists() else None
        with (_writing if write else _reading)(path) as db:
            yield db
    except (OSError, sqlite3.Error) as error:
        # sqlite3 raises the bare DatabaseError for SQLITE_CORRUPT and SQLITE_NOTADB alone.
        corrupt = type(error) is sqlite3.DatabaseError or str(error).startswith(_SCHEMA_DAMAGE)
        if corrupt and set_aside:
            raise _set_aside(path, inode, error) from error
        raise StoreError(f"cannot use {path}: {error}") from error


@contextmanager
def _writing(path: Path) -> Iterator[sqlite3.Connection]:
    make_folder(path.parent)
    # A power cut can take nothing from a new store, so a first run does not wait for the disk.
    synchronous = "NORMAL" if path.exists() else "OFF"
    # SQLite gives its rollback journal the permissions of this file.
    if not path.exists():
        path.touch(0o600)
    with _connect(path) as db:
        db.execute(f"PRAGMA synchronous = {synchronous}")
        db.execute("PRAGMA secure_delete = ON")  # what is dropped must not linger in free pages
        db.execute("BEGIN IMMEDIATE")
        if (found := _format(db, path)) < FORMAT:
            upgrade(db, found, path.parent)
        yield db
        db.execute("COMMIT")
        if 0 < found < FORMAT:
            _after_upgrade(db, path)
    if found < FORMAT:
        path.with_name(GREEN_RUN).unlink(missing_ok=True)


def _after_upgrade(db: sqlite3.Connection, path: Path) -> None:
    """Make an older store private, and give back the room of the copies that it has lost."""
    with suppress(OSError):  # it is another user's
        path.chmod(0o600)
        if _is_ours(path.parent):
            path.parent.chmod(0o700)
    with suppress(sqlite3.OperationalError):  # another process is reading it
        db.execute("VACUUM")


@contextmanager
def _reading(path: Path, *, may_upgrade: bool = True) -> Iterator[sqlite3.Connection]:
    with _connect(path if path.exists() else ":memory:") as db:
        db.execute("BEGIN")
        found = _format(db, path)
        if found == FORMAT:
            yield db
            return
        # A reader does not compete with the first writer for the lock, and may lack the right
        # to write. It then upgrades a copy.
        if not (found and may_upgrade):
            with _connect(":memory:") as copy:
                if found:
                    db.backup(copy)
                upgrade(copy, found, path.parent)
                yield copy
            return
    with suppress(OSError, sqlite3.OperationalError), _writing(path):
        pass
    with _reading(path, may_upgrade=False) as db:
        yield db


def _connect(path: Path | str) -> closing[sqlite3.Connection]:
    db = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)
    db.text_factory = from_blob  # one damaged byte must not make a whole table unreadable
    return closing(db)


def _format(db: sqlite3.Connection, path: Path) -> int:
    found: int = db.execute("PRAGMA user_version").fetchone()[0]
    if found > FORMAT:
        raise StoreError(
            f"{path} has format {found}, and this release reads formats up to {FORMAT};"
            " upgrade pytest-error-triage"
        )
    try:
        db.execute("SELECT 1 FROM sqlite_master LIMIT 0")
    except UnicodeDecodeError as error:  # in SQLite's own message, which quotes the damage
        raise sqlite3.DatabaseError("malformed database schema") from error
    return found


def make_folder(folder: Path) -> None:
    """Create the store's folder, private to its user and hidden from git."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    ignore = folder / ".gitignore"
    if not ignore.exists() and _is_ours(folder):
        ignore.write_text("*\n")


def _is_ours(folder: Path) -> bool:
    """A folder that also holds other things is the user's, and is left as it is."""
    ours = (DATABASE, JOURNALS, GREEN_RUN, ".gitignore")
    return folder.name == ".triage" or all(p.name.startswith(ours) for p in folder.iterdir())


def _set_aside(path: Path, inode: int | None, error: Exception) -> StoreError:
    aside = path.with_name(f"{DATABASE}.corrupt-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}")
    try:
        # Another process may have replaced it with a sound file in the meantime.
        if path.stat().st_ino == inode:
            path.rename(aside)
    except OSError as refusal:
        return StoreError(f"{path} is corrupt ({error}) and cannot be moved: {refusal}")
    return SetAside(f"{path} was corrupt ({error}); it is kept as {aside.name}")
