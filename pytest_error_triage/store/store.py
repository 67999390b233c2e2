"""Cards, runs and history. Each method is one transaction."""

from __future__ import annotations

import json
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from pytest_error_triage.model import Card, Invocation, Report, Status
from pytest_error_triage.model.codec import decode, encode
from pytest_error_triage.store import claims
from pytest_error_triage.store.cards import after_failure, cleared_by
from pytest_error_triage.store.database import (
    StoreError,
    add_run,
    loaded,
    stored,
    transaction,
    unpack,
)
from pytest_error_triage.text.phrases import one_line

#: History, and resolved cards, are kept for this many runs.
KEPT_RUNS = 100


class Heading(NamedTuple):
    """A card in one line, which is much quicker to read than the card."""

    id: str
    nodeid: str
    status: Status
    category: str
    cause: str
    where: str


class Entry(NamedTuple):
    """How one test fared in one run."""

    time: float
    #: "passed", or the outcome of its record.
    outcome: str
    attempts: int = 1
    #: Seconds spent on waits and on the attempts that were thrown away.
    lost: float = 0.0
    summary: str = ""


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def headings(self, *, resolved: bool = False) -> list[Heading]:
        """Every open card, and the resolved ones on request, by node id."""
        with transaction(self.folder) as db:
            busy = self._busy(db)
            rows = db.execute(
                "SELECT id, nodeid, status, category, summary, place FROM cards ORDER BY nodeid"
            )
            found = [Heading(key, loaded(nodeid), *rest) for key, nodeid, *rest in rows]
        found = [h._replace(status="retrying") if h.id in busy else h for h in found]
        return [h for h in found if resolved or h.status != "resolved"]

    def cards(self, ids: Iterable[str] | None = None) -> list[Card]:
        """The cards with these ids that exist, or else every open card."""
        with transaction(self.folder) as db:
            if ids is None:
                query = "SELECT id FROM cards WHERE status != 'resolved' ORDER BY nodeid"
                ids = [key for [key] in db.execute(query)]
            busy = self._busy(db)
            found = filter(None, (_card(db, key) for key in ids))
            return [c._replace(status="retrying") if c.id in busy else c for c in found]

    def earlier(self, ids: Iterable[str]) -> dict[str, Card] | None:
        """The open ones among these cards, or None if no run was ever recorded."""
        with transaction(self.folder) as db:
            if not db.execute("SELECT 1 FROM runs LIMIT 1").fetchone():
                return None
            found = filter(None, (_card(db, key) for key in ids))
            return {card.id: card for card in found if card.status != "resolved"}

    def change(self, card_id: str, edit: Callable[[Card], Card]) -> Card | None:
        """Replace a card with `edit(card)`. A card that has been deleted stays deleted."""
        with transaction(self.folder, write=True) as db:
            card = _card(db, card_id)
            if card:
                _save(db, card := edit(card))
            return card

    def delete(self, ids: Collection[str]) -> None:
        with transaction(self.folder, write=True) as db:
            self._refuse_busy(db, ids)
            db.executemany("DELETE FROM cards WHERE id = ?", [(key,) for key in ids])

    @contextmanager
    def retrying(self, ids: Collection[str]) -> Iterator[None]:
        """Show these cards as `retrying` for as long as the block and the process last."""
        with transaction(self.folder, write=True) as db:
            self._refuse_busy(db, ids)
        with claims.hold(self.folder) as token:
            with transaction(self.folder, write=True) as db:
                self._refuse_busy(db, ids)
                db.executemany("UPDATE cards SET claim = ? WHERE id = ?", [(token, k) for k in ids])
                for card in filter(None, (_card(db, key) for key in ids)):
                    if card.status == "skipped":
                        status: Status = "escalated" if card.escalation else "failed"
                        _save(db, card._replace(status=status))
            yield

    def record(
        self,
        report: Report,
        invocation: Invocation,
        *,
        passed: Collection[str] = (),
        orders: Mapping[str, Sequence[str]] | None = None,
        retry: bool = False,
    ) -> None:
        """Record a run: failures update their cards, and the node ids in `passed` resolve theirs.

        `orders` holds the node ids that each worker ran. A `retry` leaves each card's
        recorded order, and the last report, as they were.
        """
        now, orders, root = time.time(), orders or {}, Path(invocation.rootdir)
        causes = {record.nodeid: cause for cause in report.causes for record in cause.records}
        with transaction(self.folder, write=True) as db:
            run = add_run(db, now, invocation.rootdir, orders, None if retry else encode(report))
            for record in report.records:
                old, cause = _card(db, record.id), causes.get(record.nodeid)
                if old and cause is None and not cleared_by(old, orders.values(), root):
                    card = old
                else:
                    card = after_failure(old, record, cause, invocation, now)._replace(run=run)
                if retry and old:
                    ran = card.record._replace(worker=old.record.worker)
                    card = card._replace(record=ran, run=old.run, invocation=old.invocation)
                _save(db, card)
                lost = record.waited + sum(attempt.seconds for attempt in record.attempts[:-1])
                entry = (record.outcome, len(record.attempts), lost, one_line(record.verdict.cause))
                query = "INSERT OR REPLACE INTO history VALUES (?, ?, ?, ?, ?, ?)"
                db.execute(query, (run, stored(record.nodeid), *entry))
            query = "SELECT id, nodeid FROM cards WHERE status != 'resolved'"
            for key, nodeid in db.execute(query).fetchall():
                name = loaded(nodeid)
                old = _card(db, key) if name in passed and name not in causes else None
                if old and cleared_by(old, orders.values(), root):
                    _save(db, old._replace(status="resolved", run=old.run if retry else run))
            _prune(db, run - KEPT_RUNS)

    def last_report(self) -> Report | None:
        with transaction(self.folder) as db:
            row = db.execute("SELECT report FROM runs WHERE report IS NOT NULL").fetchone()
            return decode(Report, unpack(row[0])) if row else None

    def last_rootdir(self) -> Path | None:
        with transaction(self.folder) as db:
            query = "SELECT rootdir FROM runs WHERE length(rootdir) ORDER BY id DESC LIMIT 1"
            row = db.execute(query).fetchone()
        return Path(loaded(row[0])) if row else None

    def order(self, card: Card) -> list[str]:
        """All that the card's worker ran, in order, in the run in which the card failed."""
        with transaction(self.folder) as db:
            row = db.execute("SELECT orders FROM runs WHERE id = ?", (card.run,)).fetchone()
            return list(unpack(row[0]).get(card.record.worker, ())) if row else []

    def history(self) -> dict[str, list[Entry]]:
        """For each test that failed in the kept runs, every such run of it, oldest first."""
        with transaction(self.folder) as db:
            failures: dict[int, dict[str, list[Any]]] = {}
            for run, nodeid, *rest in db.execute("SELECT * FROM history"):
                failures.setdefault(run, {})[loaded(nodeid)] = rest
            found: dict[str, list[Entry]] = {n: [] for run in failures.values() for n in run}
            query = "SELECT id, time, orders FROM runs WHERE id > (SELECT max(id) FROM runs) - ?"
            for run, when, orders in db.execute(query + " ORDER BY id", (KEPT_RUNS,)):
                failed = failures.get(run, {})
                ran = {nodeid for order in unpack(orders).values() for nodeid in order}
                for nodeid in (ran & found.keys()) | failed.keys():
                    found[nodeid].append(Entry(when, *failed.get(nodeid, ["passed"])))
        return found

    def _busy(self, db: sqlite3.Connection) -> set[str]:
        rows = db.execute("SELECT id, claim FROM cards WHERE claim IS NOT NULL").fetchall()
        held = {token for token in {row[1] for row in rows} if claims.is_held(self.folder, token)}
        return {key for key, token in rows if token in held}

    def _refuse_busy(self, db: sqlite3.Connection, ids: Iterable[str]) -> None:
        for key in self._busy(db).intersection(ids):
            raise StoreError(f"card {key} is being retried; wait until that retry has ended")


