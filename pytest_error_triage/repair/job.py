"""Group failures into jobs, and count the tries that each has had."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage import fixers
from pytest_error_triage.config.settings import Settings
from pytest_error_triage.fixers import Candidate
from pytest_error_triage.fixers.code.index import Index
from pytest_error_triage.model import (
    Card,
    Escalation,
    Failure,
    Invocation,
    Record,
    Step,
    Suspect,
    Try,
)
from pytest_error_triage.plan import cause_id, same_error
from pytest_error_triage.plan.causes import causes_of
from pytest_error_triage.plan.reproduce import command_for
from pytest_error_triage.system.edits import Changes
from pytest_error_triage.text.phrases import one_line, sentence

MOST_TRIES = 3
OPEN = ("failed", "escalated")


class Proposal(NamedTuple):
    """A candidate that has been through the gates."""

    candidate: Candidate
    changes: Changes
    refusal: str = ""
    #: Why it takes a typed yes of its own.
    doubt: str = ""
    #: "built-in", "plugin" or "external".
    author: str = "built-in"


@dataclass(eq=False)
class Job:
    """The failures that one repair should end, and what has been and may be tried for them."""

    records: list[Record]
    invocation: Invocation
    #: The job whose repair brought this failure to light.
    parent: Job | None = None
    #: What the run's fix plan said.
    step: Step | None = None
    #: The change or upgrade that the run blamed. Its records may then have different errors.
    suspect: Suspect | None = None
    tries: list[Try] = field(default_factory=list)
    proposals: list[Proposal] = field(default_factory=list)
    #: The records of each error whose repair takes a typed yes, as a new expectation does.
    questions: list[list[Record]] = field(default_factory=list)
    #: Why it is left to a person, if it is.
    manual: str = ""
    asks_plugins: bool = False
    asks_external: bool = False

    @property
    def failure(self) -> Failure:
        return self.records[0].failure

    @property
    def tests(self) -> list[str]:
        return [record.nodeid for record in self.records if record.is_pytest]

    @property
    def where(self) -> str:
        return str(self.failure.where or self.records[0].nodeid)

    @property
    def automatic(self) -> bool:
        return self.asks_plugins or bool(self.proposals)

    @property
    def guesses(self) -> bool:
        return any(proposal.candidate.guess for proposal in self.proposals[:1])

    def descends_from(self, other: Job) -> bool:
        return self is other or bool(self.parent and self.parent.descends_from(other))


def most_tries(settings: Settings) -> int:
    return min(settings.safety.max_auto_retries, MOST_TRIES)


def from_cards(cards: Iterable[Card], root: Path) -> list[Job]:
    index = Index(root)
    by_id = {card.id: card for card in cards}
    jobs = []
    for cause in causes_of(by_id.values()):
        group = [by_id[record.id] for record in cause.records]
        newest = max(group, key=lambda card: card.run)
        job = Job(list(cause.records), newest.invocation, step=cause.step)
        job.suspect = next(iter(cause.suspects), None)
        tried = max(group, key=lambda card: len(card.tries))
        if tried.tries and tried.tried_on == fixers.fingerprint(tried.record.failure, index):
            job.tries = list(tried.tries)
        jobs.append(job)
    return jobs


def from_records(
    records: Iterable[Record], invocation: Invocation, parent: Job | None
) -> list[Job]:
    """Make one job for each error."""
    groups: dict[str, list[Record]] = {}
    for record in records:
        groups.setdefault(cause_id(record._replace(cause="")), []).append(record)
    return [Job(group, invocation, parent) for group in groups.values()]


def with_tries(
    job: Job, failures: Mapping[str, Failure], index: Index, settings: Settings, card: Card
) -> Card:
    """Give a card that still shows its failure the job's tries, and escalate it after the last."""
    failure = failures[card.id]
    if card.status not in OPEN or not same_error(card.record.failure, failure):
        return card
    card = card._replace(tries=tuple(job.tries), tried_on=fixers.fingerprint(failure, index))
    if len(job.tries) < most_tries(settings):
        return card._replace(struck_out=False)
    return card._replace(struck_out=True, status="escalated", escalation=escalation(job))


def escalation(job: Job) -> Escalation:
    verdict = job.failure.verdict
    command = command_for(job.records[0], job.invocation)
    return Escalation(
        category=verdict.category,
        failures=len(job.tries),
        error=one_line(verdict.error or verdict.cause, 300),
        tried=tuple(f"{attempt.what}: {attempt.result}" for attempt in job.tries),
        probable_cause=f"more than a simple mistake lies behind {verdict.cause} at {job.where}",
        actions=(sentence(verdict.next_step), f"Then run `{command}`."),
        command=command,
    )
