"""The tables of the current format."""

import sqlite3

FORMAT = 3

TABLES = {
    "cards": """
        id TEXT NOT NULL,
        -- A card has a row for each environment in which its test has failed.
        environment TEXT NOT NULL,
        nodeid BLOB NOT NULL,
        -- What `list` shows, so that it need not decode `data`.
        status TEXT NOT NULL, category TEXT NOT NULL, summary TEXT NOT NULL, place TEXT NOT NULL,
        cause TEXT NOT NULL,
        -- The run in which it last failed, and the time of the last run that changed the row.
        run INTEGER NOT NULL, time REAL NOT NULL,
        deleted INTEGER NOT NULL DEFAULT 0,
        -- Names the lock of the command that is at work on it.
        claim TEXT,
        -- The whole card, as JSON.
        data TEXT NOT NULL,
        PRIMARY KEY (id, environment)""",
    "runs": """
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        uid BLOB NOT NULL UNIQUE,
        time REAL NOT NULL,
        -- "run", "retry" or "import".
        origin TEXT NOT NULL,
        -- The shards of a CI run share it, and count as one run when history is pruned.
        batch REAL NOT NULL,
        -- The commit, and a digest of it with the uncommitted files.
        revision BLOB NOT NULL, code BLOB NOT NULL,
        -- A digest of all else that may rightly change a result: packages, options, environment.
        variant TEXT NOT NULL,
        -- Keys of `lists`.
        edits TEXT NOT NULL, packages TEXT NOT NULL,
        rootdir BLOB NOT NULL,
        -- The rest of the RunIdentity.
        identity BLOB NOT NULL,
        environment TEXT NOT NULL DEFAULT '',
        -- The jobs of one CI run share it.
        pipeline TEXT NOT NULL DEFAULT ''""",
    "tests": "number INTEGER PRIMARY KEY, nodeid BLOB NOT NULL UNIQUE",
    "baselines": """
        environment TEXT NOT NULL,
        test INTEGER NOT NULL,
        -- The last run in which it passed there, of those that knew their code or packages.
        run INTEGER NOT NULL,
        PRIMARY KEY (environment, test)""",
    "results": """
        run INTEGER PRIMARY KEY,
        -- `outcomes` has one byte for each test number, from `first` on.
        first INTEGER NOT NULL, outcomes BLOB NOT NULL,
        -- For each test that failed: its attempts, the time lost, a line and the error's signature.
        failures BLOB NOT NULL""",
    # The test numbers that each worker ran, if something failed.
    "orders": "run INTEGER PRIMARY KEY, data BLOB NOT NULL",
    # A list of packages or of edited files, and an edited file. Runs share them.
    "lists": "digest TEXT PRIMARY KEY, data BLOB NOT NULL",
    "contents": "digest TEXT PRIMARY KEY, data BLOB NOT NULL",
    # The last report of each environment.
    "reports": "environment TEXT PRIMARY KEY, time REAL NOT NULL, data BLOB NOT NULL",
}


def create(db: sqlite3.Connection, *tables: str) -> None:
    """Create these tables, or else all of them."""
    for name in tables or TABLES:
        # Its key is all that is ever looked up, so a second tree would only double its size.
        options = " WITHOUT ROWID" if name == "baselines" else ""
        db.execute(f"CREATE TABLE {name} ({TABLES[name]}){options}")
    db.execute(f"PRAGMA user_version = {FORMAT}")
