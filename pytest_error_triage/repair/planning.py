"""Work out what may be tried for each job, without running anything."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pytest_error_triage import fixers
from pytest_error_triage.config.settings import Settings
from pytest_error_triage.fixers import Candidate, cheat_checks, paths
from pytest_error_triage.fixers.code.index import Index
from pytest_error_triage.model import (
    ErrorType,
)
from pytest_error_triage.repair.job import Job, Proposal, from_records, most_tries
from pytest_error_triage.system.budget import Budget, OutOfTime
from pytest_error_triage.system.edits import Change, content

#: The fixers' budget of work for one summary.
PLANNING_SECONDS = 60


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
    """Return the jobs with their proposals, questions and manual steps.

    Among a suspect's errors, each one that a built-in fixer can repair becomes a job of its own.
    """
    index, budget = Index(view), Budget(PLANNING_SECONDS)
    planned: list[Job] = []
    by_error: dict[tuple[str, str], Job] = {}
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
                command = f"error-triage fix {part.records[0].id}"
                part.manual = f"the search for a repair ran out of time; try `{command}`"
        repairable = [part for part in parts if part.proposals]
        rest: dict[ErrorType, Job] = {}
        for part in (part for part in parts if not part.proposals):
            first = rest.setdefault(part.failure.verdict.category, part)
            # Where a built-in fixer has a repair, the plan's automatic step was not a plugin's.
            first.asks_plugins &= not repairable
            if part is not first:
                first.records += part.records
                first.questions += part.questions
        for part in repairable:
            # Two causes may share an error, if one of them has a second bug behind it.
            twin = by_error.setdefault((part.where, part.failure.verdict.cause), part)
            if twin is not part and _is_same_repair(part, twin):
                twin.records += part.records
            else:
                planned.append(part)
        planned += rest.values()
    return planned


def _is_same_repair(one: Job, other: Job) -> bool:
    changes = [[proposal.changes for proposal in job.proposals] for job in (one, other)]
    return one.invocation == other.invocation and changes[0] == changes[1]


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


def proposal_to_ask_about(
    job: Job, root: Path, index: Index, settings: Settings
) -> Proposal | None:
    """Return the built-in repair that takes a typed yes, if there is one."""
    found = fixers.candidates(job.failure, index, speculate=False)
    vetted = (vet(candidate, job, root, index.root, settings, "built-in") for candidate in found)
    return next((p for p in vetted if p.doubt and p.changes and not p.refusal), None)
