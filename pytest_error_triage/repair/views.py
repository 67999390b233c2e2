"""Print the summary that comes before a repair, and the report that ends it."""

import time
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, repeat
from typing import NamedTuple

from pytest_error_triage.config.settings import Settings
from pytest_error_triage.model import Failure, Result, Suspect
from pytest_error_triage.repair.dialogue import Dialogue
from pytest_error_triage.repair.job import Job, Proposal, escalation, most_tries
from pytest_error_triage.repair.proof import named
from pytest_error_triage.report.wording import escalation_text
from pytest_error_triage.system.edits import Changes, diff, size
from pytest_error_triage.text.phrases import command_line, count, duration, one_line

#: Seconds that pytest takes to start, roughly.
_START = 1.0
#: How many failures that `fix` leaves alone are listed.
_MOST_LISTED = 30


class RepairReport(NamedTuple):
    result: Result
    seconds: float
    #: What was done, each with its result.
    actions: Sequence[tuple[str, str]]
    changes: Changes
    remaining: Sequence[Job]
    next_steps: Sequence[str]
    #: Each job, with the repairs that the summary proposed for it.
    plan: Sequence[tuple[Job, Sequence[Proposal]]] = ()


def show_diff(out: Dialogue, changes: Changes) -> None:
    _diff_lines(out, diff(changes))


def show_suspect(out: Dialogue, suspect: Suspect) -> None:
    out.say(f"    {suspect_text(suspect)}")
    _diff_lines(out, suspect.diff)


def suspect_text(suspect: Suspect) -> str:
    reason = f" ({suspect.reason})" if suspect.reason else ""
    return f"Cause, {suspect.certainty}: {suspect}{reason}"


def _diff_lines(out: Dialogue, lines: Iterable[str]) -> None:
    for line in lines:
        style = "dim" if line.startswith(("---", "+++", "@@")) else ""
        out.say(f"      {line}", style or {"+": "green", "-": "red"}.get(line[:1], ""))


def show_proposal(out: Dialogue, label: str, proposal: Proposal) -> None:
    candidate = proposal.candidate
    typed = "; only on a typed yes" if proposal.doubt else ""
    sure = "a guess" if candidate.guess else "unproven"
    out.say(f"{label:>3} {candidate.description} (risk: {candidate.risk}; {sure}{typed})")
    show_diff(out, proposal.changes)


def summary(out: Dialogue, jobs: Sequence[Job], settings: Settings, *, first: bool) -> None:
    title = "Repair summary" if first else "\nRepair summary, continued"
    out.say(f"{title} (mode: {settings.safety.mode})", "bold")
    active = [job for job in jobs if job.automatic or job.asks_external]
    manual = [job for job in jobs if not (job.automatic or job.asks_external)]
    out.say("\nErrors", "bold")
    for number, job in enumerate((*active, *manual[:_MOST_LISTED]), 1):
        _error(out, number, job)
    for line in _more(manual):
        out.say(f"    {line}")
    if active:
        out.say("\nPlan", "bold")
    for number, job in enumerate(active, 1):
        labels = chain([str(number)], repeat("or"))
        later = "its diff is shown before it is tried"
        for proposal in job.proposals:
            show_proposal(out, next(labels), proposal)
        if job.asks_plugins and job.step:
            out.say(f"{next(labels):>3} {job.step.text} (risk: {job.step.risk}; {later})")
        if job.asks_external:
            fixer = command_line(settings.fix.command)
            left = most_tries(settings) - len(job.tries)
            out.say(f"{next(labels):>3} ask `{fixer}`, at most {count(left, 'time')} ({later})")
    if manual:
        out.say("\nManual steps", "bold")
    for number, job in enumerate(manual[:_MOST_LISTED], len(active) + 1):
        out.say(f"{number:>3} {job.manual}")
    if proved := [job for job in active if job.tests]:
        _proof(out, proved, settings)
    out.say()


def _error(out: Dialogue, number: int, job: Job) -> None:
    failure = job.failure
    how = "yes" if job.automatic else "external fixer" if job.asks_external else "no"
    how = "only a guess" if job.guesses else how
    out.say(f"{number:>3} {job.where}: {failure.verdict.cause}")
    tests = job.records[0].nodeid if len(job.records) == 1 else count(len(job.records), "test")
    out.say(f"    {failure.verdict.category}, {tests}, automatic: {how}", "dim")
    if failure.found_in:
        out.say(f"    {hidden_text(failure)}", "dim")
    if job.suspect and not job.automatic:
        show_suspect(out, job.suspect)


