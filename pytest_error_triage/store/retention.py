"""Keep the store's size bounded."""

from __future__ import annotations

import sqlite3

from pytest_error_triage.store import results
from pytest_error_triage.store.packing import unpack

#: Results, and resolved cards, are kept for this many runs.
KEPT_RUNS = 100
#: This many older runs keep their identity, because a test last passed in them.
KEPT_BASELINES = 100
#: Finding the node ids that nothing names reads every result, so only some runs do it.
_SWEEP_EVERY = 25


def prune(db: sqlite3.Connection, added: range) -> None:
    """Drop what has become too old now that the runs with the ids `added` are stored."""
    query = "SELECT DISTINCT batch FROM runs ORDER BY batch DESC LIMIT 1 OFFSET ?"
    newest_dropped = db.execute(query, (KEPT_RUNS,)).fetchone()
    if not newest_dropped:
        return
    dropped = {"batch": newest_dropped[0]}
    old = "SELECT id FROM runs WHERE batch <= :batch"
    db.execute(f"DELETE FROM results WHERE run IN ({old})", dropped)
    closed = "status = 'resolved' OR deleted"
    db.execute(f"DELETE FROM cards WHERE ({closed}) AND time <= :batch", dropped)
    # A card keeps its run, for the order of the tests and the conditions.
    unused = f"{old} AND id NOT IN (SELECT run FROM cards)"
    db.execute(f"DELETE FROM orders WHERE run IN ({unused})", dropped)
    # The runs that failing tests last passed in come first, and then those that serve the most.
    failing = "SELECT number FROM tests JOIN cards USING (nodeid) WHERE status != 'resolved'"
    baselines = f"""SELECT run FROM baselines WHERE run IN ({old}) GROUP BY run
        ORDER BY max(test IN ({failing})) DESC, count(*) DESC, run DESC LIMIT {KEPT_BASELINES}"""
    db.execute(f"DELETE FROM runs WHERE id IN ({unused}) AND id NOT IN ({baselines})", dropped)
    superseded = "time < (SELECT max(time) FROM reports)"
    db.execute(f"DELETE FROM reports WHERE time <= :batch AND {superseded}", dropped)
    named = "SELECT edits FROM runs UNION SELECT packages FROM runs"
    if db.execute(f"DELETE FROM lists WHERE digest NOT IN ({named})").rowcount:
        _drop_contents(db)
    if any(run % _SWEEP_EVERY == 0 for run in added):
        _drop_tests(db)


def _drop_contents(db: sqlite3.Connection) -> None:
    lists = db.execute("SELECT data FROM lists WHERE digest IN (SELECT edits FROM runs)")
    named = {key for [data] in lists for _, key in unpack(data, ())}
    unnamed = [row for row in db.execute("SELECT digest FROM contents") if row[0] not in named]
    db.executemany("DELETE FROM contents WHERE digest = ?", unnamed)


def _drop_tests(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM baselines WHERE run NOT IN (SELECT id FROM runs)")
    query = "SELECT number FROM tests WHERE number NOT IN (SELECT test FROM baselines)"
    if candidates := db.execute(query).fetchall():
        used = results.tests_in_use(db)
        unused = [row for row in candidates if row[0] not in used]
        db.executemany("DELETE FROM tests WHERE number = ?", unused)
