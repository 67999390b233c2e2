"""`error-triage explain`."""

from __future__ import annotations

import argparse
import json

from pytest_error_triage.cli.project import ID_HELP, CliProject
from pytest_error_triage.model import Card
from pytest_error_triage.plan.grouping import signature
from pytest_error_triage.recording.current import open_causes
from pytest_error_triage.report.card import Verbatim, explanation, moment
from pytest_error_triage.report.json import card_fields
from pytest_error_triage.store.history import Entry

RUNS_SHOWN = 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help=ID_HELP)
    parser.add_argument("-v", "--verbose", action="store_true", help="add traceback and output")
    parser.add_argument("--json", action="store_true", help="print the card as a JSON object")


def run(args: argparse.Namespace) -> int:
    project = CliProject(args)
    [card] = project.find([args.id])
    if args.json:
        cards = _where_it_is_open(project, card)
        causes = [open_causes(project.store, [each])[0] for each in cards]
        print(json.dumps(card_fields(cards, causes), indent=2))
    else:
        explain(project, card, verbose=args.verbose)
    return 0


def _where_it_is_open(project: CliProject, card: Card) -> list[Card]:
    """Give a card as it stands in each environment where it is open, with its test's history."""
    [[first, *others]] = project.store.in_each_environment([card.id]) or [[card]]
    history = project.store.histories([card.nodeid]).get(card.nodeid)
    cards = [first, *(other for other in others if other.status != "resolved")]
    return [each._replace(record=each.record._replace(history=history)) for each in cards]


def explain(project: CliProject, card: Card, *, verbose: bool = False) -> None:
    store, cards = project.store, _where_it_is_open(project, card)
    entries = store.entries([card.nodeid]).get(card.nodeid, [])[-RUNS_SHOWN:]
    several = len({entry.environment for entry in entries}) > 1
    runs = [_run_line(entry, entry.environment if several else "") for entry in entries]
    project.say(card.nodeid, "bold")
    project.say(f"card {card.id}, {card.status}")
    # Environments in which it fails in the same way are told of once.
    for each in {signature(each.record.failure): each for each in reversed(cards)}.values():
        [cause] = open_causes(store, [each])
        in_ci = store.identity(each.run) if store.is_imported(each.run) else None
        for title, lines in explanation(each, cause, runs, in_ci):
            project.say(f"\n{title}", "bold")
            for line in lines:
                if isinstance(line, Verbatim):
                    project.say(f"  {line.text}", line.style)
                else:
                    project.say_wrapped(line, first="  ", rest="    ")
        texts = {"Traceback": each.record.failure.text, "Output": each.record.output}
        for title, text in texts.items():
            if verbose and text:
                project.say(f"\n{title}", "bold")
                project.say(text.strip("\n"))


def _run_line(entry: Entry, environment: str) -> str:
    result = ": ".join(filter(None, (entry.outcome, entry.summary)))
    return "  ".join(filter(None, (moment(entry.time), entry.commit[:7], environment, result)))
