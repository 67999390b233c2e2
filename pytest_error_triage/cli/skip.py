"""`error-triage skip`."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from pytest_error_triage.cards.actions import skip
from pytest_error_triage.cli.project import ID_HELP, CliProject
from pytest_error_triage.model import Card


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="+", metavar="ID", help=ID_HELP)


def run(args: argparse.Namespace) -> int:
    project = CliProject(args)
    skip_cards(project, project.find(args.ids))
    return 0


def skip_cards(project: CliProject, cards: Sequence[Card]) -> None:
    skip(project, cards)
    for card in cards:
        project.say(f"Skipped {card.id} ({card.nodeid}) until its error changes or it is retried.")
