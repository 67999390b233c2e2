"""`error-triage import`: make cards and history from the JUnit files of a CI run."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_error_triage.cards.import_runs import import_files
from pytest_error_triage.cli import outputs
from pytest_error_triage.cli.project import CliProject
from pytest_error_triage.cli.streams import warn
from pytest_error_triage.model import Cause, Report
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.model.nodeids import file_of
from pytest_error_triage.report.terminal import print_report
from pytest_error_triage.system import git
from pytest_error_triage.text.phrases import command_line, count


def configure(parser: argparse.ArgumentParser) -> None:
    outputs.add_junit_files(parser)
    parser.add_argument("-v", "--verbose", action="count", default=0, help="show every cause")


def run(args: argparse.Namespace) -> int:
    project = CliProject(args)
    if not project.keeps_cards:
        raise Refusal("`--state off` leaves nowhere to import to; `junit` reports without cards")
    imported = import_files(project, args.files, warn=warn)
    if not imported.new:
        project.say(f"Nothing new: {count(imported.runs, 'run')} had been imported before.")
        return 0
    report = imported.report
    if report.records or report.result != "success":
        print_report(report, project.console, args.verbose)
    known = imported.runs - imported.new
    before = f" ({known:,} more had been imported before)" if known else ""
    open_cards = len(project.store.headings())
    project.say(f"Imported {count(imported.new, 'run')}{before}; {count(open_cards, 'open card')}.")
    if open_cards:
        for line in _next_steps(report, project.root):
            project.say(line)
    return 0


def _next_steps(report: Report, root: Path) -> Iterator[str]:
    runnable = [cause for cause in report.causes if cause.records[0].is_pytest]
    if not runnable:
        return
    switch = list(_way_to_commit(report, root))
    yield from switch
    files = {file_of(record.nodeid) for cause in runnable for record in cause.records}
    absent = sorted(name for name in files if not (root / name).exists())
    if absent:
        more = f" and {count(len(absent) - 1, 'other file')}" if len(absent) > 1 else ""
        advice = "" if switch else " Import where pytest has its rootdir."
        yield f"Not in {root}: {absent[0]}{more}.{advice}"
    if switch or len(absent) < len(files):
        yield f"Next: {_next_command(runnable)}"


def _way_to_commit(report: Report, root: Path) -> Iterator[str]:
    """Say how to check out what CI tested, if this checkout is at another commit."""
    commit = report.run.commit if report.run else ""
    head = git.ask_text(root, "rev-parse", "HEAD") if commit else ""
    if not head or head == commit:
        return
    yield f"That run was of commit {commit[:10]}, and this checkout is at {head[:10]}."
    switch = f"git switch --detach {commit}"
    if git.ask(root, "cat-file", "-e", f"{commit}^{{commit}}") is not None:
        yield f"To go there: {switch}"
        return
    if report.base:
        yield "For a pull request, CI may test a merge commit that no branch has."
    # A plain `git fetch` brings only branches. In a fork's clone, `upstream` has the pull requests.
    remotes = git.ask_text(root, "remote").split()
    if remotes:
        remote = next((name for name in ("upstream", "origin") if name in remotes), remotes[0])
        then = "; " if os.name == "nt" else " && "  # Windows PowerShell has no &&
        yield f"To go there: {command_line(['git', 'fetch', remote, commit])}{then}{switch}"


def _next_command(causes: Sequence[Cause]) -> str:
    if any(map(_needs_experiment, causes)):
        return "error-triage why"
    if any(cause.step and cause.step.automatic for cause in causes):
        return "error-triage fix"
    return "error-triage retry --all"


def _needs_experiment(cause: Cause) -> bool:
    """A service that was down, a missing variable and a slip that `fix` knows need none."""
    is_in_the_code = any(record.outcome == "failed" for record in cause.records)
    return is_in_the_code and not (cause.step and cause.step.automatic)
