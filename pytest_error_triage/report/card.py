"""One card in words: what happened, and what to do about it."""

from __future__ import annotations

import time
from collections.abc import Iterator

from pytest_error_triage.model import Card, ErrorType
from pytest_error_triage.plan.escalate import attempts_told, held_back
from pytest_error_triage.report.wording import step_text
from pytest_error_triage.text.phrases import count, one_line, sentence

_MEANINGS = {
    ErrorType.TRANSIENT: "waiting may end it, so it is worth running the same thing again",
    ErrorType.PERMANENT: "no rerun ends it; a person has to change the environment or an account",
    ErrorType.VALIDATION: "the code or the test has to change, so it is not rerun",
    ErrorType.CONTEXT: "a language model's input is longer than the model accepts",
}
_PHASES = {
    "setup": "while it was being set up",
    "teardown": "while it was being torn down",
    "collect": "while it was being imported",
}

Section = tuple[str, list[str]]


def explanation(card: Card, history: list[str]) -> Iterator[Section]:
    """`history` has a line for each recent run of the test."""
    record = card.record
    failure, verdict = record.failure, record.verdict
    how = filter(None, ("It failed", _PHASES.get(failure.phase), failure.where and "at"))
    happened = [
        f"{' '.join(how)} {failure.where or ''}".rstrip() + f": {sentence(verdict.cause)}",
        f"Error: {one_line(verdict.error or verdict.cause, 600)}",
    ]
    if len(record.attempts) > 1:
        happened += attempts_told(record)
    yield "What happened", [*happened, *held_back([record])]
    if verdict.rule == "unrecognised":
        why = "No rule recognised this error, and what is not recognised is never rerun."
    else:
        why = f"The rule {verdict.rule} matched. Its evidence: {sentence(verdict.evidence)}"
    meaning = f"{verdict.category} means that {_MEANINGS[verdict.category]}."
    yield f"Why it is {verdict.category}", [why, meaning]
    if diagnosis := card.diagnosis:
        yield "Diagnosis", [f"{diagnosis.verdict}: {diagnosis.detail}", diagnosis.command]
    if card.tries:
        yield "Repairs tried", [f"{tried.what}: {tried.result}" for tried in card.tries]
    if card.step:
        yield "Plan", [step_text(card.step)]
    if card.escalation:
        cause = f"Probable cause: {sentence(card.escalation.probable_cause)}"
        yield "Escalation", [cause, *card.escalation.actions]
    seen = f"First seen {moment(card.first_seen)}; failed in {count(card.runs, 'run')}."
    yield "History", [seen, *history]


def guidance(card: Card) -> Iterator[tuple[str, str]]:
    """Each step, with the command to type for it if there is one."""
    record, verdict = card.record, card.record.verdict
    if card.status == "resolved":
        yield "Nothing has to be done: it passed in the end.", ""
        if record.outcome == "recovered" and record.kind == "test":
            yield "To see whether it is flaky on its own:", f"error-triage diagnose {card.id}"
        return
    if card.command:
        yield f"See the failure ({verdict.cause}):", card.command
    polluted = card.diagnosis is not None and bool(card.diagnosis.polluters)
    if card.step and card.step.automatic:
        yield (
            f"Let triage show the change ({card.step.text}), and ask:",
            f"error-triage fix {card.id}",
        )
    elif card.step:
        yield sentence(_capital(card.step.text)), ""
    for action in card.escalation.remedies if card.escalation and not polluted else ():
        yield action, _command_for(card) if action == sentence(verdict.next_step) else ""
    if verdict.category is ErrorType.CONTEXT and record.kind == "test":
        yield "Or, if the test may drop old turns, send `triage.fit(prompt)` (a fixture).", ""
    elif verdict.rule == "assertion" and record.kind == "test" and not card.diagnosis:
        yield "If it passes on its own, look for the reason:", f"error-triage diagnose {card.id}"
    if polluted:
        yield "Check it after its polluter, which resolves the card:", f"{card.command} --triage"
    elif record.kind != "foreign":
        yield "Check it, which resolves the card:", f"error-triage retry {card.id}"


def next_command(card: Card) -> str:
    """Choose the one command that takes a card furthest."""
    if card.step and card.step.automatic:
        return f"error-triage fix {card.id}"
    if card.suspects and not card.suspects[0].proven and card.suspects[0].kind == "code":
        return "error-triage blame"
    if card.record.verdict.category is ErrorType.TRANSIENT and card.record.kind != "foreign":
        return f"error-triage retry {card.id}"
    return f"error-triage {'guide' if card.escalation else 'explain'} {card.id}"


def _command_for(card: Card) -> str:
    verdict = card.record.verdict
    if verdict.rule == "env-unset" and verdict.subject.isidentifier():
        return f"export {verdict.subject}=..."
    return ""


def _capital(text: str) -> str:
    """Begin with a capital, unless the first word is a name from the code."""
    return text[:1].upper() + text[1:] if text.partition(" ")[0].isalpha() else text


def moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
