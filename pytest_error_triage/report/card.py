"""Put one card into words: what happened, and what to do about it."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytest_error_triage.classify import meanings
from pytest_error_triage.model import (
    Card,
    Cause,
    Diagnosis,
    ErrorType,
    History,
    RunIdentity,
    Suspect,
)
from pytest_error_triage.plan.escalate import describe_attempts, describe_stops
from pytest_error_triage.report.wording import environments_text, next_command, step_text
from pytest_error_triage.text.phrases import capitalised, command_line, count, one_line, sentence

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

_DIFF_STYLES = {"-": "red", "+": "green"}


class Verbatim(NamedTuple):
    """A command, a node id or a line of code, which must not be wrapped."""

    text: str
    style: str = "cyan"


Line = str | Verbatim


def explanation(
    card: Card, cause: Cause, runs: Sequence[str], in_ci: RunIdentity | None
) -> Iterator[tuple[str, list[Line]]]:
    """Give the title and lines of each section.

    `cause` is that of this card alone. `runs` has a line for each recent run. `in_ci` is the
    failing run, if that was imported.
    """
    sections = {
        "What happened": _what_happened(card),
        "Environments": _environments(cause),
        "Hidden errors, which do not explain the failure": _hidden_errors(card),
        "Suspects": (line for suspect in card.suspects for line in _suspect(suspect)),
        f"Why it is {card.record.verdict.category}": _category(card),
        "Origin": _origin(cause),
        "Diagnosis": _diagnosis(card.diagnosis) if card.diagnosis else (),
        "Repairs tried": (f"{tried.what}: {tried.result}" for tried in card.tries),
        "Plan": [step_text(card.step)] if card.step else (),
        "Escalation": _escalation(card),
        "Quarantine": _quarantine(card),
        "Owners": [" ".join(card.owners)] if card.owners else (),
        "In CI": _ci_run(card, in_ci) if in_ci else (),
        "History": _history(card, card.record.history or History(), runs),
        "Reproduce it": [Verbatim(command)] if (command := _reproducer(card)) else (),
    }
    for title, found in sections.items():
        if lines := list(found):
            yield title, lines


def _reproducer(card: Card) -> str:
    found = card.diagnosis
    return found.command if found and found.verdict != "passes" else card.command


def _what_happened(card: Card) -> Iterator[Line]:
    record = card.record
    failure, verdict = record.failure, record.verdict
    how = ("It failed", _PHASES.get(failure.phase), failure.where and f"at {failure.where}")
    yield f"{' '.join(filter(None, how))}: {sentence(verdict.cause)}"
    found = f", found in {failure.found_in}" if failure.found_in else ""
    yield f"Error{found}: {one_line(verdict.error or verdict.cause, 600)}"
    if failure.symptom:
        yield f"The test saw: {one_line(failure.symptom, 600)}"
    yield from (Verbatim(f"  {line}", "dim") for line in failure.excerpt.splitlines())
    if len(record.attempts) > 1:
        yield from describe_attempts(record)
    yield from describe_stops([record])


def _environments(cause: Cause) -> Iterator[Line]:
    if where := environments_text(cause):
        yield f"It {where}."
    if differences := cause.environments.differences:
        yield f"Where it fails: {'; '.join(differences)}."


def _origin(cause: Cause) -> Iterator[Line]:
    if cause.origin == "base":
        yield "It fails in the same way at the base."
    yield from (sentence(capitalised(text)) for text in cause.not_tried)


def _hidden_errors(card: Card) -> Iterator[Line]:
    for hidden in card.record.failure.hidden:
        place = f", at {hidden.where}" if hidden.where else ""
        yield f"In {hidden.source}{place}: {one_line(hidden.error, 300)}"


def _suspect(suspect: Suspect) -> Iterator[Line]:
    reason = f" ({suspect.reason})" if suspect.reason else ""
    commit = f", from {suspect.commit[:7]} by {suspect.author}" if suspect.commit else ""
    yield f"{suspect.certainty.capitalize()}: {suspect}{reason}{commit}"
    yield from (Verbatim(f"  {line}", _DIFF_STYLES.get(line[:1], "")) for line in suspect.diff)


def _category(card: Card) -> Iterator[Line]:
    verdict = card.record.verdict
    if meanings.is_unrecognised(verdict):
        yield "No rule recognised this error, and what is not recognised is never rerun."
    elif verdict.evidence:
        yield f"The rule {verdict.rule} matched. Its evidence: {sentence(verdict.evidence)}"
    yield f"{verdict.category} means that {_MEANINGS[verdict.category]}."


def diagnosis_text(diagnosis: Diagnosis) -> str:
    kind = f" ({diagnosis.kind})" if diagnosis.kind and diagnosis.verdict == "flaky" else ""
    return f"{diagnosis.verdict}{kind}: {diagnosis.detail}"


def _diagnosis(diagnosis: Diagnosis) -> Iterator[Line]:
    yield diagnosis_text(diagnosis)
    yield from (Verbatim(f"Polluter: {polluter}", "") for polluter in diagnosis.polluters)
    if diagnosis.setter:
        yield Verbatim(f"Needs: {diagnosis.setter}", "")
    if diagnosis.state:
        yield f"State: {diagnosis.state}"
    if diagnosis.repair:
        yield f"The usual repair: {sentence(diagnosis.repair)}"


def _escalation(card: Card) -> Iterator[Line]:
    if card.escalation:
        yield f"Probable cause: {sentence(card.escalation.probable_cause)}"
        yield from card.escalation.remedies


def _quarantine(card: Card) -> Iterator[Line]:
    if entry := card.record.quarantine:
        yield f"Until {entry.until}, its failure does not fail the run."
        fields = {"Entry": entry.test, "Owner": entry.owner, "Reason": entry.reason}
        yield from (f"{name}: {value}" for name, value in fields.items() if value)


def _ci_run(card: Card, run: RunIdentity) -> Iterator[Line]:
    facts = {
        "job": run.ci_job,
        "branch": run.branch,
        "commit": run.commit[:10],
        "Python": run.python,
    }
    if known := [f"{name} {value}" for name, value in facts.items() if value]:
        yield one_line(", ".join(known), 400)
    if conditions := [f"{name}={value}" for name, value in run.conditions if value]:
        yield one_line(", ".join(conditions), 400)
        yield "To run it under those that can be restored:"
        yield Verbatim(f"error-triage retry {card.id}")


def _history(card: Card, history: History, runs: Sequence[str]) -> Iterator[Line]:
    yield f"First seen {moment(card.first_seen)}; failed in {count(card.runs, 'run')}."
    if history.flaky_failures:
        yield (
            "Flaky: it has both passed and failed on the same code"
            f" (failed {history.flaky_failures} of {count(history.flaky_runs, 'run')})."
        )
    yield from runs


def guidance(card: Card) -> Iterator[tuple[str, str]]:
    """Give each step, with the command to type for it if there is one."""
    record, verdict = card.record, card.record.verdict
    if card.status == "resolved":
        yield "Nothing has to be done: it passed in the end.", ""
        if record.outcome == "recovered" and record.kind == "test":
            yield "To see whether it is flaky on its own:", f"error-triage diagnose {card.id}"
        return
    if command := _reproducer(card):
        yield f"See the failure ({verdict.cause}):", command
    if card.suspects and card.suspects[0].awaits_proof:
        yield f"Find out whether the change at {card.suspects[0]} broke it:", "error-triage why"
    if card.step and card.step.automatic:
        show = f"Let triage show the change ({card.step.text}), and ask:"
        yield show, f"error-triage fix {card.id}"
    elif card.step:
        yield sentence(_capital(card.step.text)), ""
    has_lead = card.diagnosis or card.suspects
    polluted = card.diagnosis is not None and bool(card.diagnosis.polluters)
    remedies = card.escalation.remedies if card.escalation and not polluted else ()
    for number, remedy in enumerate(remedies, 1):
        yield remedy, _command_for(card) if number == len(remedies) else ""
    if verdict.category is ErrorType.CONTEXT and record.kind == "test":
        yield "Or, if the test may drop old turns, send `triage.fit(prompt)` (a fixture).", ""
    elif meanings.is_assertion(verdict) and record.kind == "test" and not has_lead:
        yield "Look for the reason by experiment:", f"error-triage why {card.id}"
    if record.kind == "run":
        yield "Run the tests again: a green run resolves the card.", ""
    elif record.kind != "foreign":
        yield "Check it, which resolves the card:", f"error-triage retry {card.id}"


def command_to_type(cause: Cause) -> str:
    """Choose the command that the report would, or else the one that says or does most."""
    lead = cause.records[0]
    verb = "guide" if cause.escalation else "explain"
    if cause.category is ErrorType.TRANSIENT and lead.kind not in ("foreign", "run"):
        verb = "retry"
    which = "--all" if verb == "retry" and len(cause.records) > 1 else lead.id
    return next_command(cause._replace(command=command_line([cause.program, verb, which])))


def _command_for(card: Card) -> str:
    verdict = card.record.verdict
    if meanings.is_unset_variable(verdict) and verdict.subject.isidentifier():
        return f"export {verdict.subject}=..."
    return ""


def _capital(text: str) -> str:
    """Begin with a capital, unless the first word is a name from the code."""
    return capitalised(text) if text.partition(" ")[0].isalpha() else text


def moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
