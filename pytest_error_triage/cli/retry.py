"""`error-triage retry`."""

from __future__ import annotations

import argparse
import json
import sys
from collections import Counter
from collections.abc import Sequence

from pytest_error_triage.cards.retry import Retried, retry
from pytest_error_triage.cli.project import ID_HELP, CliProject
from pytest_error_triage.model import Card
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.report.terminal import print_report
from pytest_error_triage.text.phrases import plain

#: More cards than this with the same result are counted, and not named.
CARDS_NAMED = 5
#: At most so many cards that failed again get a line of their own.
FAILING_NAMED = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.fromfile_prefix_chars = "@"
    add = parser.add_argument
    add("ids", nargs="*", metavar="ID", help=f"{ID_HELP}; @FILE has one on each line")
    add("--all", action="store_true", help="retry every open card")
    add("--in-order", action="store_true", help="first run all that ran before the tests")
    add("--here", action="store_true", help="do not restore the hash seed, time zone and locale")
    add("--json", action="store_true", help="print the results as JSON")
    add("-v", "--verbose", action="store_true", help="show what the tests print, as they run")


def run(args: argparse.Namespace) -> int:
    if bool(args.ids) == args.all:
        raise Refusal("either name the cards to retry, or give --all")
    project = CliProject(args)
    cards = project.store.cards() if args.all else project.find(args.ids)
    say = _to_standard_error if args.json else project.say
    retried = retry(
        project,
        cards,
        restore=not args.here,
        in_order=args.in_order,
        progress=say,
        output=(lambda lines: say(lines.removesuffix("\n"))) if args.verbose else None,
    )
    if args.json:
        print(json.dumps(_fields(retried), indent=2))
    elif cards:
        _show(project, retried)
    else:
        project.say("No open cards.")
    return 0 if retried.succeeded else 1


def _to_standard_error(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def _fields(retried: Retried) -> dict[str, object]:
    errors: dict[str, str] = {}
    for report in retried.reports:
        for cause in report.causes:
            errors |= {record.id: record.verdict.cause for record in cause.records}
    cards = []
    for card, resolved, message, passed in retried.results:
        outcome = "passed" if passed else "failed" if card.id in errors else "not-run"
        fields = {"id": card.id, "nodeid": card.nodeid, "outcome": outcome, "resolved": resolved}
        cards.append(fields | {"error": errors.get(card.id), "message": message})
    result = "success" if retried.succeeded else "failed"
    return {"result": result, "cards": cards, "notes": retried.notes}


def retry_cards(project: CliProject, cards: Sequence[Card]) -> None:
    _show(project, retry(project, cards, progress=project.say))


def _show(project: CliProject, retried: Retried) -> None:
    for report in retried.reports:
        print_report(report, project.console)
        project.say("")
    # Where a pass has left a card open, what differs is the news.
    differences_first = any(result.passed and not result.resolved for result in retried.results)
    for note in retried.notes if differences_first else ():
        project.say(note)
    alike = Counter(result.message for result in retried.results)
    named = [result for result in retried.results if alike[result.message] <= CARDS_NAMED]
    # The report has summed up the tests that failed again, however their errors differ.
    failing = {r.id for report in retried.reports for c in report.causes for r in c.records}
    again = [result.card.id for result in named if result.card.id in failing]
    left_out = set(again[FAILING_NAMED:])
    for card, _, message, _ in named:
        if card.id not in left_out:
            project.say(f"{card.id} {card.nodeid}: {message}")
    for message, cards in alike.items():
        if cards > CARDS_NAMED:
            project.say(f"{cards:,} cards, each: {message}")
    if left_out:
        project.say(f"... and {len(left_out):,} more failed again; `error-triage list` shows them.")
    for note in () if differences_first else retried.notes:
        project.say(note)
