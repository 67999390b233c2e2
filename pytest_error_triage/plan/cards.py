"""Plan a card for each failure: the cause that it belongs to, and what to do about that."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pytest_error_triage.classify import meanings
from pytest_error_triage.config.settings import Settings
from pytest_error_triage.model import (
    Card,
    Diagnosis,
    Failure,
    Invocation,
    Record,
    RunIdentity,
    Status,
    Step,
    Suspect,
)
from pytest_error_triage.model.nodeids import file_of
from pytest_error_triage.plan.causes import cause_of, typical_first
from pytest_error_triage.plan.diagnosed import diagnosed_step
from pytest_error_triage.plan.escalate import escalate
from pytest_error_triage.plan.grouping import cause_id, same_error
from pytest_error_triage.plan.leftovers import leftovers_step
from pytest_error_triage.plan.owners import Owners
from pytest_error_triage.plan.reproduce import command_for
from pytest_error_triage.plan.suspected import shared_suspects, still_present, suspect_id

if TYPE_CHECKING:
    from pytest_error_triage.plan.advice import Adviser


class Failed(NamedTuple):
    """A record, with all that is known of it before anything is planned."""

    record: Record
    invocation: Invocation = Invocation()
    run: RunIdentity | None = None
    #: None where none were looked for, so that an unchanged failure keeps those of its card.
    suspects: Sequence[Suspect] | None = None
    #: The test's card from an earlier run, open or not.
    old: Card | None = None
    #: That card is open, and shows the same error.
    unchanged: bool = False
    #: The base commit was seen to fail in the same way.
    at_base: bool = False
    #: There were earlier runs, so that it can be called new.
    has_history: bool = False


class Planner:
    """`repairs` gives the candidates of other plugins. A fixer's exception goes to `on_fault`."""

    def __init__(
        self,
        root: Path,
        settings: Settings | None = None,
        repairs: Callable[[Failure], Iterable[Any]] = lambda failure: (),
        on_fault: Callable[[Exception], object] | None = None,
    ) -> None:
        # Imported here, so that the rest of this package can be had without the fixers.
        from pytest_error_triage.plan.advice import Adviser

        self._root = root
        self._adviser: Adviser = Adviser(root, settings or Settings(), repairs, on_fault)
        self._owners_of = Owners(root).of

    @property
    def notes(self) -> list[str]:
        """What the report must say about the advice that it lacks."""
        return self._adviser.notes

    def cards(self, failures: Sequence[Failed]) -> list[Card]:
        """Give a card for each failure, in the same order."""
        cards = [self._draft(failed) for failed in failures]
        groups: dict[str, list[int]] = {}
        for place, card in enumerate(cards):
            if card.status in ("failed", "escalated"):
                groups.setdefault(card.cause, []).append(place)
        # The adviser's budget is for all causes together, so the largest ask first.
        for places in sorted(groups.values(), key=len, reverse=True):
            planned = self._plan_cause([cards[n] for n in places], [failures[n] for n in places])
            for place, card in zip(places, planned, strict=True):
                cards[place] = card
        return cards

    def _draft(self, failed: Failed) -> Card:
        record, old = failed.record, failed.old
        suspects = failed.suspects
        if suspects is None and old and failed.unchanged:
            suspects = still_present(old.suspects, failed.run)
        if failed.at_base or record.outcome == "recovered":
            suspects = ()
        if suspects and not record.cause and record.outcome != "quarantined":
            cause = suspect_id(suspects)
        else:
            cause = cause_id(record, self._root)
        command = command_for(record, failed.invocation)
        statuses: dict[str, Status] = {"recovered": "resolved", "quarantined": "skipped"}
        statuses |= {"failed": "failed", "escalated": "escalated"}
        return Card(
            record._replace(cause=cause),
            statuses[record.outcome],
            cause,
            command,
            failed.invocation,
            escalation=escalate([record], command) if record.outcome == "escalated" else None,
            first_seen=failed.run.time if failed.run else 0.0,
            suspects=tuple(suspects or ()),
            origin="base" if failed.at_base else None,
        )

    def _plan_cause(self, drafts: Sequence[Card], failures: Sequence[Failed]) -> list[Card]:
        """Give the cards of one cause the step, the suspects and the owners that they share."""
        records = [card.record for card in typical_first(drafts)]
        suspects = shared_suspects([card.suspects for card in drafts])
        shared = {
            "step": self._step(records),
            "suspects": suspects,
            "owners": self._owners(records, suspects),
        }
        cards = []
        for draft, failed in zip(drafts, failures, strict=True):
            card = draft._replace(**shared)  # type: ignore[arg-type]
            cards.append(self._with_history(card, failed))
        step = cause_of(cards).step
        return [card._replace(step=step) for card in cards]

    def _step(self, records: Sequence[Record]) -> Step | None:
        lead = records[0]
        if meanings.is_from_another_test(lead.verdict):
            return Step(_next_step(lead))  # no repair of the victim would help
        step = self._adviser.step(lead)
        if step and step.automatic:
            return step
        step = leftovers_step(lead) or _flaky_step(records) or step
        if step is None and lead.outcome != "escalated":
            return _manual_step(lead)
        return step

    def _owners(self, records: Sequence[Record], suspects: Sequence[Suspect]) -> tuple[str, ...]:
        """Give the owners of the suspect line, or else those of the failing tests."""
        if suspects and suspects[0].path and (found := self._owners_of(suspects[0].path)):
            return found
        owners: list[str] = []
        for path in filter(None, dict.fromkeys(map(_test_file, records))):
            owners += self._owners_of(path)
        return tuple(dict.fromkeys(owners))

    def _with_history(self, card: Card, failed: Failed) -> Card:
        old = failed.old
        if failed.has_history:
            # A flaky test's failure is no news, unless a change has made it likely.
            likely = bool(card.suspects and card.suspects[0].likely)
            expected = failed.unchanged or failed.at_base or (card.record.flaky and not likely)
            card = card._replace(new=not expected)
        if old is None:
            return card
        card = carried_over(card, old, unchanged=failed.unchanged)
        if failed.unchanged and self._adviser.gave_up(old, card.record.failure):
            return card._replace(struck_out=True, status="escalated", escalation=old.escalation)
        return card


