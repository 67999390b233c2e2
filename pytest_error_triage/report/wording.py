"""The sentences that every view of a report shares."""

from __future__ import annotations

from pytest_error_triage.model import Escalation, Record, Report, Step
from pytest_error_triage.text.phrases import count, duration, plain, sentence

__all__ = [
    "escalation_section",
    "escalation_text",
    "headline",
    "plain",
    "plan_section",
    "recovery_text",
    "step_text",
]


def headline(report: Report) -> str:
    parts = []
    if report.recovered:
        parts.append(f"{len(report.recovered):,} recovered")
    if report.causes:
        still = "still " if report.recovered else ""
        parts.append(f"{report.failing:,} {still}failing from {count(len(report.causes), 'cause')}")
    if report.waited:
        parts.append(f"{duration(report.waited)} spent waiting")
    return f"{report.result}: {', '.join(parts) or 'nothing failed'}"


def step_text(step: Step) -> str:
    return f"{step.text} (risk: {step.risk}; automatic: {'yes' if step.automatic else 'no'})"


def escalation_text(escalation: Escalation) -> str:
    return "\n".join(
        [
            f"{escalation.category}, failed {count(escalation.failures, 'time')}.",
            f"Error: {escalation.error}",
            *(f"Tried: {tried}" for tried in escalation.tried),
            f"Probable cause: {sentence(escalation.probable_cause)}",
            *(f"Next: {action}" for action in escalation.actions),
        ]
    )


def recovery_text(record: Record) -> str:
    """What a recovered test got over. A hang is always named, since it may be a deadlock."""
    failures = (failure for attempt in record.attempts for failure in attempt.failures)
    hang = next((failure for failure in failures if failure.hung), None)
    if hang:
        return f"hung{f' at {hang.where}' if hang.where else ''}; may be a deadlock"
    return record.attempts[-1].note or record.verdict.cause


def plan_section(report: Report) -> str:
    numbered = enumerate(report.causes, 1)
    return "\n".join(f"{n}. {step_text(c.step)}" for n, c in numbered if c.step) or "none"


def escalation_section(report: Report) -> str:
    numbered = enumerate(report.causes, 1)
    texts = (f"{n}. {escalation_text(c.escalation)}" for n, c in numbered if c.escalation)
    return "\n".join(text.replace("\n", "\n   ") for text in texts) or "none"
