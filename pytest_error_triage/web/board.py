"""Render the store's open cards, grouped by cause, whenever the store has changed."""

from __future__ import annotations

import threading
import time
from functools import lru_cache
from typing import Any, NamedTuple

from markupsafe import Markup

from pytest_error_triage.model import Card, Result, digest
from pytest_error_triage.recording.current import open_causes
from pytest_error_triage.report import html
from pytest_error_triage.store.database import DATABASE
from pytest_error_triage.store.store import Store
from pytest_error_triage.text.phrases import count


class Board(NamedTuple):
    """What the live page shows of the store."""

    #: Differs whenever anything else here does.
    revision: str
    headline: str
    result: Result
    html: Markup
    #: The ids of the resolved cards, by which a page tells them from deleted ones.
    resolved: list[str]
    #: How many tests are flaky.
    flaky: int


class BoardCache:
    """Keeps the board until the store changes, because each open tab asks every second."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._kept: tuple[object, Board] | None = None

    def current(self) -> Board:
        with self._lock:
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
    open_cards = [
        card._replace(record=card.record._replace(history=histories.get(card.nodeid)))
        for card in store.cards()
    ]
    groups: dict[str, list[Card]] = {}
    for card in open_cards:
        groups.setdefault(card.cause, []).append(card)
    resolved = [h.id for h in store.headings(resolved=True) if h.status == "resolved"]
    flaky = html.rank_flaky(histories)
    causes = open_causes(store, open_cards)
    page = html.fill(
        "board.html",
        causes=[(None, cause) for cause in causes],
        rows={cause: Markup("".join(map(_row, cards))) for cause, cards in groups.items()},
        flaky=flaky,
        open_tests={card.nodeid for card in open_cards},
    )
    cards = count(len(open_cards), "open card")
    headline = f"{cards} from {count(len(groups), 'cause')}" if groups else "nothing is failing"
    result: Result = "failed" if groups else "success"
    return Board(digest(page, resolved), headline, result, Markup(page), resolved, len(flaky))


@lru_cache(maxsize=10_000)
def _row(card: Card) -> str:
    return str(_card_macros().row(card, version=hash(card)))


def _card_macros() -> Any:
    return html.environment().get_template("card.html").module
