"""`error-triage guide`."""

from __future__ import annotations

import argparse

from pytest_error_triage.cli.project import ID_HELP, CliProject
from pytest_error_triage.model import Card
from pytest_error_triage.report.card import guidance


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help=ID_HELP)


def run(args: argparse.Namespace) -> int:
    project = CliProject(args)
    [card] = project.find([args.id])
    guide(project, card)
    return 0


def guide(project: CliProject, card: Card) -> None:
    project.say(card.nodeid, "bold")
    for number, (step, command) in enumerate(guidance(card), 1):
        project.say_wrapped(step, first=f"{number}. ", rest="   ")
        if command:
            project.say(f"     {command}", "cyan")
