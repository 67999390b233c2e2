"""Render the store's open cards, grouped by cause, whenever the store has changed."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from markupsafe import Markup

from pytest_error_triage.cards.project import Project
from pytest_error_triage.model import Card, History, Report, Result, card_id, digest
from pytest_error_triage.recording.current import current_report, open_causes
from pytest_error_triage.report import html
from pytest_error_triage.store.database import DATABASE
from pytest_error_triage.store.store import Store
from pytest_error_triage.text.phrases import count


class Board(NamedTuple):
    """What the live page shows of the store."""

    #: Differs whenever anything else here does.
    revision: str
    headline: str
    #: Empty where nothing is open, and yet nothing shows that the tests pass.
    result: Result | Literal[""]
    html: Markup
    #: The ids of the resolved cards, by which a page tells them from deleted ones. For a card that
    #: is still open in another environment, the id of its element.
    resolved: list[str]
    #: How many tests are flaky.
    flaky: int


class BoardCache:
    """Keeps the board until the store changes, because each open tab asks every second."""

    def __init__(self, project: Project) -> None:
        self._project, self._store = project, project.store
        self._lock = threading.Lock()
        self._kept: tuple[object, Board] | None = None

    def current(self) -> Board:
        with self._lock:
            # A run that was killed has left only its journal.
            self._project.take_up_dead_runs()
            # A claim ends with its process, which changes no file.
            state = _file_state(self._store), self._store.activities()
            if not self._kept or self._kept[0] != state:
                self._kept = state, _render(self._store)
            return self._kept[1]


def evidence(card: Card) -> str:
    return str(_card_macros().evidence(card))


def _file_state(store: Store) -> object:
    try:
        found = (store.folder / DATABASE).stat()
    except OSError:
        return None
    # Two changes in quick succession may get one time, so the file is read once more after a pause.
    settled = time.time() - found.st_mtime > 2
    return found.st_ino, found.st_mtime_ns, found.st_size, settled


def _render(store: Store) -> Board:
    histories = store.histories()
    open_cards = store.in_each_environment()
    resolved = _resolved(store, open_cards)
    shown: list[Card] = []
    rows: dict[tuple[str, str], Markup] = {}
    for everywhere in open_cards:
        for card, row in _once_for_each_cause(everywhere, histories):
            shown.append(card)
            rows[card.id, card.record.environment] = row

    causes = open_causes(store, shown)
    rows_of_causes = []
    for cause in causes:
        own = sorted(cause.records, key=lambda record: record.nodeid)
        rows_of_causes.append(Markup().join(rows[r.id, r.environment] for r in own))
    headline, result = _headline(len(open_cards), len(causes), current_report(store), resolved)
    flaky = _flaky_rows(store, histories)
    page = html.fill(
        "board.html",
        causes=[(None, cause) for cause in causes],
        rows=rows_of_causes,
        flaky=flaky,
        inconclusive=result == "failed" and not causes,
    )
    revision = digest(page, headline, sorted(resolved))
    return Board(revision, headline, result, Markup(page), sorted(resolved), len(flaky))


def _by_environment(everywhere: Sequence[Card]) -> dict[str, Card]:
    """Give a card in each environment by the id of its element, which no run there changes."""
    by_name = sorted(everywhere, key=lambda card: card.record.environment)
    return {html.card_anchor(card.id, place): card for place, card in enumerate(by_name)}


def _resolved(store: Store, open_cards: Sequence[Sequence[Card]]) -> set[str]:
    # Whatever exists and is not open is resolved. Its status would not tell: that stays "retrying"
    # until the last card of its retry is done.
    resolved = {heading.id for heading in store.headings(resolved=True)}
    for everywhere in open_cards:
        resolved.discard(everywhere[0].id)
        for anchor, card in _by_environment(everywhere).items():
            if card.status == "resolved":
                resolved.add(anchor)
    return resolved


def _once_for_each_cause(
    everywhere: Sequence[Card], histories: Mapping[str, History]
) -> Iterator[tuple[Card, Markup]]:
    """Render a card's row under each cause that it has in one of its environments."""
    latest = everywhere[0]
    by_cause: dict[str, dict[str, Card]] = {}
    for anchor, card in _by_environment(everywhere).items():
        if card.status != "resolved":
            by_cause.setdefault(card.cause, {})[anchor] = card
    for cause, alike in by_cause.items():
        anchor, card = next(iter(alike.items()))
        is_latest = cause == latest.cause
        card = _as_shown(latest if is_latest else card, histories)
        names = "; ".join(each.record.environment for each in alike.values())
        row = html.Row(card.record, anchor, names if len(by_cause) > 1 else "")
        # `why` looks into a card as it last failed, and a proof leaves it nothing to find.
        is_proven = any(suspect.proven for suspect in card.suspects)
        yield card, _row(row, card, is_latest and card.record.is_pytest and not is_proven)


def _as_shown(card: Card, histories: Mapping[str, History]) -> Card:
    """Add the history. The page lays a retry over the status, and filters by what lies beneath."""
    if card.status == "retrying":
        card = card._replace(status="escalated" if card.escalation else "failed")
    return card._replace(record=card.record._replace(history=histories.get(card.nodeid)))


def _headline(
    cards: int, causes: int, last: Report | None, resolved: set[str]
) -> tuple[str, Result | Literal[""]]:
    """Sum up the board. That no card is open does not show that the tests pass."""
    line = "no open cards"
    if cards:
        line = f"{count(cards, 'open card')} from {count(causes, 'cause')}"
    if last is None:
        return (line, "failed") if cards else ("no run is recorded yet", "")
    if last.unfinished:
        unrun = f" ({count(last.unrun, 'test')} not run)" if last.unrun else ""
        return f"{line}; the last run did not finish{unrun}", "failed"
    if last.status and not last.causes:
        return f"{line}; the last run ended with status {last.status}", "failed"
    if cards:
        return line, "failed"
    if all(record.id in resolved for cause in last.causes for record in cause.records):
        return "nothing is failing", "success"
    return line, ""  # a failure's card was deleted


def _flaky_rows(store: Store, histories: Mapping[str, History]) -> list[Markup]:
    flaky = html.rank_flaky(histories)
    cards = {card.nodeid: card for card in store.cards(card_id(nodeid) for nodeid, _ in flaky)}
    rows = []
    for nodeid, history in flaky:
        card = cards.get(nodeid)
        rows.append(_card_macros().flaky_row(nodeid, history, card, hash((history, card))))
    return rows


@lru_cache(maxsize=10_000)
def _row(row: html.Row, card: Card, investigable: bool) -> Markup:
    version = hash((row, card, investigable))
    return Markup(_card_macros().row(row, card, investigable, version))


def _card_macros() -> Any:
    return html.environment().get_template("card.html").module
