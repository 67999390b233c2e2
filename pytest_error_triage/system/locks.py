"""Locks that end with their process, so that nothing stays busy after a kill.

Each is an exclusive transaction on an empty SQLite file. That works on every platform, and a
child that was forked does not inherit it.
"""

from __future__ import annotations

import sqlite3
from pathlib import Path


def take(path: Path) -> sqlite3.Connection:
    """Hold a lock until the result is closed. Raise sqlite3.Error if another process holds it."""
    lock = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error:
        lock.close()
        raise
    return lock


def is_held(path: Path) -> bool:
    try:
        # With mode=ro, a lock that has just been removed is not created again.
        lock = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", timeout=0, uri=True)
    except sqlite3.OperationalError:
        return False
    try:
        lock.execute("PRAGMA user_version")
    except sqlite3.OperationalError:
        return True
    finally:
        lock.close()
    return False
