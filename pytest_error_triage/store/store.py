"""Read and change the runs, results and cards. Each method is one transaction."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.model import Card, History, Invocation, Report, RunIdentity
from pytest_error_triage.model.codec import decode, encode
from pytest_error_triage.store import cards, claims, results, runs
from pytest_error_triage.store.cards import Heading
from pytest_error_triage.store.claims import Activity
from pytest_error_triage.store.database import StoreError, transaction
from pytest_error_triage.store.history import Entry, entries_of, history_of
from pytest_error_triage.store.packing import decompress, from_blob, pack, unpack
from pytest_error_triage.store.retention import prune
from pytest_error_triage.store.updates import CardUpdate

_DOING = {"retry": "being retried", "diagnose": "being diagnosed", "blame": "in use by blame"}


class FinishedRun(NamedTuple):
    """A run, as it is handed to the store. Its identity is `report.run`."""

    report: Report
    invocation: Invocation
    #: The tests that passed, and the files that could be imported.
    passed: Collection[str] = ()
    skipped: Collection[str] = ()
    #: The node ids that each worker ran, in order.
    orders: Mapping[str, Sequence[str]] | None = None
    #: The edited files, by digest.
    contents: Mapping[str, bytes] | None = None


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
        """Read the cards with these ids that exist, or else every open card."""
        with transaction(self.folder) as db:
            if ids is None:
                ids = [h.id for h in cards.headings(db) if h.status != "resolved"]
            retrying = self._retrying(db)
            found = filter(None, (cards.read(db, key) for key in ids))
            return [c._replace(status="retrying") if c.id in retrying else c for c in found]

    def open_cards(self, ids: Iterable[str]) -> dict[str, Card] | None:
        """Read the open ones among these cards. Return None if no run was ever recorded."""
        with transaction(self.folder) as db:
            if not runs.exist(db):
                return None
            found = filter(None, (cards.read(db, key) for key in ids))
            return {card.id: card for card in found if card.status != "resolved"}

    def change(self, card_id: str, edit: Callable[[Card], Card]) -> Card | None:
        """Replace a card with `edit(card)`. A card that has been deleted stays deleted."""
        return next(iter(self.change_each([card_id], edit)), None)

    def change_each(self, ids: Iterable[str], edit: Callable[[Card], Card]) -> list[Card]:
        """Do as `change` does, to many cards at once."""
        changed = []
        with transaction(self.folder, write=True) as db:
            for key in ids:
                if (row := cards.read_row(db, key)) and not row.deleted:
                    changed.append(edit(row.card))
                    cards.write(db, row._replace(card=changed[-1]))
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

    def record(
        self,
        report: Report,
        invocation: Invocation,
        *,
        passed: Collection[str] = (),
        skipped: Collection[str] = (),
        orders: Mapping[str, Sequence[str]] | None = None,
        retry: bool = False,
        contents: Mapping[str, bytes] | None = None,
    ) -> None:
        """Record a run of this machine: failures update their cards, and passes resolve theirs.

        A `retry` leaves each card's run and options, and the last report, as they were.
        """
        run = FinishedRun(report, invocation, passed, skipped, orders, contents)
        with transaction(self.folder, write=True) as db:
            if added := _add(db, run, "retry" if retry else "run"):
                if not retry:
                    _keep_report(db, report, added.time)
                prune(db, range(added.id, added.id + 1))

    def import_runs(self, finished: Iterable[FinishedRun], report: Report | None = None) -> int:
        """Add runs from elsewhere, in any order, all or none. Return how many were new.

        `report` becomes the last report, unless that is of a later run.
        """
        with transaction(self.folder, write=True) as db:
            added = [row for run in finished if (row := _add(db, run, "import"))]
            if added:
                newest = max(row.time for row in added)
                later = db.execute("SELECT 1 FROM report WHERE time > ?", (newest,)).fetchone()
                if report and not later:
                    _keep_report(db, report, newest)
                prune(db, range(added[0].id, added[-1].id + 1))
        return len(added)

    def has_runs(self) -> bool:
        with transaction(self.folder) as db:
            return runs.exist(db)

    def last_report(self) -> Report | None:
        with transaction(self.folder) as db:
            [data] = db.execute("SELECT data FROM report").fetchone() or [None]
        fields = unpack(data, None)
        return None if fields is None else decode(Report, fields)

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
        return found is not None and found.origin == "import"

    def content(self, digest: str) -> bytes | None:
        """Read an edited file of a kept run."""
        with transaction(self.folder, set_aside=False) as db:
            row = db.execute("SELECT data FROM contents WHERE digest = ?", (digest,)).fetchone()
        return decompress(row[0]) if row else None

    def order(self, card: Card) -> list[str]:
        """List all that the card's worker ran, in order, in the run in which the card failed."""
        with transaction(self.folder) as db:
            return results.order(db, card.run, card.record.worker)

    # Results

    def baselines(self) -> list[tuple[RunIdentity, set[str]]]:
        """List each test under the last run in which it passed, newest run first."""
        tests: dict[int, set[str]] = {}
        with transaction(self.folder, set_aside=False) as db:
            for run, nodeid in db.execute("SELECT baseline, nodeid FROM tests WHERE baseline"):
                tests.setdefault(run, set()).add(from_blob(nodeid))
            found = runs.identities(db, tests)
        newest_first = sorted(found, key=lambda run: (found[run].time, run), reverse=True)
        return [(found[run], tests[run]) for run in newest_first]

    def histories(
        self,
        nodeids: Iterable[str] | None = None,
        *,
        failing_on: RunIdentity | None = None,
        invocation: Invocation | None = None,
    ) -> dict[str, History]:
        """Sum up how these tests have fared, or else those that ever failed.

        One that never ran is left out. The counts include a failure in the run `failing_on`,
        which was started as `invocation` and is not stored yet.
        """
        with transaction(self.folder, set_aside=False) as db:
            wanted = results.failed_tests(db) if nodeids is None else nodeids
            found = results.read(db, wanted, details=False)
        code_key = failing_on and runs.code_key_of(failing_on, invocation or Invocation())
        return {nodeid: history_of(ran, code_key) for nodeid, ran in found.items()}

    def entries(self, nodeids: Iterable[str] | None = None) -> dict[str, list[Entry]]:
        """List every kept run, oldest first, of these tests or else of those that ever failed."""
        with transaction(self.folder) as db:
            wanted = results.failed_tests(db) if nodeids is None else nodeids
            found = results.read(db, wanted, details=True)
        return {nodeid: entries_of(ran) for nodeid, ran in found.items()}


