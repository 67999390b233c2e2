"""`error-triage retry`."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from pytest_error_triage.cards.retry import retry
from pytest_error_triage.cli.project import ID_HELP, Project
from pytest_error_triage.model import Card
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.report.terminal import print_report


def configure(parser: argparse.ArgumentParser) -> None:
    parser.fromfile_prefix_chars = "@"
    parser.add_argument("ids", nargs="*", metavar="ID", help=f"{ID_HELP}; @FILE has one a line")
    parser.add_argument("--all", action="store_true", help="retry every open card")


def run(args: argparse.Namespace) -> int:
    if bool(args.ids) == args.all:
        raise Refusal("name the cards to retry, or give --all, but not both")
    project = Project(args)
    cards = project.store.cards() if args.all else project.find(args.ids)
    if not cards:
        project.say("No open cards.")
    return 0 if not cards or retry_cards(project, cards) else 1


def retry_cards(project: Project, cards: Sequence[Card]) -> bool:
    """Retry cards, print what happened, and say whether all is well now."""
    retried = retry(project, cards, progress=project.say)
    for report in retried.reports:
        print_report(report, project.console)
        project.say("")
    for card, _, message in retried.results:
        project.say(f"{card.id} {card.nodeid}: {message}")
    return retried.succeeded
