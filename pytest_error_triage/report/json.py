"""The report as JSON. report.schema.json describes it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from pytest_error_triage.model import (
    Attempt,
    Card,
    Cause,
    ErrorType,
    Failure,
    Record,
    Report,
    Suspect,
)
from pytest_error_triage.report.wording import next_command

#: Raised when a key is removed or changes its meaning. New keys may come without it.
VERSION = 1
_MOVES = ("fixed", "failing", "broken", "silenced")


def render(report: Report) -> str:
    document = {
        "version": VERSION,
        "result": report.result,
        "counts": counts(report),
        "waited": round(report.waited, 3),
        "causes": [_cause(cause) for cause in report.causes],
        "recovered": [_test(record) for record in report.recovered],
        "notes": report.notes,
        "quarantined": [_test(record) for record in report.quarantined],
        "baseline": report.baseline,
        "unfinished": report.unfinished,
        "unrun": report.unrun,
        "since_last": {name: getattr(report.since_last, name) for name in _MOVES},
    }
    return json.dumps(document, indent=2) + "\n"


def counts(report: Report) -> dict[str, Any]:
    categories = dict.fromkeys(map(str, ErrorType), 0)
    for cause in report.causes:
        for record in cause.records:
            categories[record.verdict.category.value] += 1
    return {
        "tests": report.tests,
        "failing": report.failing,
        "recovered": len(report.recovered),
        "causes": len(report.causes),
        "categories": categories,
        "quarantined": len(report.quarantined),
    }


def card_fields(cards: Sequence[Card], causes: Sequence[Cause]) -> dict[str, Any]:
    """Describe one card, with a cause for each environment in which it is open."""
    card = cards[0]
    return {
        "id": card.id,
        "nodeid": card.nodeid,
        "status": card.status,
        "causes": [_cause(cause) for cause in causes],
        "traceback": card.record.failure.text,
        "output": card.record.output,
    }


def _cause(cause: Cause) -> dict[str, Any]:
    return {
        "id": cause.id,
        "category": cause.category,
        "action": cause.category.action,
        "where": cause.where,
        "summary": cause.summary,
        "command": cause.command,
        "age": cause.age,
        "fix_plan": cause.step._asdict() if cause.step else None,
        "escalation": cause.escalation._asdict() if cause.escalation else None,
        "tests": [_test(record) for record in cause.records],
        "suspects": [suspect_fields(suspect) for suspect in cause.suspects],
        "owners": cause.owners,
        "new": cause.new,
        "next_command": next_command(cause),
        "origin": cause.origin,
        "not_tried": cause.not_tried,
        "environments": cause.environments._asdict(),
    }


def suspect_fields(suspect: Suspect) -> dict[str, Any]:
    own = ["name", "was", "now"]
    if suspect.kind == "code":
        own = ["path", "line", "diff"]
        own += [name for name in ("end_line", "commit", "author") if getattr(suspect, name)]
    return {name: getattr(suspect, name) for name in ("kind", *own, "proven", "likely", "reason")}


def _test(record: Record) -> dict[str, Any]:
    return {
        "id": record.id,
        "nodeid": record.nodeid,
        "kind": record.kind,
        "outcome": record.outcome,
        "category": record.verdict.category,
        "stop": record.stop,
        "attempts": [_attempt(attempt) for attempt in record.attempts],
        "flaky": record.flaky,
        "quarantine": record.quarantine._asdict() if record.quarantine else None,
    }


def _attempt(attempt: Attempt) -> dict[str, Any]:
    return {
        "seconds": round(attempt.seconds, 3),
        "waited": round(attempt.waited, 3),
        "note": attempt.note,
        "failures": [_failure(failure) for failure in attempt.failures],
    }


def _failure(failure: Failure) -> dict[str, Any]:
    verdict, where = failure.verdict, failure.where
    return {
        "phase": failure.phase,
        "category": verdict.category,
        "rule": verdict.rule,
        "evidence": verdict.evidence,
        "error": verdict.error,
        "file": where.path if where else None,
        "line": (where.line or None) if where else None,
        "found_in": failure.found_in,
        "symptom": failure.symptom,
        "hidden": [
            {"source": other.source, "error": other.error, "where": str(other.where or "")}
            for other in failure.hidden
        ],
        "excerpt": failure.excerpt,
    }
