"""Apply a run's results to the cards."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from pytest_error_triage.model import Card, Cause, Diagnosis, Invocation, Record, Report, Status
from pytest_error_triage.model.nodeids import file_of
from pytest_error_triage.store import cards, runs
from pytest_error_triage.store.cards import CardRow
from pytest_error_triage.store.packing import rows_of, to_blob
from pytest_error_triage.store.runs import RunRow


class CardUpdate:
    """The changes that one run makes to the cards."""

    def __init__(
        self,
        db: sqlite3.Connection,
        run: RunRow,
        invocation: Invocation,
        orders: Mapping[str, Sequence[str]],
    ) -> None:
        self._db, self._run, self._invocation, self._orders = db, run, invocation, orders

    def apply(self, report: Report, passed: Collection[str]) -> None:
        for cause in report.causes:
            for record in cause.records:
                self._note_failure(record, cause)
        for record in (*report.recovered, *report.quarantined):
            self._note_failure(record, None)
        for key, status in list(rows_of(self._db, "SELECT id, status FROM cards", passed)):
            if status != "resolved" and (row := cards.read_row(self._db, key)):
                self._note_pass(row)

    def _note_failure(self, record: Record, cause: Cause | None) -> None:
        run, row = self._run, cards.read_row(self._db, record.id)
        old = row.card if row and not row.deleted else None
        if row and self._is_older_than(row):
            return
        recovered = record.outcome == "recovered"
        if recovered and old and old.status != "resolved" and not self._clears(old):
            return
        card = self._after_failure(old, record, cause)
        if run.origin == "retry" and old:
            # The failure is still to be explained by the order and conditions of its first run.
            ran = card.record._replace(worker=old.record.worker)
            card = card._replace(record=ran, run=old.run, invocation=old.invocation)
        if run.origin == "import" and self._passed_since(card, old):
            card = card._replace(status="resolved")
        cards.write(self._db, CardRow(card, run.time))

    def _note_pass(self, row: CardRow) -> None:
        if not self._is_older_than(row) and self._clears(row.card):
            card = row.card._replace(status="resolved")
            cards.write(self._db, row._replace(card=card, time=self._run.time))

    def _is_older_than(self, row: CardRow) -> bool:
        # A run on this machine has only just ended, whatever its clock says.
        return self._run.origin == "import" and self._run.time < row.time

    def _clears(self, card: Card) -> bool:
        """Say whether this run's pass resolves the card."""
        if _other_job_of_matrix(self._run, runs.row(self._db, card.run)):
            return False
        return _cleared_by(card, self._orders.values(), Path(self._invocation.rootdir))

    def _passed_since(self, card: Card, old: Card | None) -> bool:
        """Say whether a stored run, later than this one, has shown the failure to be over."""
        query = "SELECT last_pass FROM tests WHERE nodeid = ?"
        [[last_pass]] = self._db.execute(query, (to_blob(card.nodeid),))
        run, later = self._run, runs.row(self._db, last_pass)
        if not later or later.time <= run.time or _other_job_of_matrix(later, run):
            return False
        if later.origin == "import" or (old and old.status == "resolved"):
            return True
        # A pass here of the code that failed in CI is the puzzle, and not its solution.
        return bool(later.code and run.code and later.code != run.code)

    def _after_failure(self, old: Card | None, record: Record, cause: Cause | None) -> Card:
        """Make the card of a test that failed. A recovered or quarantined one has no `cause`."""
        # Imported here, so that listing the cards does not load the planner.
        from pytest_error_triage.plan import card_plan, diagnosed_step, same_error

        command, step, escalation = card_plan(record, cause, self._invocation)
        status: Status = "escalated" if escalation else "failed"
        if cause is None:
            status = "resolved" if record.outcome == "recovered" else "skipped"
        card = Card(
            record._replace(history=None),
            status,
            cause.id if cause else record.cause,
            command,
            self._invocation,
            step,
            escalation,
            self._run.id,
            first_seen=self._run.time,
            suspects=cause.suspects if cause else (),
            owners=cause.owners if cause else (),
        )
        if not old:
            return card
        if not same_error(old.record.failure, record.failure) or old.status == "resolved":
            found = _lasting_diagnosis(old, record)
            return (
                card._replace(diagnosis=found, step=diagnosed_step(found, step)) if found else card
            )
        set_aside = old.status == "skipped" and not old.record.quarantine
        # A retry sees too few tests to group them.
        regrouped = self._run.origin != "retry" or not old.cause
        return card._replace(
            status="skipped" if set_aside and cause else status,
            cause=card.cause if regrouped else old.cause,
            first_seen=old.first_seen,
            runs=old.runs + 1,
            tries=old.tries,
            tried_on=old.tried_on,
            struck_out=old.struck_out and escalation == old.escalation,
            diagnosis=old.diagnosis,
        )


def _lasting_diagnosis(old: Card, record: Record) -> Diagnosis | None:
    """Keep a flaky test's diagnosis, though it passes in between and fails with other values."""
    flaky = old.diagnosis and old.diagnosis.verdict == "flaky"
    same_kind = old.record.verdict.error_type == record.verdict.error_type
    return old.diagnosis if flaky and same_kind else None


def _other_job_of_matrix(one: RunRow, other: RunRow | None) -> bool:
    """Say whether two runs belong to one CI run, but had different environments."""
    return (
        other is not None
        and one.origin == other.origin == "import"
        and one.batch == other.batch
        and one.code == other.code
        and one.environment != other.environment
    )


def _cleared_by(card: Card, orders: Iterable[Sequence[str]], root: Path) -> bool:
    """Say whether a pass counts. An order-dependent test has to pass after its polluters."""
    polluters = card.diagnosis.polluters if card.diagnosis else ()
    if not polluters or not all(_exists(polluter, root) for polluter in polluters):
        return True
    for order in orders:
        if card.nodeid in order:
            # A polluter may be a file, which does its harm on import, wherever its tests run.
            files = {file_of(nodeid) for nodeid in order}
            if files.union(order[: order.index(card.nodeid)]).issuperset(polluters):
                return True
    return False


def _exists(nodeid: str, root: Path) -> bool:
    """Return False once a test's file is gone, or no longer has the test's outermost name."""
    path, _, names = nodeid.partition("::")
    try:
        source = (root / path).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return False
    name = re.split(r"::|\[", names)[0]
    return not name.isidentifier() or bool(re.search(rf"\b{name}\b", source))
