"""`error-triage brief`: print what an external fixer is told about a card."""

import argparse

from pytest_error_triage.cli.fix import repair_settings
from pytest_error_triage.cli.project import ID_HELP, CliProject
from pytest_error_triage.repair import brief, job


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help=ID_HELP)


def run(args: argparse.Namespace) -> int:
    project = CliProject(args)
    [card] = project.find([args.id])
    # A fixer is asked once for each cause, so the brief names all of that cause's tests.
    shared = [other for other in project.store.cards() if other.cause == card.cause]
    [cause] = job.from_cards(shared or [card], project.root)
    print(brief.write(cause, project.root, repair_settings(project), project.mask), end="")
    return 0
