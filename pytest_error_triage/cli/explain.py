"""`error-triage explain`."""

from __future__ import annotations

import argparse

from pytest_error_triage.cli.project import ID_HELP, CliProject
from pytest_error_triage.model import Card, History
from pytest_error_triage.report.card import Verbatim, explanation, moment
from pytest_error_triage.store.history import Entry

RUNS_SHOWN = 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help=ID_HELP)
    parser.add_argument("-v", "--verbose", action="store_true", help="add traceback and output")


def run(args: argparse.Namespace) -> int:
    project = CliProject(args)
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


def explain(project: CliProject, card: Card) -> None:
    store = project.store
    runs = list(map(_run_line, store.entries([card.nodeid]).get(card.nodeid, [])[-RUNS_SHOWN:]))
    in_ci = store.identity(card.run) if store.is_imported(card.run) else None
    history = store.histories([card.nodeid]).get(card.nodeid, History())
    project.say(card.nodeid, "bold")
    project.say(f"card {card.id}, {card.status}")
    for title, lines in explanation(card, history, runs, in_ci):
        project.say(f"\n{title}", "bold")
        for line in lines:
            if isinstance(line, Verbatim):
                project.say(f"  {line.text}", line.style)
            else:
                project.say_wrapped(line, first="  ", rest="    ")


def _run_line(entry: Entry) -> str:
    result = ": ".join(filter(None, (entry.outcome, entry.summary)))
    return "  ".join(filter(None, (moment(entry.time), entry.commit[:7], result)))