def hidden_text(failure: Failure) -> str:
    return f"Found in {failure.found_in}; the test saw: {one_line(failure.symptom)}"


def _more(entries: Sequence[object]) -> list[str]:
    more = len(entries) - _MOST_LISTED
    return [f"and {more:,} more; `error-triage list` shows every card"] if more > 0 else []


def _proof(out: Dialogue, jobs: Sequence[Job], settings: Settings) -> None:
    invocation = jobs[0].invocation
    tests = [test for job in jobs for test in job.tests]
    own = sum(record.attempts[-1].seconds for job in jobs for record in job.records)
    wider = command_line(["pytest", *(settings.fix.verify or invocation.selection)])
    seconds = 2 * own + (len(jobs) + 2) * _START + invocation.seconds
    stopped = any(record.kind == "collection" for job in jobs for record in job.records)
    out.say("\nProof, in a scratch copy", "bold")
    out.say(f"    {named(tests)}, then `{wider}` once")
    bound = "at least" if stopped or settings.fix.verify else "about"
    out.say(f"    expected time: {bound} {duration(round(seconds))}")


def report(out: Dialogue, done: RepairReport, settings: Settings) -> None:
    style = {"success": "green", "partial": "yellow", "failed": "red"}[done.result]
    when = time.strftime("%Y-%m-%d %H:%M:%S")
    if settings.safety.mode == "dry-run":  # The summary has said the rest.
        out.say("Repair report: dry run. Nothing was run or changed.", "bold")
        for line in done.next_steps:
            out.say(f"    {line}")
        return
    out.say(f"\nRepair report: {done.result} ({when}, {duration(done.seconds)})", f"bold {style}")
    files = [f"{path}  +{size(c)[0]} -{size(c)[1]}" for path, c in done.changes.items()]
    remaining = []
    for job in done.remaining[:_MOST_LISTED]:
        remaining.append(
            f"{job.where}: {job.failure.verdict.cause} ({count(len(job.records), 'test')})"
        )
        if job.tries and len(job.tries) >= most_tries(settings):
            text = f"Escalated: {escalation_text(escalation(job))}"
            remaining += [f"  {line}" for line in text.splitlines()]
    manual = list(dict.fromkeys(job.manual for job in done.remaining[:_MOST_LISTED] if job.manual))
    if not done.actions:
        out.say("    Nothing was run or changed.")
    for title, lines in (
        ("Actions", [f"{what}: {result}" for what, result in done.actions]),
        ("Changed files", files),
        ("Remaining", [*remaining, *_more(done.remaining)]),
        ("Next steps", [*done.next_steps, *manual]),
    ):
        if lines or done.actions:
            out.say(title, "bold")
            for line in lines or ["none"]:
                out.say(f"    {line}")


def fields(done: RepairReport, settings: Settings, mask: Callable[[str], str]) -> dict[str, object]:
    """Give the report as builtins, for JSON. Its records are masked already."""

    def files(changes: Changes) -> list[dict[str, object]]:
        return [
            {"path": path, "diff": mask("\n".join(diff({path: change})))}
            for path, change in changes.items()
        ]

    def failure(job: Job) -> dict[str, object]:
        return {
            "where": job.where,
            "error": job.failure.verdict.cause,
            "tests": [{"id": record.id, "nodeid": record.nodeid} for record in job.records],
            "manual": mask(job.manual) or None,
        }

    plan = []
    for job, proposals in done.plan:
        repairs = []
        for proposal in proposals:
            candidate = proposal.candidate
            repair = {"description": mask(candidate.description), "risk": candidate.risk}
            repairs.append({**repair, "guess": candidate.guess, "files": files(proposal.changes)})
        plan.append({**failure(job), "repairs": repairs})
    return {
        "result": done.result,
        "mode": settings.safety.mode,
        "plan": plan,
        "actions": [{"what": mask(what), "result": mask(result)} for what, result in done.actions],
        "changed": files(done.changes),
        "remaining": [failure(job) for job in done.remaining],
        "next_steps": [mask(step) for step in done.next_steps],
    }
