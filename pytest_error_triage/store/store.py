"""Read and change the runs, results and cards. Each method is one transaction."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pytest_error_triage.model import Card, History, Report, RunIdentity, RunResults
from pytest_error_triage.model.codec import decode
from pytest_error_triage.store import cards, claims, results, runs
from pytest_error_triage.store.cards import Heading
from pytest_error_triage.store.claims import Activity
from pytest_error_triage.store.database import StoreError, transaction
from pytest_error_triage.store.history import Entry, entries_of, history_of
from pytest_error_triage.store.packing import decompress, from_blob, unpack
from pytest_error_triage.store.recording import Recording
from pytest_error_triage.store.results import Result
from pytest_error_triage.store.runs import RunRow

_DOING = {"retry": "being retried", "diagnose": "being diagnosed", "blame": "in use by blame"}


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    # Cards

    def headings(self, *, resolved: bool = False) -> list[Heading]:
        """List the open cards, and the resolved ones on request, by node id."""
        with transaction(self.folder) as db:
            found, retrying = cards.headings(db), self._retrying(db)
        found = [h._replace(status="retrying") if h.id in retrying else h for h in found]
        return [h for h in found if resolved or h.status != "resolved"]

    def deleted(self) -> list[Heading]:
        """List the deleted cards that `restore` can still bring back."""
        with transaction(self.folder) as db:
            return cards.headings(db, deleted=True)

    def cards(self, ids: Iterable[str] | None = None) -> list[Card]:
        """Read the cards with these ids that exist, or else every open card.

        A card that is open in several environments is given as it last failed.
        """
        return [card[0] for card in self.in_each_environment(ids)]

    def in_each_environment(self, ids: Iterable[str] | None = None) -> list[list[Card]]:
        """Read the same cards as `cards` does, each as it stands in each of its environments."""
        with transaction(self.folder) as db:
            if ids is None:
                ids = [h.id for h in cards.headings(db) if h.status != "resolved"]
            found, retrying = cards.read(db, ids), self._retrying(db)
        for card in found:
            if card[0].id in retrying:
                card[0] = card[0]._replace(status="retrying")
        return found

    def open_cards(self, ids: Iterable[str]) -> dict[str, Card] | None:
        """Read the open ones among these cards. Return None if no run was ever recorded."""
        with transaction(self.folder) as db:
            if not runs.exist(db):
                return None
            found = cards.read(db, ids)
        return {card.id: card for card, *_ in found if card.status != "resolved"}

    def failing_tests(self, environment: str) -> dict[str, str] | None:
        """Give the ids of the cards that are open in an environment, by node id.

        Return None if no run was ever recorded there.
        """
        with transaction(self.folder, set_aside=False) as db:
            if not db.execute(
                "SELECT 1 FROM runs WHERE environment = ?", (environment,)
            ).fetchone():
                return None
            query = """SELECT nodeid, id FROM cards
                WHERE environment = ? AND status != 'resolved' AND NOT deleted ORDER BY nodeid"""
            return {from_blob(nodeid): key for nodeid, key in db.execute(query, (environment,))}

    def change(self, card_id: str, edit: Callable[[Card], Card]) -> Card | None:
        """Replace a card with `edit(card)`. A card that has been deleted stays deleted."""
        return next(iter(self.change_each([card_id], edit)), None)

    def change_each(
        self, ids: Iterable[str], edit: Callable[[Card], Card], *, everywhere: bool = False
    ) -> list[Card]:
        """Do as `change` does, to many cards at once.

        What is found out about one failure holds in the environments where it has the same cause.
        `everywhere` also edits the card where it is open for another.
        """
        changed = []
        with transaction(self.folder, write=True) as db:
            for key in ids:
                rows = [row for row in cards.read_rows(db, key) if not row.deleted]
                for row in rows:
                    is_lead, alike = row is rows[0], row.card.cause == rows[0].card.cause
                    if is_lead or (row.is_open and (alike or everywhere)):
                        edited = edit(row.card)
                        cards.write(db, row._replace(card=edited))
                        changed += [edited] if is_lead else []
        return changed

    def delete(self, ids: Collection[str]) -> None:
        with transaction(self.folder, write=True) as db:
            self._refuse_busy(db, ids)
            db.executemany("UPDATE cards SET deleted = 1 WHERE id = ?", [(key,) for key in ids])

    def restore(self, ids: Collection[str]) -> None:
        """Undo `delete`."""
        with transaction(self.folder, write=True) as db:
            db.executemany("UPDATE cards SET deleted = 0 WHERE id = ?", [(key,) for key in ids])

    @contextmanager
    def claim(self, ids: Collection[str], activity: Activity) -> Iterator[None]:
        """Keep any other claim and `delete` off these cards while the block and the process last.

        During a retry their status is `retrying`.
        """
        if not ids:
            yield
            return
        with claims.hold(self.folder, activity) as token:
            with transaction(self.folder, write=True) as db:
                self._refuse_busy(db, ids)
                db.executemany("UPDATE cards SET claim = ? WHERE id = ?", [(token, k) for k in ids])
            yield

    def activities(self) -> dict[str, Activity]:
        """Say what is being done to each card that is claimed now, by its id."""
        with transaction(self.folder) as db:
            return claims.activities(db, self.folder)

    def _retrying(self, db: sqlite3.Connection) -> set[str]:
        return {key for key, what in claims.activities(db, self.folder).items() if what == "retry"}

    def _refuse_busy(self, db: sqlite3.Connection, ids: Iterable[str]) -> None:
        busy = claims.activities(db, self.folder)
        for key in busy.keys() & ids:
            raise StoreError(f"card {key} is {_DOING[busy[key]]}; wait until that has ended")

    # Runs

    @contextmanager
    def recording(self) -> Iterator[Recording]:
        """Add runs and change their cards, all or none."""
        with transaction(self.folder, write=True) as db:
            recording = Recording(db)
            yield recording
            recording.prune()

    def has_runs(self) -> bool:
        with transaction(self.folder) as db:
            return runs.exist(db)

    def has_several_environments(self) -> bool:
        with transaction(self.folder) as db:
            [[number]] = db.execute("SELECT count(DISTINCT environment) FROM runs")
        return bool(number > 1)

    def last_report(self) -> Report | None:
        """Read the report of the last run, as it was made."""
        with transaction(self.folder) as db:
            return next(_reports(db), None)

    def last_reports(self) -> list[Report]:
        """Read the last report of each environment, the latest first."""
        with transaction(self.folder) as db:
            return list(_reports(db))

    def results_of(self, identity: RunIdentity) -> RunResults:
        """Read which tests passed in a run, which were skipped, and in what order they ran."""
        with transaction(self.folder) as db:
            run = runs.number_of(db, identity)
            outcomes, orders = results.outcomes(db, run), results.orders(db, run)
        passed = {nodeid for nodeid, outcome in outcomes.items() if outcome == "passed"}
        skipped = {nodeid for nodeid, outcome in outcomes.items() if outcome == "skipped"}
        return RunResults(identity, passed=passed, skipped=skipped, orders=orders)

    def last_rootdir(self) -> Path | None:
        with transaction(self.folder) as db:
            query = """SELECT rootdir FROM runs WHERE length(rootdir) AND origin != 'import'
                ORDER BY id DESC LIMIT 1"""
            row = db.execute(query).fetchone()
        return Path(from_blob(row[0])) if row else None

    def identity(self, run: int) -> RunIdentity | None:
        """Read the identity of the run that a card names."""
        with transaction(self.folder) as db:
            return runs.identities(db, [run]).get(run)

    def is_imported(self, run: int) -> bool:
        with transaction(self.folder) as db:
            found = runs.row(db, run)
        return found is not None and found.is_imported

    def content(self, digest: str) -> bytes | None:
        """Read an edited file of a kept run."""
        with transaction(self.folder, set_aside=False) as db:
            row = db.execute("SELECT data FROM contents WHERE digest = ?", (digest,)).fetchone()
        return decompress(row[0]) if row else None

    def order(self, card: Card) -> list[str]:
        """List all that the card's worker ran, in order, in the run in which the card failed."""
        with transaction(self.folder) as db:
            return results.orders(db, card.run).get(card.record.worker, [])

    # Results

    def baselines(self, environment: str = "") -> list[tuple[RunIdentity, set[str]]]:
        """List each test under the last run in which it passed, newest run first.

        A pass in this `environment` counts for more than a later one elsewhere.
        """
        with transaction(self.folder, set_aside=False) as db:
            tests = results.last_passes(db, environment)
            found = runs.identities(db, tests)
        newest_first = sorted(found, key=lambda run: (found[run].time, run), reverse=True)
        return [(found[run], tests[run]) for run in newest_first]

    def histories(self, nodeids: Iterable[str] | None = None) -> dict[str, History]:
        """Sum up how these tests have fared, or else those that ever failed.

        One that never ran is left out.
        """
        with transaction(self.folder, set_aside=False) as db:
            wanted = results.failed_tests(db) if nodeids is None else nodeids
            found = results.read(db, wanted, details=False)
        return {nodeid: history_of(ran) for nodeid, ran in found.items()}

    def results(self, nodeids: Iterable[str]) -> dict[str, list[tuple[RunRow, Result]]]:
        """Read the kept results of these tests, each with its run, oldest first."""
        with transaction(self.folder, set_aside=False) as db:
            return results.read(db, nodeids, details=True)

    def entries(self, nodeids: Iterable[str] | None = None) -> dict[str, list[Entry]]:
        """List every kept run, oldest first, of these tests or else of those that ever failed."""
        with transaction(self.folder) as db:
            wanted = results.failed_tests(db) if nodeids is None else nodeids
            found = results.read(db, wanted, details=True)
        return {nodeid: entries_of(ran) for nodeid, ran in found.items()}


def _reports(db: sqlite3.Connection) -> Iterator[Report]:
    for [data] in db.execute("SELECT data FROM reports ORDER BY time DESC"):
        if (fields := unpack(data, None)) is not None:
            yield decode(Report, fields)
