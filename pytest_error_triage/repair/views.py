"""Print the summary that comes before a repair, and the report that ends it."""

import time
from collections.abc import Sequence
from itertools import chain, repeat
from typing import NamedTuple

from pytest_error_triage.config.settings import Settings
from pytest_error_triage.experiment.edits import Changes, diff, size
from pytest_error_triage.model import Result
from pytest_error_triage.repair.dialogue import Dialogue
from pytest_error_triage.repair.job import Job, Proposal, escalation, most_tries
from pytest_error_triage.report.wording import escalation_text
from pytest_error_triage.text.phrases import command_line, count, duration

#: Seconds that pytest takes to start, roughly.
_START = 1.0


class RepairReport(NamedTuple):
    result: Result
    seconds: float
    #: What was done, each with its result.
    actions: Sequence[tuple[str, str]]
    changes: Changes
    remaining: Sequence[Job]
    next_steps: Sequence[str]


def show_diff(out: Dialogue, changes: Changes) -> None:
    for line in diff(changes):
        style = "dim" if line.startswith(("---", "+++", "@@")) else ""
        out.say(f"      {line}", style or {"+": "green", "-": "red"}.get(line[:1], ""))


def show_proposal(out: Dialogue, label: str, proposal: Proposal) -> None:
    candidate = proposal.candidate
    typed = "; only on a typed yes" if proposal.doubt else ""
    out.say(f"{label:>3} {candidate.description} (risk: {candidate.risk}; unproven{typed})")
    show_diff(out, proposal.changes)


def summary(out: Dialogue, jobs: Sequence[Job], settings: Settings, *, first: bool) -> None:
    title = "Repair summary" if first else "\nRepair summary, continued"
    out.say(f"{title} (mode: {settings.safety.mode})", "bold")
    out.say("\nErrors", "bold")
    for number, job in enumerate(jobs, 1):
        verdict = job.failure.verdict
        how = "yes" if job.automatic else "external fixer" if job.asks_external else "no"
        out.say(f"{number:>3} {job.where}: {verdict.cause}")
        tests = job.records[0].nodeid if len(job.records) == 1 else count(len(job.records), "test")
        out.say(f"    {verdict.category}, {tests}, automatic: {how}", "dim")
    active = [job for job in jobs if job.proposals or job.asks_plugins or job.asks_external]
    if active:
        out.say("\nPlan", "bold")
    for number, job in enumerate(jobs, 1):
        labels = chain([str(number)], repeat("or"))
        later = "its diff is shown before it is tried"
        for proposal in (p for p in job.proposals if not p.doubt):
            show_proposal(out, next(labels), proposal)
        if job.asks_plugins and job.step:
            out.say(f"{next(labels):>3} {job.step.text} (risk: {job.step.risk}; {later})")
        if job.asks_external:
            fixer = command_line(settings.fix.command)
            left = most_tries(settings) - len(job.tries)
            out.say(f"{next(labels):>3} ask `{fixer}`, at most {count(left, 'time')} ({later})")
        for proposal in (p for p in job.proposals if p.doubt):
            show_proposal(out, next(labels), proposal)
    manual = [(n, job) for n, job in enumerate(jobs, 1) if not (job.automatic or job.asks_external)]
    if manual:
        out.say("\nManual steps", "bold")
    for number, job in manual:
        out.say(f"{number:>3} {job.manual}")
    if proved := [job for job in active if job.tests]:
        _proof(out, proved, settings)
    out.say()


def _proof(out: Dialogue, jobs: Sequence[Job], settings: Settings) -> None:
    invocation = jobs[0].invocation
    tests = [test for job in jobs for test in job.tests]
    own = sum(record.attempts[-1].seconds for job in jobs for record in job.records)
    wider = command_line(["pytest", *(settings.fix.verify or invocation.selection)])
    seconds = 2 * own + (len(jobs) + 2) * _START + invocation.seconds
    stopped = any(record.kind == "collection" for job in jobs for record in job.records)
    more = f" and {len(tests) - 1:,} more" if len(tests) > 1 else ""
    out.say("\nProof, in a scratch copy", "bold")
    out.say(f"    {tests[0]}{more}, then `{wider}` once")
    bound = "at least" if stopped or settings.fix.verify else "about"
    out.say(f"    expected time: {bound} {duration(round(seconds))}")


def report(out: Dialogue, done: RepairReport, settings: Settings) -> None:
    style = {"success": "green", "partial": "yellow", "failed": "red"}[done.result]
    when = time.strftime("%Y-%m-%d %H:%M:%S")
    out.say(f"\nRepair report: {done.result} ({when}, {duration(done.seconds)})", f"bold {style}")
    files = [f"{path}  +{size(c)[0]} -{size(c)[1]}" for path, c in done.changes.items()]
    remaining = []
    for job in done.remaining:
        remaining.append(
            f"{job.where}: {job.failure.verdict.cause} ({count(len(job.records), 'test')})"
        )
        if job.tries and len(job.tries) >= most_tries(settings):
            text = f"Escalated: {escalation_text(escalation(job))}"
            remaining += [f"  {line}" for line in text.splitlines()]
    for title, lines in (
        ("Actions", [f"{what}: {result}" for what, result in done.actions]),
        ("Changed files", files),
        ("Remaining", remaining),
        ("Next steps", done.next_steps),
    ):
        out.say(title, "bold")
        for line in lines or ["none"]:
            out.say(f"    {line}")
