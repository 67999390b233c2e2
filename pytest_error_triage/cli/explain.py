"""`error-triage explain`."""

from __future__ import annotations

import argparse

from pytest_error_triage.cli.project import ID_HELP, Project
from pytest_error_triage.model import Card, History
from pytest_error_triage.report.card import Verbatim, explanation, moment

RUNS_SHOWN = 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help=ID_HELP)
    parser.add_argument("-v", "--verbose", action="store_true", help="add traceback and output")


def run(args: argparse.Namespace) -> int:
    project = Project(args)
    [card] = project.find([args.id])
    explain(project, card)
    if args.verbose:
        for title, text in (
            ("Traceback", card.record.failure.text),
            ("Output", card.record.output),
        ):
            if text:
                project.say(f"\n{title}", "bold")
                project.say(text.strip("\n"))
    return 0


def explain(project: Project, card: Card) -> None:
    store = project.store
    runs = [
        f"{moment(entry.time)}  {': '.join(filter(None, (entry.outcome, entry.summary)))}"
        for entry in store.history([card.nodeid]).get(card.nodeid, [])[-RUNS_SHOWN:]
    ]
    history = store.histories([card.nodeid]).get(card.nodeid, History())
    project.say(card.nodeid, "bold")
    project.say(f"card {card.id}, {card.status}{_run_of(project, card)}")
    for title, lines in explanation(card, history, runs):
        project.say(f"\n{title}", "bold")
        for line in lines:
            if isinstance(line, Verbatim):
                project.say(f"  {line.text}", line.style)
            else:
                project.say_wrapped(line, first="  ", rest="    ")


def _run_of(project: Project, card: Card) -> str:
    """Say where a card failed, if that was not here."""
    run = project.store.identity(card.run)
    if not run or not project.store.is_imported(card.run):
        return ""
    return "; " + ", ".join(filter(None, ("imported", run.ci_job, run.branch, run.commit[:10])))
