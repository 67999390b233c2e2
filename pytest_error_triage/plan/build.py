"""From the records of a run to its report."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_error_triage import fixers
from pytest_error_triage.config.settings import Settings
from pytest_error_triage.model import (
    Card,
    Cause,
    ErrorType,
    Escalation,
    Failure,
    Invocation,
    Record,
    Report,
    RunIdentity,
    Step,
)
from pytest_error_triage.plan.causes import cause_id, place, same_error
from pytest_error_triage.plan.diagnosed import diagnosed_step
from pytest_error_triage.plan.escalate import escalate
from pytest_error_triage.plan.reproduce import command_for
from pytest_error_triage.text.phrases import count

#: The fixers read source files, so they are asked about the largest causes only.
FIXER_CAUSES = 50
_ORDER = (ErrorType.VALIDATION, ErrorType.CONTEXT, ErrorType.PERMANENT, ErrorType.TRANSIENT)


def build_report(
    records: Iterable[Record],
    *,
    root: Path,
    settings: Settings | None = None,
    invocation: Invocation | None = None,
    run: RunIdentity | None = None,
    tests: int = 0,
    notes: Iterable[str] = (),
    cards: Mapping[str, Card] | None = None,
    repairs: Callable[[Failure], Iterable[Any]] = lambda failure: (),
    on_fault: Callable[[Exception], object] | None = None,
) -> Report:
    """Group the records by cause, and plan what to do about each.

    `cards` are the open cards of earlier runs by id, or None where there is no history.
    `repairs` gives the candidates of other plugins. A fixer's exception goes to `on_fault`.
    """
    groups: dict[str, list[Record]] = {}
    recovered, quarantined = [], []
    for found in sorted(records, key=lambda record: (-len(record.attempts), record.nodeid)):
        record = found._replace(cause=cause_id(found))
        if record.outcome == "recovered":
            recovered.append(record)
        elif record.outcome == "quarantined":
            quarantined.append(record)
        else:
            groups.setdefault(record.cause, []).append(record)

    def repair(lead: Record) -> Step | None:
        if lead.kind not in ("test", "collection"):
            return None
        try:
            failure = lead.failure
            return fixers.plan_step(failure, root, settings or Settings(), repairs(failure))
        except Exception as error:
            if on_fault:
                on_fault(error)
            return None

    causes = []
    for rank, group in enumerate(sorted(groups.values(), key=len, reverse=True)):
        step = repair(group[0]) if rank < FIXER_CAUSES else None
        cause = _cause(group, step, invocation or Invocation())
        causes.append(cause if cards is None else _with_history(cause, cards, root))
    causes.sort(key=lambda cause: _ORDER.index(cause.category))
    return Report(
        tuple(causes), tuple(recovered), tests, tuple(notes), tuple(quarantined), run, invocation
    )


def _cause(records: Sequence[Record], step: Step | None, invocation: Invocation) -> Cause:
    lead = records[0]
    verdict = lead.verdict
    command = command_for(lead, invocation)
    escalated = lead.outcome == "escalated"
    if step is None and not escalated:
        step = _manual_step(lead)
    where = str(place(lead.failure) or lead.nodeid.partition("::")[0])
    return Cause(
        id=lead.cause,
        category=verdict.category,
        where=verdict.endpoint if escalated and verdict.endpoint else where,
        summary=verdict.cause,
        records=tuple(records),
        command=command,
        step=step,
        escalation=escalate(records, command) if escalated else None,
    )


def _manual_step(record: Record) -> Step:
    text, where = re.sub(r"(?<!\.)\.$", "", record.verdict.next_step), record.failure.where
    return Step(f"{text} ({where})" if where and where.path not in text else text)


def _with_history(cause: Cause, cards: Mapping[str, Card], root: Path) -> Cause:
    """Add what the cards know: the cause's age, a diagnosis, and repairs that were given up."""
    known = [
        (card, record.failure)
        for record in cause.records
        if (card := cards.get(record.id)) and same_error(card.record.failure, record.failure)
    ]
    if not known:
        return cause._replace(age="new")
    oldest = min((card for card, _ in known), key=lambda card: card.first_seen)
    day = time.strftime("%Y-%m-%d", time.localtime(oldest.first_seen))
    cause = cause._replace(age=f"since {day}, {count(oldest.runs + 1, 'run')}")
    for card, failure in known:
        if card.diagnosis and card.diagnosis.verdict != "passes":
            step = diagnosed_step(card.diagnosis, cause.step)
            cause = cause._replace(step=step, command=card.diagnosis.command)
        if card.struck_out and card.tried_on == fixers.fingerprint(failure, root):
            manual = cause.step and cause.step._replace(automatic=False)
            return cause._replace(escalation=card.escalation, step=manual)
    return cause


def card_plan(
    record: Record, cause: Cause | None, invocation: Invocation
) -> tuple[str, Step | None, Escalation | None]:
    """A cause's command, step and escalation, as they apply to one of its tests."""
    command = command_for(record, invocation)
    if cause is None:
        return command, None, None
    if record is cause.records[0]:
        return cause.command, cause.step, cause.escalation
    escalation = escalate([record], command) if record.outcome == "escalated" else cause.escalation
    return command, cause.step, escalation
