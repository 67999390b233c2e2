"""`error-triage blame`."""

from __future__ import annotations

import argparse
import json
import sys

from pytest_error_triage.cards.blame import blame
from pytest_error_triage.cards.findings import Blamed
from pytest_error_triage.cli.project import ID_HELP, CliProject
from pytest_error_triage.experiment.lab import Lab
from pytest_error_triage.report.json import suspect_fields
from pytest_error_triage.text.phrases import capitalised, count, one_line, sentence

#: How many causes without a proof are listed.
UNPROVEN_SHOWN = 8
INSTALL_HELP = "prove an upgrade, by installing old versions in a scratch environment"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.fromfile_prefix_chars = "@"
    parser.add_argument("ids", nargs="*", metavar="ID", help=f"{ID_HELP} (every failing card)")
    parser.add_argument(
        "--base", metavar="REF", help="undo the changes since the merge base with REF"
    )
    parser.add_argument("--install", action="store_true", help=INSTALL_HELP)
    parser.add_argument("--json", action="store_true", help="print a list of causes as JSON")


def run(args: argparse.Namespace) -> int:
    project = CliProject(args)
    if not project.store.has_runs():
        project.refuse_without_cards()
    if args.ids:
        cards = project.find(args.ids)
    else:
        cards = [card for card in project.store.cards() if card.status != "skipped"]
    with (
        project.store.claim([card.id for card in cards], "blame"),
        Lab(project.root, progress=_show_progress) as lab,
    ):
        causes = blame(project, lab, cards, base=args.base, install=args.install)
    if args.json:
        print(json.dumps([_fields(cause) for cause in causes], indent=2))
    else:
        _show(project, causes)
    return int(any(cause.why_not for cause in causes))


def _show_progress(text: str) -> None:
    print(f"blame: {one_line(text)}", file=sys.stderr, flush=True)


def _fields(cause: Blamed) -> dict[str, object]:
    return {
        "id": cause.id,
        "tests": [card.nodeid for card in cause.cards],
        "suspects": [suspect_fields(suspect) for suspect in cause.suspects],
        "why_not": cause.why_not,
        "origin": cause.origin,
        "step": _step(cause),
    }


def _step(cause: Blamed) -> str:
    return "" if cause.why_not else cause.suspects[0].step


def _what_cures(cause: Blamed) -> str:
    if cause.origin == "dependency":
        first = cause.suspects[0]
        return f"{first.name}; {first.reason}"
    proven = sum(suspect.proven for suspect in cause.suspects)
    these = "this change" if proven == 1 else "these changes together"
    return f"undoing {these} turns {count(len(cause.cards), 'test')} green"


def _show(project: CliProject, causes: list[Blamed]) -> None:
    if not causes:
        project.say("Nothing is failing.")
    unproven = [cause for cause in causes if cause.why_not]
    for cause in (cause for cause in causes if not cause.why_not):
        project.say(f"\nProven: {_what_cures(cause)}.", "bold")
        for suspect in cause.suspects:
            commit = f"  {suspect.commit[:7]} by {suspect.author}" if suspect.commit else ""
            used = (
                "The slip may be in new code that goes with it: " if suspect.used_by_proof else ""
            )
            project.say(f"  {used}{suspect}{commit}")
            for line in suspect.diff:
                project.say(f"    {line}", "green" if line.startswith("+") else "red")
        if _step(cause):
            project.say(f"  {_step(cause)}")
        project.say(f"  {_tests(cause)}", "dim")
    for cause in unproven[:UNPROVEN_SHOWN]:
        project.say(f"\nNot proven: {_tests(cause)}", "bold")
        project.say(f"  {sentence(capitalised(cause.why_not))}")
        if cause.origin == "change" and cause.suspects:
            project.say(f"  Suspects: {', '.join(map(str, cause.suspects))}")
    if more := unproven[UNPROVEN_SHOWN:]:
        project.say(
            f"\n... and {count(len(more), 'more cause')} without a proof; --json has them all"
        )


def _tests(cause: Blamed) -> str:
    more = len(cause.cards) - 1
    return cause.cards[0].nodeid + (f" and {more:,} more" if more else "")
