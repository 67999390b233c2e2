"""What a person is told about a failure that only a person can end."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from pytest_error_triage.classify import meanings
from pytest_error_triage.model import ErrorType, Escalation, Record, Stop
from pytest_error_triage.text.phrases import count, duration, one_line, sentence

_WHY_NOT = {
    Stop.BREAKER: "an earlier test had used up its retries on this",
    Stop.BUDGET: "the budget for waiting (--triage-budget) was used up",
    Stop.RETRY_AFTER: "the wait that it asks for exceeds max_delay or the budget",
    Stop.HUNG: "a test that hung gets one rerun at most",
    Stop.SHARED_TEARDOWN: "it failed in the teardown of a shared fixture",
    Stop.OTHER_PLUGIN: "another rerun plugin is in charge",
    Stop.SKIPPED: "a skip or an xfail on a rerun proves nothing",
    Stop.INTERRUPTED: "the run was stopped",
    Stop.NOT_RUN_HERE: "triage did not run it",
    Stop.STAND_IN: "a mock or a stand-in made the error up, so waiting cannot end it",
    Stop.PARAMETERS: "the first attempt changed its parameters",
    Stop.SESSION_TIMEOUT: "the wait would outlast --session-timeout",
    Stop.IN_PROCESS: "what held it up is in its own process, so waiting cannot end it",
    Stop.HIDDEN_BUG: "the attempt also met a bug, which a rerun could hide",
    Stop.PIPED_INPUT: "its input is a pipe, which cannot be read twice; use a file, or /dev/null",
}


def escalate(records: Sequence[Record], command: str) -> Escalation:
    """`records` share a cause, and the first of them was tried hardest."""
    lead = records[0]
    verdict = lead.verdict
    actions = [sentence(verdict.next_step)]
    if lead.stop is Stop.RETRY_AFTER and verdict.retry_after:
        actions.insert(0, f"Come back in {duration(verdict.retry_after)}, as the service asks.")
    if command:
        actions.append(f"Then run `{command}`.")
    return Escalation(
        category=verdict.category,
        failures=sum(bool(attempt.failures) for attempt in lead.attempts),
        error=one_line(verdict.error or verdict.cause, 300),
        tried=(*describe_attempts(lead), *describe_stops(records)),
        probable_cause=_probable_cause(lead),
        actions=tuple(actions),
        attempts=len(lead.attempts),
        command=command,
    )


def describe_attempts(record: Record) -> Iterator[str]:
    for number, attempt in enumerate(record.attempts, 1):
        after = f", after {duration(attempt.waited)}" if attempt.waited else ""
        result = attempt.failure.verdict.cause if attempt.failure else "passed"
        yield f"attempt {number}{after}: {'; '.join(filter(None, (attempt.note, result)))}"


def describe_stops(records: Sequence[Record]) -> Iterator[str]:
    """Say which of these tests got fewer reruns than usual, and why."""
    for stop, tests in Counter(record.stop for record in records).items():
        if stop in _WHY_NOT:
            again = any(len(r.attempts) > 1 for r in records if r.stop is stop)
            further = " further" if again else ""
            which = f"{count(tests, 'test')} " if len(records) > 1 else ""
            yield f"{which}not rerun{further}: {_WHY_NOT[stop]}"


def _probable_cause(record: Record) -> str:
    failure = record.failure
    verdict = failure.verdict
    place = verdict.endpoint or str(failure.where or "")
    if meanings.is_hang(verdict):
        return f"it hung{f' at {place}' if place else ''}: a deadlock, or a call with no time limit"
    if verdict.category is not ErrorType.TRANSIENT or record.stop is Stop.STAND_IN:
        return verdict.cause
    if record.stop is Stop.HIDDEN_BUG and failure.hidden:
        return f"{verdict.cause}, perhaps because of {one_line(failure.hidden[0].error, 120)}"
    if verdict.endpoint and meanings.is_refused(verdict):
        return f"nothing listens on {verdict.endpoint}"
    at = f" at {place}" if place and place not in verdict.cause else ""
    lasting = ", for longer than the reruns lasted" if len(record.attempts) > 2 else ""
    return f"{verdict.cause}{at}{lasting}"
