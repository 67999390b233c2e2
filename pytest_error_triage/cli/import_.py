"""`error-triage import`: make cards and history from the JUnit files of a CI run."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

from pytest_error_triage.cards.import_runs import import_files
from pytest_error_triage.cli.project import CliProject
from pytest_error_triage.cli.streams import warn
from pytest_error_triage.model import Report
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.model.nodeids import file_of
from pytest_error_triage.report.terminal import print_report
from pytest_error_triage.system import git
from pytest_error_triage.text.phrases import count


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", metavar="FILE", nargs="+", type=Path, help="a JUnit XML file, a folder or a zip")
    add("-v", "--verbose", action="count", default=0, help="show every cause")


def run(args: argparse.Namespace) -> int:
    project = CliProject(args)
    if not project.keeps_cards:
        raise Refusal("`--state off` leaves nowhere to import to; `junit` reports without cards")
    imported = import_files(project, args.files, warn=warn)
    if not imported.new:
        project.say(f"Nothing new: {count(imported.runs, 'run')} had been imported before.")
        return 0
    report = imported.report
    if report.records or report.unfinished:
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
    failing = (record for cause in report.causes for record in cause.records)
    files = {file_of(record.nodeid) for record in failing if record.kind != "foreign"}
    if not files:
        return
    commit = report.run.commit if report.run else ""
    head = git.ask_text(root, "rev-parse", "HEAD") if commit else ""
    if head and head != commit:
        yield f"That run was of commit {commit[:10]}, and this checkout is at {head[:10]}."
    if absent := sorted(name for name in files if not (root / name).exists()):
        more = f" and {count(len(absent) - 1, 'other file')}" if len(absent) > 1 else ""
        yield f"Not in {root}: {absent[0]}{more}. Import where pytest has its rootdir."
    if len(absent) < len(files):
        yield "Next: error-triage retry --all"
