"""Find the tests that both passed and failed on the same code."""

from __future__ import annotations

from typing import NamedTuple

from pytest_error_triage.model import Card, History, card_id
from pytest_error_triage.store.history import Entry
from pytest_error_triage.store.store import Store


class FlakyTest(NamedTuple):
    nodeid: str
    history: History
    #: Every kept run of it, oldest first.
    entries: list[Entry]
    #: It holds the last diagnosis and the owners. None once it has been deleted.
    card: Card | None

    @property
    def rate(self) -> float:
        return self.history.flaky_failures / self.history.flaky_runs

    @property
    def failed_runs(self) -> int:
        """How many times it flaked and no rerun saved it."""
        return sum(entry.flaky and entry.outcome != "recovered" for entry in self.entries)

    @property
    def lost(self) -> float:
        return sum(entry.lost for entry in self.entries)


def flaky_tests(store: Store) -> list[FlakyTest]:
    """List the flaky tests, first those that turned the most runs red."""
    histories = {name: found for name, found in store.histories().items() if found.flaky_failures}
    cards = {card.nodeid: card for card in store.cards(map(card_id, histories))}
    tests = [
        FlakyTest(nodeid, histories[nodeid], entries, cards.get(nodeid))
        for nodeid, entries in store.entries(histories).items()
    ]
    return sorted(tests, key=lambda test: (-test.failed_runs, -test.rate, test.nodeid))
