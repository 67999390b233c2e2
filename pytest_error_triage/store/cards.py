"""Read and write the rows of the cards. A card has a row for each environment."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable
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
#: The row that stands for a card comes first: an open one, and among those the latest.
_LEADING_FIRST = "status = 'resolved', time DESC, environment"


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

    @property
    def is_open(self) -> bool:
        return not self.deleted and self.card.status != "resolved"


def headings(db: sqlite3.Connection, *, deleted: bool = False) -> list[Heading]:
    query = f"""SELECT id, nodeid, status, category, summary, place, cause FROM cards
        WHERE deleted = ? ORDER BY nodeid, {_LEADING_FIRST}"""
    found: dict[str, Heading] = {}
    for key, nodeid, *rest in db.execute(query, (deleted,)):
        found.setdefault(key, Heading(key, from_blob(nodeid), *rest))
    return list(found.values())


def unresolved_tests(db: sqlite3.Connection) -> dict[str, str]:
    """Give the id of each card that a pass could resolve, by its node id."""
    rows = db.execute("SELECT nodeid, id FROM cards WHERE status != 'resolved'")
    return {from_blob(nodeid): key for nodeid, key in rows}


def read_rows(db: sqlite3.Connection, card_id: str) -> list[CardRow]:
    """Read a card in each of its environments, the one that stands for it first."""
    query = f"""SELECT CAST(data AS BLOB), time, deleted, environment, nodeid, status, category,
        summary, run FROM cards WHERE id = ? ORDER BY {_LEADING_FIRST}"""
    rows = []
    for data, time, deleted, environment, *heading in db.execute(query, (card_id,)):
        try:
            card = decode(Card, json.loads(data))
            _ = card.record.failure  # every reader counts on it
        except (ValueError, TypeError, AttributeError):
            card = _damaged(time, *heading)
        record = card.record._replace(environment=environment)
        rows.append(CardRow(card._replace(record=record), time, bool(deleted)))
    return rows


def _damaged(
    time: float, nodeid: bytes, status: Status, category: str, summary: str, run: int
) -> Card:
    """Make a card of its heading, which is enough to list, retry or delete it."""
    step = "Retry the card, since its stored details are damaged."
    verdict = Verdict(ErrorType(category), DAMAGED, "", summary, step)
    record = Record(from_blob(nodeid), (Attempt((Failure("call", verdict),)),))
    return Card(record, status, "", "", step=Step(step), run=run, first_seen=time)


def read(db: sqlite3.Connection, ids: Iterable[str]) -> list[list[Card]]:
    """Read those of the cards that exist, each in all its environments."""
    found = ([row.card for row in read_rows(db, key) if not row.deleted] for key in ids)
    return [card for card in found if card]


def write(db: sqlite3.Connection, row: CardRow) -> None:
    card, failure = row.card, row.card.record.failure
    key, environment = card.id, card.record.environment
    place = one_line(str(failure.where or failure.verdict.endpoint))
    heading = (card.status, failure.verdict.category.value, one_line(failure.verdict.cause), place)
    # The history is read from the results, and the environment has its own column.
    bare = card._replace(record=card.record._replace(history=None, environment=""))
    data = json.dumps(encode(bare), separators=(",", ":"))
    claim = "(SELECT max(claim) FROM cards WHERE id = ?)"
    state = (card.cause, card.run, row.time, row.deleted)
    db.execute(
        f"INSERT OR REPLACE INTO cards VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, {claim}, ?)",
        (key, environment, to_blob(card.nodeid), *heading, *state, key, data),
    )


def remove(db: sqlite3.Connection, card: Card) -> None:
    """Drop a card's row for one environment."""
    query = "DELETE FROM cards WHERE id = ? AND environment = ?"
    db.execute(query, (card.id, card.record.environment))
