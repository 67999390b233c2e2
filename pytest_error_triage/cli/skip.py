"""`error-triage skip`."""

from __future__ import annotations

import argparse

from pytest_error_triage.cli.project import ID_HELP, Project
from pytest_error_triage.model import Card
from pytest_error_triage.model.errors import Refusal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="+", metavar="ID", help=ID_HELP)


def run(args: argparse.Namespace) -> int:
    project = Project(args)
    for card in project.find(args.ids):
        skip(project, card)
    return 0


def skip(project: Project, card: Card) -> None:
    if card.status in ("resolved", "retrying"):
        raise Refusal(f"card {card.id} is {card.status}, so there is nothing to set aside")
    project.store.change(card.id, lambda card: card._replace(status="skipped"))
    project.say(f"Skipped {card.id} ({card.nodeid}) until its error changes or it is retried.")
