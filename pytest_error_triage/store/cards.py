"""Read and write the rows of the cards."""

from __future__ import annotations

import json
import sqlite3
from typing import NamedTuple

from pytest_error_triage.model import (
    Attempt,
    Card,
    ErrorType,
    Failure,
    Record,
    Status,
    Step,
    Verdict,
)
from pytest_error_triage.model.codec import decode, encode
from pytest_error_triage.store.packing import from_blob, to_blob
from pytest_error_triage.text.phrases import one_line

#: The rule of a card whose stored details could not be read.
DAMAGED = "damaged-card"


class Heading(NamedTuple):
    """A card in one line, which is much quicker to read than the card."""

    id: str
    nodeid: str
    status: Status
    category: str
    cause: str
    where: str
    #: Cards that fail for one reason share it.
    cause_id: str = ""


class CardRow(NamedTuple):
    card: Card
    #: That of the last run that changed it.
    time: float
    deleted: bool = False


def headings(db: sqlite3.Connection, *, deleted: bool = False) -> list[Heading]:
    query = """SELECT id, nodeid, status, category, summary, place, cause FROM cards
        WHERE deleted = ? ORDER BY nodeid"""
    rows = db.execute(query, (deleted,))
    return [Heading(key, from_blob(nodeid), *rest) for key, nodeid, *rest in rows]


def read_row(db: sqlite3.Connection, card_id: str) -> CardRow | None:
    query = """SELECT CAST(data AS BLOB), time, deleted, nodeid, status, category, summary, run
        FROM cards WHERE id = ?"""
    found = db.execute(query, (card_id,)).fetchone()
    if not found:
        return None
    data, time, deleted, nodeid, status, category, summary, run = found
    try:
        card = decode(Card, json.loads(data))
        _ = card.record.failure  # every reader counts on it
    except (ValueError, TypeError, AttributeError):
        # The heading is enough to list, retry or delete it, and its test's next run replaces it.
        step = "Retry the card, since its stored details are damaged."
        verdict = Verdict(ErrorType(category), DAMAGED, "", summary, step)
        record = Record(from_blob(nodeid), (Attempt((Failure("call", verdict),)),))
        card = Card(record, status, "", "", step=Step(step), run=run, first_seen=time)
    return CardRow(card, time, bool(deleted))


def read(db: sqlite3.Connection, card_id: str) -> Card | None:
    row = read_row(db, card_id)
    return row.card if row and not row.deleted else None


def write(db: sqlite3.Connection, row: CardRow) -> None:
    card, failure = row.card, row.card.record.failure
    place = one_line(str(failure.where or failure.verdict.endpoint))
    heading = (card.status, failure.verdict.category.value, one_line(failure.verdict.cause), place)
    data = json.dumps(encode(card), separators=(",", ":"))
    claim = "(SELECT claim FROM cards WHERE id = ?)"
    state = (card.cause, card.run, row.time, row.deleted)
    db.execute(
        f"INSERT OR REPLACE INTO cards VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, {claim}, ?)",
        (card.id, to_blob(card.nodeid), *heading, *state, card.id, data),
    )
