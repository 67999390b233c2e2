"""`error-triage report`."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

from pytest_error_triage.cli import outputs
from pytest_error_triage.cli.project import CliProject
from pytest_error_triage.junit import write as junit
from pytest_error_triage.model import Report
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.recording.current import current_report
from pytest_error_triage.recording.dead_runs import still_running
from pytest_error_triage.report.card import moment
from pytest_error_triage.report.files import render, write_report
from pytest_error_triage.report.terminal import print_report
from pytest_error_triage.store.store import Store
from pytest_error_triage.system import git
from pytest_error_triage.text.phrases import count


def configure(parser: argparse.ArgumentParser) -> None:
    formats = ("terminal", "markdown", "json", "junit", "html")
    parser.add_argument("--format", type=str.lower, choices=formats, default="terminal")
    outputs.add_options(parser)


def run(args: argparse.Namespace) -> int:
    project = CliProject(args)
    report = current_report(project.store)
    if report is None:
        raise Refusal(f"no run is recorded in {project.store.folder}; run `pytest --triage` first")
    doubts = (*still_running(project.store), *_of_another_commit(report, project.root))
    if report.result == "success" and (failing := _still_failing(project.store)):
        doubts += (f"{count(failing, 'card')} from other runs still open: `error-triage list`.",)
    report = report._replace(notes=(*report.notes, *doubts))
    if args.report:
        try:
            write_report(args.report, report, project.store.histories)
        except OSError as error:
            raise Refusal(f"cannot write {args.report}: {error.strerror}") from error
    if args.format == "terminal":
        print_report(report, project.console, args.verbose)
        if report.run and report.result == "success":
            began = moment(report.run.time)
            print(f"That run began at {began}. A pytest that cannot start is not recorded.")
    elif args.format == "junit":
        results = project.store.results_of(report.run) if report.run else None
        print(junit.render(report, results, strict=project.settings.junit.strict))
    else:
        print(render(args.format, report, project.store.histories).rstrip("\n"))
    return 0


def _of_another_commit(report: Report, root: Path) -> Iterator[str]:
    """A pytest that could not start has recorded nothing, so an old success is still the last."""
    then = report.run.commit if report.run and report.result == "success" else ""
    if then and (now := git.ask_text(root, "rev-parse", "HEAD")) not in ("", then):
        yield f"That was on commit {then[:7]}. It says nothing of this one, {now[:7]}."


def _still_failing(store: Store) -> int:
    return sum(card.status in ("failed", "escalated") for card in store.cards())