def _card(db: sqlite3.Connection, card_id: str) -> Card | None:
    row = db.execute("SELECT data FROM cards WHERE id = ?", (card_id,)).fetchone()
    try:
        return _decoded(row[0]) if row else None
    except (ValueError, TypeError, AttributeError) as error:
        raise sqlite3.DatabaseError(f"card {card_id} is unreadable") from error


@lru_cache(maxsize=10_000)
def _decoded(data: str) -> Card:
    """A run reads each of its cards twice: for its plan, and again to update it."""
    return decode(Card, json.loads(data))


def _save(db: sqlite3.Connection, card: Card) -> None:
    failure = card.record.failure
    place = one_line(str(failure.where or failure.verdict.endpoint))
    heading = (card.status, failure.verdict.category.value, one_line(failure.verdict.cause), place)
    row = (card.id, stored(card.nodeid), *heading, card.run, card.id, json.dumps(encode(card)))
    claim = "(SELECT claim FROM cards WHERE id = ?)"
    db.execute(f"INSERT OR REPLACE INTO cards VALUES (?, ?, ?, ?, ?, ?, ?, {claim}, ?)", row)


def _prune(db: sqlite3.Connection, last_dropped: int) -> None:
    db.execute("DELETE FROM history WHERE run <= ?", (last_dropped,))
    db.execute("DELETE FROM cards WHERE status = 'resolved' AND run <= ?", (last_dropped,))
    # An open card keeps its run, for the order of the tests.
    query = (
        "DELETE FROM runs WHERE id <= ? AND report IS NULL AND id NOT IN (SELECT run FROM cards)"
    )
    db.execute(query, (last_dropped,))
