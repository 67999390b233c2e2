"""Turn the records of a run into its report."""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
    Suspect,
)
from pytest_error_triage.model.nodeids import file_of
from pytest_error_triage.plan.causes import cause_id, unchanged_cards, where_to_look
from pytest_error_triage.plan.diagnosed import diagnosed_step
from pytest_error_triage.plan.escalate import escalate
from pytest_error_triage.plan.leftovers import leftovers_step
from pytest_error_triage.plan.owners import Owners
from pytest_error_triage.plan.reproduce import command_for
from pytest_error_triage.plan.suspected import (
    shared_suspects,
    still_present,
    suspect_id,
    with_suspects,
)
from pytest_error_triage.text.phrases import count

if TYPE_CHECKING:
    from pytest_error_triage.plan.advice import Adviser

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
    suspects: Mapping[str, Sequence[Suspect]] | None = None,
    repairs: Callable[[Failure], Iterable[Any]] = lambda failure: (),
    on_fault: Callable[[Exception], object] | None = None,
) -> Report:
    """Group the records by cause, and plan what to do about each.

    `cards` are the open cards of earlier runs by id, or None where there is no history.
    `suspects` are by node id. With None, an unchanged failure keeps those of its card.
    `repairs` gives the candidates of other plugins. A fixer's exception goes to `on_fault`.
    """
    # Imported here, so that the rest of this package can be had without the fixers.
    from pytest_error_triage.plan.advice import Adviser

    ordered = sorted(records, key=lambda record: (-len(record.attempts), record.nodeid))
    unchanged = unchanged_cards(ordered, cards or {})
    if suspects is None:
        suspects = {test: still_present(card.suspects, run) for test, card in unchanged.items()}
    groups: dict[str, list[Record]] = {}
    aside: dict[str, list[Record]] = {"recovered": [], "quarantined": []}
    for record in ordered:
        found = () if record.outcome in aside else suspects.get(record.nodeid)
        key = suspect_id(found) if found else cause_id(record, root)
        group = aside[record.outcome] if record.outcome in aside else groups.setdefault(key, [])
        group.append(record._replace(cause=key))

    adviser = Adviser(root, settings or Settings(), repairs, on_fault)
    owners_of = Owners(root).of
    causes = []
    for group in map(_typical_first, sorted(groups.values(), key=len, reverse=True)):
        cause = _cause(group, adviser.step(group[0]), invocation or Invocation())
        cause = with_suspects(cause, shared_suspects([suspects.get(r.nodeid, ()) for r in group]))
        cause = cause._replace(owners=_owners(cause, owners_of))
        causes.append(cause if cards is None else _with_history(cause, unchanged, adviser))
    causes.sort(key=lambda cause: (not cause.new, _ORDER.index(cause.category)))
    return Report(
        causes=tuple(causes),
        recovered=tuple(aside["recovered"]),
        tests=tests,
        notes=(*notes, *adviser.notes),
        quarantined=tuple(aside["quarantined"]),
        run=run,
        invocation=invocation,
    )


def _typical_first(records: list[Record]) -> list[Record]:
    """Lead with the commonest error. One change can bring about errors of many kinds."""
    if len(records) == 1:
        return records
    errors = [(verdict.category, verdict.error_type) for verdict in (r.verdict for r in records)]
    if len(records[0].attempts) > 1 and len({category for category, _ in errors}) == 1:
        return records  # the first was tried hardest
    [(commonest, _)] = Counter(errors).most_common(1)
    lead = errors.index(commonest)
    return [records[lead], *records[:lead], *records[lead + 1 :]]


def _cause(records: Sequence[Record], step: Step | None, invocation: Invocation) -> Cause:
    lead = records[0]
    verdict = lead.verdict
    command = command_for(lead, invocation)
    escalated = lead.outcome == "escalated"
    if not (step and step.automatic):
        step = leftovers_step(lead) or _flaky_step(records) or step
    if step is None and not escalated:
        step = _manual_step(lead)
    return Cause(
        id=lead.cause,
        category=verdict.category,
        where=where_to_look(lead),
        summary=verdict.cause,
        records=tuple(records),
        command=command,
        step=step,
        escalation=escalate(records, command) if escalated else None,
    )


def _flaky_step(records: Sequence[Record]) -> Step | None:
    """A flaky test's error is only a symptom, so the advice for that error would mislead."""
    if not all(record.flaky for record in records):
        return None
    return Step("Find what decides the result: the same code has both passed and failed")


def _manual_step(record: Record) -> Step:
    text, where = re.sub(r"(?<!\.)\.$", "", record.verdict.next_step), record.failure.where
    return Step(f"{text} ({where})" if where and where.path not in text else text)


def _owners(cause: Cause, owners_of: Callable[[str], tuple[str, ...]]) -> tuple[str, ...]:
    """Give the owners of the suspect line, or else those of the failing tests."""
    if cause.suspects and cause.suspects[0].path and (found := owners_of(cause.suspects[0].path)):
        return found
    paths = dict.fromkeys(map(_test_file, cause.records))
    return tuple(dict.fromkeys(owner for path in paths if path for owner in owners_of(path)))


def _test_file(record: Record) -> str:
    if record.is_pytest:
        return file_of(record.nodeid)
    return record.failure.frames[0].path if record.failure.frames else ""


def _with_history(cause: Cause, unchanged: Mapping[str, Card], adviser: Adviser) -> Cause:
    """Add what the cards know: the cause's age, a diagnosis, and repairs that were given up."""
    known = [(unchanged[r.nodeid], r.failure) for r in cause.records if r.nodeid in unchanged]
    # A flaky test's failure is no news, unless a change has made it likely.
    likely = bool(cause.suspects and cause.suspects[0].likely)
    new = sum(r.nodeid not in unchanged and (likely or not r.flaky) for r in cause.records)
    age = "new" if new else ""
    # That a flaky test has failed before does not date what broke the sound ones.
    dating = [record for record in cause.records if not record.flaky] or cause.records
    if old := [unchanged[record.nodeid] for record in dating if record.nodeid in unchanged]:
        oldest = min(old, key=lambda card: card.first_seen)
        day = time.strftime("%Y-%m-%d", time.localtime(oldest.first_seen))
        age = f"since {day}, {count(oldest.runs + 1, 'run')}" + (f"; {new:,} new" if new else "")
    cause = cause._replace(age=age, new=new)
    for card, failure in known:
        if card.diagnosis and card.diagnosis.verdict != "passes":
            step = diagnosed_step(card.diagnosis, cause.step)
            cause = cause._replace(step=step, command=card.diagnosis.command, diagnosed=True)
        if adviser.gave_up(card, failure):
            manual = cause.step and cause.step._replace(automatic=False)
            return cause._replace(escalation=card.escalation, step=manual)
    return cause


def card_plan(
    record: Record, cause: Cause | None, invocation: Invocation
) -> tuple[str, Step | None, Escalation | None]:
    """Give a cause's command, step and escalation, as they apply to one of its tests."""
    command = command_for(record, invocation)
    if cause is None:
        return command, None, None
    if record is cause.records[0]:
        return cause.command, cause.step, cause.escalation
    if record.outcome == "escalated":
        return command, cause.step, escalate([record], command)
    return (
        command,
        cause.step,
        None if cause.records[0].outcome == "escalated" else cause.escalation,
    )
