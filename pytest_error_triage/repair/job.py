"""Group failures into jobs, and work out what may be tried for each."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage import fixers
from pytest_error_triage.config.settings import Settings
from pytest_error_triage.experiment.edits import Change, Changes, content
from pytest_error_triage.fixers import Candidate, paths
from pytest_error_triage.fixers.budget import Budget, OutOfTime
from pytest_error_triage.fixers.code.index import Index
from pytest_error_triage.model import (
    Card,
    ErrorType,
    Escalation,
    Failure,
    Invocation,
    Record,
    Step,
    Suspect,
    Try,
)
from pytest_error_triage.plan import cause_id, same_error
from pytest_error_triage.plan.reproduce import command_for
from pytest_error_triage.repair import cheat_checks
from pytest_error_triage.text.phrases import one_line, sentence

MOST_TRIES = 3
#: The fixers' budget of work for one summary.
PLANNING_SECONDS = 60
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
        return [record.nodeid for record in self.records if record.kind in ("test", "collection")]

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
    groups: dict[str, list[Card]] = {}
    for card in cards:
        groups.setdefault(card.cause, []).append(card)
    jobs = []
    for group in groups.values():
        newest = max(group, key=lambda card: card.run)
        job = Job([card.record for card in group], newest.invocation, step=newest.step)
        job.suspect = next(iter(newest.suspects), None)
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


def vet(
    candidate: Candidate, job: Job, root: Path, view: Path, settings: Settings, author: str
) -> Proposal:
    """Put a candidate, which was worked out on the files in `view`, through the gates."""
    if obstacle := fixers.obstacle(candidate, root, settings):
        return Proposal(candidate, {}, obstacle, author=author)
    changes = {
        paths.resolved(root, path) or path: Change(content(view / path), data)
        for path, data in candidate.files.items()
    }
    review = cheat_checks.review(changes, job.failure, external=author == "external")
    doubt = review.doubt or ("it changes what a test expects" if candidate.expectation else "")
    return Proposal(candidate, changes, review.refusal, doubt, author)


def plan(jobs: Iterable[Job], root: Path, view: Path, settings: Settings) -> list[Job]:
    """Work out what may be tried, and run nothing.

    Among a suspect's errors, each one that a built-in fixer can repair becomes a job of its own.
    """
    index, budget, planned = Index(view), Budget(PLANNING_SECONDS), []
    for job in jobs:
        errors = from_records(job.records, job.invocation, None) if job.suspect else [job]
        errors.sort(key=lambda error: -len(error.records))
        parts = [
            replace(job, records=error.records, tries=[*job.tries], questions=[])
            for error in errors
        ]
        for part in parts:
            try:
                with budget.spend():
                    _plan_one(part, root, index, settings)
            except OutOfTime:
                name = part.records[0].id
                part.manual = (
                    f"the search for a repair ran out of time; try `error-triage fix {name}`"
                )
        repairable = [part for part in parts if part.proposals]
        rest: dict[ErrorType, Job] = {}
        for part in (part for part in parts if not part.proposals):
            first = rest.setdefault(part.failure.verdict.category, part)
            # Where a built-in fixer has a repair, the plan's automatic step was not a plugin's.
            first.asks_plugins &= not repairable
            if part is not first:
                first.records += part.records
                first.questions += part.questions
        planned += [*repairable, *rest.values()]
    return planned


def _plan_one(job: Job, root: Path, index: Index, settings: Settings) -> None:
    verdict = job.failure.verdict
    found = fixers.candidates(job.failure, index)
    if not job.tests:
        found = [c for c in found if c.package and c.package.installer == "npm"]
    # A new expectation is vetted only when it is asked about, as a run may have thousands.
    vetted = [
        vet(c, job, root, index.root, settings, "built-in") for c in found if not c.expectation
    ]
    usable = [
        p for p in vetted if not (p.refusal or p.doubt) and (p.changes or p.candidate.package)
    ]
    tried = {attempt.what for attempt in job.tries}
    usable.sort(key=lambda p: p.candidate.description in tried)
    left = max(most_tries(settings) - len(job.tries), 0)
    job.proposals = usable[:left]
    if left and (any(c.expectation and c.files for c in found) or any(p.doubt for p in vetted)):
        job.questions = [[*job.records]]
    built_in = fixers.step_for(found, index.root, settings)
    blocked = [p for p in vetted if p.refusal and not p.candidate.speculative]
    if not left and job.tries:
        job.manual = f"escalated after {len(job.tries)} tries; `error-triage explain` has them"
    elif blocked and not job.proposals:
        job.manual = fixers.by_hand(blocked[0].candidate, blocked[0].refusal)
    elif job.suspect and job.step and not job.step.automatic:
        job.manual = job.step.text
    else:
        job.manual = built_in.text if built_in and not built_in.automatic else verdict.next_step
    code = verdict.category is ErrorType.VALIDATION and bool(job.tests and left)
    # The run asked the plugins, which cannot be asked again before the user agrees.
    promised = bool(job.step and job.step.automatic) and not (built_in and built_in.automatic)
    job.asks_plugins = code and promised and not blocked
    job.asks_external = code and bool(settings.fix.command) and (job.automatic or not blocked)


def doubted(job: Job, root: Path, index: Index, settings: Settings) -> Proposal | None:
    """Return the built-in repair that takes a typed yes, if there is one."""
    found = fixers.candidates(job.failure, index, speculate=False)
    vetted = (vet(candidate, job, root, index.root, settings, "built-in") for candidate in found)
    return next((p for p in vetted if p.doubt and p.changes and not p.refusal), None)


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