def carried_over(card: Card, old: Card, *, unchanged: bool) -> Card:
    """Keep on a new card what was learnt and decided about the test's earlier failure."""
    if not unchanged:
        diagnosis = _lasting_diagnosis(old, card.record)
        if diagnosis is None:
            return card
        return card._replace(diagnosis=diagnosis, step=diagnosed_step(diagnosis, card.step))
    set_aside = old.status == "skipped" and not old.record.quarantine
    still_failing = card.status in ("failed", "escalated")
    return card._replace(
        status="skipped" if set_aside and still_failing else card.status,
        first_seen=old.first_seen,
        runs=old.runs + 1,
        tries=old.tries,
        tried_on=old.tried_on,
        diagnosis=old.diagnosis,
    )


def _lasting_diagnosis(old: Card, record: Record) -> Diagnosis | None:
    """Keep a flaky test's diagnosis, though it passes in between and fails with other values."""
    flaky = old.diagnosis and old.diagnosis.verdict == "flaky"
    same_kind = old.record.verdict.error_type == record.verdict.error_type
    return old.diagnosis if flaky and same_kind else None


def is_unchanged(record: Record, old: Card | None, *, same_code: bool = False) -> bool:
    """Tell whether a test's open card shows the error with which it has failed again."""
    if old is None or old.status == "resolved":
        return False
    earlier, now = old.record.failure, record.failure
    if same_code and earlier.frames == now.frames:
        # Nothing was edited, so a value that differs is one that is drawn anew in every run.
        kinds = {(failure.verdict.rule, failure.verdict.error_type) for failure in (earlier, now)}
        if earlier.frames and len(kinds) == 1:
            return True
    return same_error(earlier, now)


def _flaky_step(records: Sequence[Record]) -> Step | None:
    """A flaky test's error is only a symptom, so the advice for that error would mislead."""
    if not all(record.flaky for record in records):
        return None
    return Step("Find what decides the result: the same code has both passed and failed")


def _manual_step(record: Record) -> Step:
    where = record.failure.where
    if record.is_pytest and meanings.is_only_a_symptom(record.verdict):
        return Step(f"No cause found for the error at {where}" if where else "No cause found")
    text = _next_step(record)
    return Step(f"{text} ({where})" if where and where.path not in text else text)


def _next_step(record: Record) -> str:
    return re.sub(r"(?<!\.)\.$", "", record.verdict.next_step)


def _test_file(record: Record) -> str:
    if record.is_pytest:
        return file_of(record.nodeid)
    return record.failure.frames[0].path if record.failure.frames else ""
