"""`error-triage delete`."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from pytest_error_triage.cards.actions import delete, restore
from pytest_error_triage.cli.project import ID_HELP, CliProject
from pytest_error_triage.model import Card


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="+", metavar="ID", help=ID_HELP)
    parser.add_argument("--undo", action="store_true", help="bring deleted cards back")


def run(args: argparse.Namespace) -> int:
    project = CliProject(args)
    if args.undo:
        for card in restore(project, args.ids):
            project.say(f"Restored {card.id} ({card.nodeid}).")
    else:
        delete_cards(project, project.find(args.ids))
    return 0


def delete_cards(project: CliProject, cards: Sequence[Card]) -> None:
    delete(project, cards)
    for card in cards:
        project.say(f"Deleted {card.id} ({card.nodeid}).")
    project.say(f"To undo: error-triage delete --undo {' '.join(card.id for card in cards)}")
