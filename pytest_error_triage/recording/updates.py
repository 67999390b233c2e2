"""Apply a run's results to the cards. A card is kept apart for each environment."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from pytest_error_triage.model import Card, ErrorType, HiddenError, Record, RunResults, Stop
from pytest_error_triage.model.nodeids import card_id, is_concealed
from pytest_error_triage.plan.grouping import same_error, signature
from pytest_error_triage.recording import resolving
from pytest_error_triage.recording.past import is_bystander
from pytest_error_triage.store.cards import CardRow
from pytest_error_triage.store.recording import Recording
from pytest_error_triage.store.results import Result
from pytest_error_triage.store.runs import RunRow
from pytest_error_triage.text.phrases import one_line


def results_of(records: Sequence[Record]) -> dict[str, Result]:
    """Give the result of each test that failed at least once."""
    # A service that stayed down for one test's reruns, and went on to fail others, had an outage.
    down = {record.failure.service for record in records if record.stop is Stop.BREAKER}
    results = {}
    for record in records:
        verdict, attempts = record.verdict, record.attempts
        external = verdict.category is ErrorType.PERMANENT or record.failure.service in down
        results[record.nodeid] = Result(
            record.outcome,
            external=external or is_bystander(record),
            transient=verdict.category is ErrorType.TRANSIENT,
            attempts=len(attempts),
            lost=record.waited + sum(attempt.seconds for attempt in attempts[:-1]),
            summary=one_line(verdict.cause),
            signature=signature(record.failure),
        )
    return results


class CardUpdate:
    """The changes that one run, which has just been stored, makes to the cards."""

    def __init__(self, recording: Recording, row: RunRow, run: RunResults, here: str) -> None:
        self._recording, self._row, self._run, self._here = recording, row, run, here
        self._identity_of = cache(recording.identity)
        self._history: dict[str, list[tuple[RunRow, Result]]] = {}

    def apply(self, cards: Sequence[Card]) -> None:
        failed = {card.nodeid for card in cards if card.record.outcome != "recovered"}
        passed = {*self._run.passed, *(card.nodeid for card in cards)} - failed
        unresolved = self._recording.unresolved_tests()
        # A card from before node ids were concealed has the same id under another name.
        open_ids = set(unresolved.values())
        concealed = {
            nodeid: card_id(nodeid) for nodeid in passed if open_ids and is_concealed(nodeid)
        }
        unresolved |= {nodeid: key for nodeid, key in concealed.items() if key in open_ids}
        mended = passed & unresolved.keys()
        self._history = self._recording.results(
            mended | failed if self._row.is_imported else mended
        )
        for nodeid in mended:
            for row in self._recording.card_rows(unresolved[nodeid]):
                self._note_pass(row)
        for card in cards:
            self._note_failure(card)
        for nodeid in unresolved.keys() & self._run.moves.silenced:
            self._note_silence(unresolved[nodeid])

    def _note_silence(self, card_id: str) -> None:
        """Its card stays open, but the next report need not say it again."""
        for row in self._recording.card_rows(card_id):
            if row.is_open and row.card.record.environment == self._row.environment:
                self._recording.write_card(row._replace(card=row.card._replace(silenced=True)))

    def _note_pass(self, row: CardRow) -> None:
        if row.card.status == "resolved" or self._is_older_than(row):
            return
        if self._had_other_switches(row.card):
            return
        if resolving.was_exercised(row.card, self._run) and self._resolves(self._row, row.card):
            resolved = row.card._replace(status="resolved")
            self._recording.write_card(row._replace(card=resolved, time=self._row.time))

    def _had_other_switches(self, card: Card) -> bool:
        """A bug in a compiled module is not mended by a pass of its pure Python twin."""
        # Any other kind of failure may be asking for just that variable.
        if card.record.verdict.category is not ErrorType.VALIDATION:
            return False
        failing, then = self._recording.run(card.run), self._identity_of(card.run)
        now = self._run.identity
        if not (failing and then and now) or failing.is_imported or self._row.is_imported:
            return False
        return then.switches != now.switches

    def _resolves(self, passing: RunRow, card: Card) -> bool:
        history = self._history.get(card.nodeid, ())
        return resolving.resolves(passing, card, self._recording.run(card.run), history)

    def _note_failure(self, card: Card) -> None:
        card = card._replace(run=self._row.id, imported_on=self._here)
        rows = self._recording.card_rows(card.id)
        own = next((r for r in rows if r.card.record.environment == self._row.environment), None)
        if card.status == "resolved" and own and own.is_open:
            return  # it recovered, and that pass was not enough to resolve the card
        if self._row.is_imported:
            self._note_imported_failure(card, own)
            return
        earlier = own if own and not own.deleted else next((r for r in rows if r.is_open), None)
        if earlier and self._row.origin == "retry":
            card = _as_retried(card, earlier.card)
        if own and own.is_open and own.card.status == "skipped" and card.runs > 1:
            card = _still_set_aside(card, own.card)
        for row in rows:
            # A card of unknown environment has now been seen in one.
            unplaced = row is not own and not row.card.record.environment
            if row.deleted or (
                unplaced and same_error(row.card.record.failure, card.record.failure)
            ):
                self._recording.remove_card(row.card)
        self._recording.write_card(CardRow(card, self._row.time))

    def _note_imported_failure(self, card: Card, own: CardRow | None) -> None:
        """Runs from elsewhere arrive in any order, so a later one may be stored already."""
        is_older = own is not None and self._is_older_than(own)
        if own and own.is_open and resolving.are_jobs(self._row, self._recording.run(own.card.run)):
            kept, other = (own.card, card) if is_older else (card, own.card)
            time = max(own.time, self._row.time)
            self._recording.write_card(CardRow(_with_error_of(other, kept), time))
            return
        if own and is_older and (own.is_open or own.deleted):
            return
        if own and own.is_open and same_error(own.card.record.failure, card.record.failure):
            # It was planned before the earlier runs of the same import were stored.
            card = card._replace(first_seen=own.card.first_seen, runs=own.card.runs + 1)
        later = (run for run, result in self._history.get(card.nodeid, ()) if result.passed)
        if any(run.time > self._row.time and self._resolves(run, card) for run in later):
            card = card._replace(status="resolved")
        if not (is_older and card.status == "resolved"):
            self._recording.write_card(CardRow(card, self._row.time))

    def _is_older_than(self, row: CardRow) -> bool:
        # A run on this machine has only just ended, whatever its clock says.
        return self._row.is_imported and self._row.time < row.time


def _as_retried(card: Card, old: Card) -> Card:
    """The failure is still to be explained by the order and the conditions of its first run."""
    record = card.record._replace(worker=old.record.worker)
    card = card._replace(run=old.run, invocation=old.invocation, imported_on=old.imported_on)
    if card.runs == 1 or not old.cause:
        return card._replace(record=record)
    # A retry sees too few tests to group them, and shows nothing new about the same error.
    return card._replace(
        record=record._replace(needs=old.record.needs),
        cause=old.cause,
        new=old.new,
        origin=old.origin,
        not_tried=old.not_tried,
    )


def _still_set_aside(card: Card, old: Card) -> Card:
    """Respect a `skip` that came while the run was being planned."""
    if old.record.quarantine or card.status == "resolved":
        return card
    return card._replace(status="skipped")


def _with_error_of(other: Card, card: Card) -> Card:
    """Keep both errors of two jobs that cannot be told apart."""
    failure, theirs = card.record.failure, other.record.failure
    if same_error(failure, theirs):
        return card
    seen = HiddenError("another job", theirs.verdict.error or theirs.verdict.cause, theirs.where)
    both = failure._replace(hidden=tuple(dict.fromkeys([*failure.hidden, seen, *theirs.hidden])))
    *earlier, last = card.record.attempts
    last = last._replace(failures=tuple(both if f is failure else f for f in last.failures))
    return card._replace(record=card.record._replace(attempts=(*earlier, last)))