def _add(db: sqlite3.Connection, run: FinishedRun, origin: runs.Origin) -> runs.RunRow | None:
    """Store a run and update the cards. Return None if it was there already."""
    now, report, orders = time.time(), run.report, run.orders or {}
    identity = report.run or runs.bare_identity(now)
    if runs.is_stored(db, identity):
        return None
    if origin == "import":
        # Another machine's clock may be ahead, and nothing could then follow its run.
        identity = identity._replace(time=min(identity.time, now))
    row = runs.add(db, identity, origin, run.invocation)
    runs.add_contents(db, identity, run.contents or {})
    failed = results.results_of(report)
    passed = set(run.passed) - failed.keys()
    ran = dict.fromkeys(run.skipped, results.SKIPPED) | dict.fromkeys(passed, results.PASSED)
    known = identity.commit or identity.code or identity.edits or identity.packages
    results.add(db, row, ran | failed, baseline=bool(known))
    if failed:  # only a card asks for the order
        results.add_orders(db, row.id, orders)
    CardUpdate(db, row, run.invocation, orders).apply(report, passed)
    return row


def _keep_report(db: sqlite3.Connection, report: Report, when: float) -> None:
    db.execute("INSERT OR REPLACE INTO report VALUES (1, ?, ?)", (when, pack(encode(report))))
