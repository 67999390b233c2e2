"""The writes that record runs, within one transaction. What to write is the caller's decision."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Mapping
from functools import cache, partial

from pytest_error_triage.model import Card, Report, RunIdentity, RunResults
from pytest_error_triage.store import cards, results, retention, runs
from pytest_error_triage.store.cards import CardRow
from pytest_error_triage.store.packing import pack_report
from pytest_error_triage.store.results import Result
from pytest_error_triage.store.runs import RunRow, Source


class Recording:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._added: list[int] = []
        #: Gives the row of a stored run by its number, if the run is still kept.
        self.run = cache(partial(runs.row, db))

    def add_run(
        self, identity: RunIdentity, run: RunResults, source: Source, failures: Mapping[str, Result]
    ) -> RunRow | None:
        """Store a run with its results. Return None if it was there already."""
        db = self._db
        if runs.number_of(db, identity):
            return None
        row = runs.add(db, identity, source, run.invocation)
        runs.add_contents(db, identity, run.contents)
        ran = dict.fromkeys(run.skipped, results.SKIPPED)
        ran.update(dict.fromkeys(run.passed, results.PASSED))
        ran.update(failures)
        known = identity.commit or identity.code or identity.edits or identity.packages
        results.add(db, row, ran, baseline=bool(known) and not identity.stale)
        if failures:  # only a card asks for the order
            results.add_orders(db, row.id, run.orders)
        self._added.append(row.id)
        return row

    def identity(self, run: int | None) -> RunIdentity | None:
        return runs.identities(self._db, [run]).get(run) if run else None

    def results(self, nodeids: Iterable[str]) -> dict[str, list[tuple[RunRow, Result]]]:
        return results.read(self._db, nodeids, details=True)

    def unresolved_tests(self) -> dict[str, str]:
        return cards.unresolved_tests(self._db)

    def card_rows(self, card_id: str) -> list[CardRow]:
        return cards.read_rows(self._db, card_id)

    def write_card(self, row: CardRow) -> None:
        cards.write(self._db, row)

    def remove_card(self, card: Card) -> None:
        cards.remove(self._db, card)

    def keep_report(self, report: Report, run: RunRow) -> None:
        """Make it the last report of the run's environment. An import never hides a later run."""
        query = "SELECT 1 FROM reports WHERE environment = ? AND time > ?"
        if run.is_imported and self._db.execute(query, (run.environment, run.time)).fetchone():
            return
        row = (run.environment, run.time, pack_report(report))
        self._db.execute("INSERT OR REPLACE INTO reports VALUES (?, ?, ?)", row)

    def prune(self) -> None:
        if self._added:
            retention.prune(self._db, range(self._added[0], self._added[-1] + 1))
