"""Bring a store of an earlier format up to the current one, inside the caller's transaction."""

from __future__ import annotations

import json
import re
import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytest_error_triage.model import EditedFile, Invocation, RunIdentity
from pytest_error_triage.model.environments import environment_of
from pytest_error_triage.store import results, runs, schema
from pytest_error_triage.store.packing import from_blob, pack, unpack
from pytest_error_triage.store.results import PASSED, Result
from pytest_error_triage.store.retention import KEPT_RUNS
from pytest_error_triage.system import git

#: Format 1 kept a green run in this file for as long as there was no database.
GREEN_RUN = "green-run.json"


def upgrade(db: sqlite3.Connection, found: int, folder: Path) -> None:
    """Upgrade from the format `found`, which is 0 for an empty database."""
    if found == 2:
        _from_format_2(db, folder)
    elif found == 1:
        _from_format_1(db)
    else:
        schema.create(db)
        _from_green_run(db, folder)


def _from_format_2(db: sqlite3.Connection, folder: Path) -> None:
    """File every card, baseline and report under the environment of its run."""
    for table in ("cards", "runs", "tests"):
        db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    schema.create(db, "cards", "runs", "tests", "baselines", "reports")
    db.execute("INSERT INTO runs SELECT *, '', '' FROM old_runs")
    identities = runs.identities(db, [key for [key] in db.execute("SELECT id FROM runs")])
    for key, identity in identities.items():
        where = (str(environment_of(identity)), identity.ci_job, key)
        db.execute("UPDATE runs SET environment = ?, pipeline = ? WHERE id = ?", where)
    db.execute("INSERT INTO tests SELECT number, nodeid FROM old_tests")
    db.execute(
        """INSERT INTO baselines SELECT environment, number, baseline
        FROM old_tests JOIN runs ON id = baseline"""
    )
    db.execute(
        """INSERT INTO cards SELECT card.id, coalesce(environment, ''), nodeid, status, category,
        summary, place, cause, run, card.time, deleted, NULL, data
        FROM old_cards AS card LEFT JOIN runs ON runs.id = run"""
    )
    db.execute(
        """INSERT INTO reports SELECT coalesce(environment, ''), report.time, data
        FROM report LEFT JOIN runs USING (time) LIMIT 1"""
    )
    for table in ("old_cards", "old_runs", "old_tests", "report"):
        db.execute(f"DROP TABLE {table}")
    _drop_needless_copies(db, identities, folder)


def _drop_needless_copies(
    db: sqlite3.Connection, identities: Mapping[int, RunIdentity], folder: Path
) -> None:
    """Format 2 copied every uncommitted file, whatever it held. Keep what a baseline needs."""
    from pytest_error_triage.changes.identity import copies_to_keep  # few commands need git

    stored = {key for [key] in db.execute("SELECT digest FROM contents")}
    copies: dict[tuple[str, str], set[EditedFile]] = {}
    for key, rootdir in db.execute("SELECT id, rootdir FROM runs"):
        if identity := identities.get(key):
            edits = (edit for edit in identity.edits if edit.digest in stored)
            copies.setdefault((from_blob(rootdir), identity.commit), set()).update(edits)
    for (rootdir, commit), files in copies.items():
        # The project may have been moved, with its store or without.
        root = next(filter(git.top_of, filter(Path.is_dir, (Path(rootdir), folder.parent))), None)
        paths = {file.path for file in files}
        if root and paths:
            paths = copies_to_keep(root, commit, paths)
        else:
            paths = {path for path in paths if path.endswith(".py") and not path.startswith("../")}
        stored -= {file.digest for file in files if file.path in paths}
    db.executemany("DELETE FROM contents WHERE digest = ?", [(key,) for key in stored])


def _from_green_run(db: sqlite3.Connection, folder: Path) -> None:
    try:
        green = json.loads((folder / GREEN_RUN).read_bytes())
        time, rootdir, tests = float(green["time"]), str(green["rootdir"]), int(green["tests"])
        ran = {str(nodeid): PASSED for order in green["orders"].values() for nodeid in order}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return
    results.add(db, _add_run(db, time, rootdir), ran, baseline=False)
    db.execute("INSERT INTO reports VALUES ('', ?, ?)", (time, pack({"tests": tests})))


def _from_format_1(db: sqlite3.Connection) -> None:
    """Copy every card and run.

    Format 1 took each test that ran and did not fail for a pass. Its runs get a bare identity, so
    those passes are shown, but are neither a baseline nor evidence of flakiness.
    """
    old_tables = ("cards", "runs", "history")
    for table in old_tables:
        db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    schema.create(db)
    [[newest]] = db.execute("SELECT max(id) FROM old_runs")
    renumbered = {}
    for key, time, rootdir, packed, report in db.execute("SELECT * FROM old_runs ORDER BY id"):
        run = renumbered[key] = _add_run(db, time, from_blob(rootdir))
        orders = unpack(packed, {})
        if db.execute("SELECT 1 FROM old_cards WHERE run = ?", (key,)).fetchone():
            results.add_orders(db, run.id, orders)
        if key > newest - KEPT_RUNS:  # an older run has lost its failures
            ran = {nodeid: PASSED for order in orders.values() for nodeid in order}
            query = "SELECT nodeid, outcome, attempts, lost, summary FROM old_history WHERE run = ?"
            for nodeid, outcome, *rest in db.execute(query, (key,)):
                ran[from_blob(nodeid)] = Result(outcome, False, False, *rest)
            results.add(db, run, ran, baseline=False)
        if fields := unpack(report, None) if report else None:
            for cause in fields.get("causes", ()):
                _complete_escalation(cause)
            db.execute("INSERT OR REPLACE INTO reports VALUES ('', ?, ?)", (time, pack(fields)))
    query = """SELECT id, nodeid, status, category, summary, place, run, CAST(data AS BLOB)
        FROM old_cards"""
    for *heading, key, data in db.execute(query):
        number, time = renumbered[key][:2] if key in renumbered else (0, 0.0)
        cause_id = ""
        with suppress(ValueError, TypeError, AttributeError, LookupError):  # it stays damaged
            card = json.loads(data)
            _complete_escalation(card)
            cause_id, data = str(card["cause"]), json.dumps({**card, "run": number})
        row = (*heading, cause_id, number, time, data)
        db.execute("INSERT INTO cards VALUES (?, '', ?, ?, ?, ?, ?, ?, ?, ?, 0, NULL, ?)", row)
    for table in old_tables:
        db.execute(f"DROP TABLE old_{table}")


def _add_run(db: sqlite3.Connection, time: float, rootdir: str) -> runs.RunRow:
    return runs.add(db, runs.bare_identity(time), "run", Invocation(rootdir=rootdir))


def _complete_escalation(holder: dict[str, Any]) -> None:
    """Fill in two fields that format 1 kept only within its sentences."""
    if escalation := holder.get("escalation"):
        escalation["attempts"] = sum(line.startswith("attempt ") for line in escalation["tried"])
        for action in escalation["actions"][-1:]:
            if asked := re.fullmatch(r"Then run `(.*)`\.", action, re.DOTALL):
                escalation["command"] = asked[1]
