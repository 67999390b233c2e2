"""The tables of the current format. docs/store.md describes them."""

import sqlite3

FORMAT = 2

_TABLES = (
    # `time` is that of the last run that changed the card. `data` is the whole card, as JSON.
    """cards (
        id TEXT PRIMARY KEY, nodeid BLOB NOT NULL UNIQUE, status TEXT NOT NULL,
        category TEXT NOT NULL, summary TEXT NOT NULL, place TEXT NOT NULL, cause TEXT NOT NULL,
        run INTEGER NOT NULL, time REAL NOT NULL, deleted INTEGER NOT NULL DEFAULT 0,
        claim TEXT, data TEXT NOT NULL)""",
    # Runs with one `batch` count as one when history is pruned. `edits` and `packages` are keys
    # of `lists`, and `identity` holds the rest of the RunIdentity.
    """runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT, uid BLOB NOT NULL UNIQUE, time REAL NOT NULL,
        origin TEXT NOT NULL, batch REAL NOT NULL, revision BLOB NOT NULL, code BLOB NOT NULL,
        environment TEXT NOT NULL, edits TEXT NOT NULL, packages TEXT NOT NULL,
        rootdir BLOB NOT NULL, identity BLOB NOT NULL)""",
    # `baseline` is the last pass in a run that knew its code or its packages.
    """tests (
        number INTEGER PRIMARY KEY, nodeid BLOB NOT NULL UNIQUE,
        last_pass INTEGER, baseline INTEGER)""",
    # `outcomes` has one byte for each test number, from `first` on.
    """results (
        run INTEGER PRIMARY KEY, first INTEGER NOT NULL, outcomes BLOB NOT NULL,
        failures BLOB NOT NULL)""",
    "orders (run INTEGER PRIMARY KEY, data BLOB NOT NULL)",
    "lists (digest TEXT PRIMARY KEY, data BLOB NOT NULL)",
    "contents (digest TEXT PRIMARY KEY, data BLOB NOT NULL)",
    "report (id INTEGER PRIMARY KEY, time REAL NOT NULL, data BLOB NOT NULL)",
)


def create(db: sqlite3.Connection) -> None:
    for table in _TABLES:
        db.execute(f"CREATE TABLE {table}")
    db.execute(f"PRAGMA user_version = {FORMAT}")
