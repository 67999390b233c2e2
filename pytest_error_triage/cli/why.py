"""`error-triage why`."""

from __future__ import annotations

import argparse
import sys

from pytest_error_triage.cards.why import BUDGET, why
from pytest_error_triage.cli.blame import INSTALL_HELP
from pytest_error_triage.cli.project import ID_HELP, CliProject
from pytest_error_triage.config.flags import seconds
from pytest_error_triage.model import Card, Report
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.recording.current import current_report, open_causes
from pytest_error_triage.recording.resolving import is_defined
from pytest_error_triage.report.files import render
from pytest_error_triage.report.terminal import print_report
from pytest_error_triage.text.phrases import count, one_line


def configure(parser: argparse.ArgumentParser) -> None:
    parser.fromfile_prefix_chars = "@"
    add = parser.add_argument
    add("ids", nargs="*", metavar="ID", help=f"{ID_HELP} (every failing card)")
    add("--base", metavar="REF", help="compare with the merge base of REF (the run's own base)")
    add(
        "--budget",
        type=seconds,
        metavar="S",
        help=f"most seconds in all ({BUDGET}, or ten times the recorded run)",
    )
    add("--install", action="store_true", help=INSTALL_HELP)
    add("--json", action="store_true", help="print the report as JSON")


def run(args: argparse.Namespace) -> int:
    if args.budget == 0:
        raise Refusal("--budget must be more than 0")
    project = CliProject(args)
    store = project.store
    if not store.has_runs():
        project.refuse_without_cards()
    cards = project.find(args.ids) if args.ids else _failing_here(project)
    for card in cards:
        if card.status == "resolved":
            raise Refusal(f"card {card.id} is resolved; `error-triage diagnose` tries any test")

    def show_progress(text: str) -> None:
        print(f"why: {one_line(project.mask(text))}", file=sys.stderr, flush=True)

    cards = why(
        project,
        cards,
        base=args.base,
        budget=args.budget,
        install=args.install,
        progress=show_progress,
    )
    report = (current_report(store) or Report())._replace(causes=open_causes(store, cards))
    if args.base:
        report = report._replace(base=args.base)
    if args.json:
        print(render("json", report, store.histories).rstrip("\n"))
    elif cards:
        print_report(report, project.console)
    else:
        project.say("Nothing is failing.")

    # A likely suspect gives its cause an origin too, but only an experiment explains it.
    explained = {card.id for card in cards if card.origin}
    for cause in report.causes:
        if cause.origin == "environment":
            explained.update(record.id for record in cause.records)
    return int(len(explained) < len(cards))


def _failing_here(project: CliProject) -> list[Card]:
    """List the open cards, but for those whose test was renamed, or is on another branch."""
    report = current_report(project.store) or Report()
    recent = {record.id for cause in report.causes for record in cause.records}
    cards, absent = [], 0
    for card in project.store.cards():
        if card.status == "skipped":
            continue
        is_old_test = card.record.kind == "test" and card.id not in recent
        if is_old_test and not is_defined(card.nodeid, project.root):
            absent += 1
        else:
            cards.append(card)
    if absent:
        whose = f"{count(absent, 'older card')} whose test is not in this checkout"
        print(f"why: leaving out {whose}; `error-triage list` has all", file=sys.stderr)
    return cards
