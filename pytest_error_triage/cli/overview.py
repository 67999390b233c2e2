"""`error-triage` without a command: show what is open, and what to do next."""

from __future__ import annotations

import argparse

from pytest_error_triage.cli.project import CliProject
from pytest_error_triage.model import ErrorType
from pytest_error_triage.plan.suspected import used_by_proof
from pytest_error_triage.recording.current import open_causes
from pytest_error_triage.report.card import command_to_type
from pytest_error_triage.report.console import CATEGORY_STYLES
from pytest_error_triage.report.wording import environments_text
from pytest_error_triage.store.cards import Heading
from pytest_error_triage.text.phrases import count, one_line

CAUSES_SHOWN, CARDS_READ = 6, 20


def configure(parser: argparse.ArgumentParser) -> None:
    """It has no options of its own."""


def run(args: argparse.Namespace) -> int:
    project = CliProject(args)
    if not project.store.has_runs():
        project.say("No run is recorded here yet. Start with one of these:")
        project.say("  pytest --triage")
        project.say("  error-triage import FILE...    (the JUnit files of a CI run)")
    else:
        _show_open_cards(project)
    project.say("\n`error-triage why` finds the causes by experiment, `report` shows the last run,")
    project.say("and `retry` runs a card's test again. `error-triage --help` lists every command.")
    return 0


def _show_open_cards(project: CliProject) -> None:
    headings = project.store.headings()
    causes: dict[str, list[Heading]] = {}
    for heading in headings:
        if heading.status != "skipped":
            causes.setdefault(heading.cause_id or heading.id, []).append(heading)
    waiting = sum(map(len, causes.values()))
    summary = f"{count(waiting, 'card')} to deal with, from {count(len(causes), 'cause')}"
    aside = f"; {len(headings) - waiting:,} set aside" if len(headings) > waiting else ""
    project.say(f"{summary if causes else 'Nothing to deal with'}{aside}.")
    for group in sorted(causes.values(), key=len, reverse=True)[:CAUSES_SHOWN]:
        _show_cause(project, group)
    if len(causes) > CAUSES_SHOWN:
        more = count(len(causes) - CAUSES_SHOWN, "more cause")
        project.say(f"\n... and {more}; `error-triage list` shows every card.")


def _show_cause(project: CliProject, group: list[Heading]) -> None:
    # Its first few cards say all that is shown here, and thousands take long to read.
    cards = project.store.cards(heading.id for heading in group[:CARDS_READ])
    histories = project.store.histories(card.nodeid for card in cards)
    for number, card in enumerate(cards):
        record = card.record._replace(history=histories.get(card.nodeid))
        cards[number] = card._replace(record=record)
    for cause in open_causes(project.store, cards)[:1]:
        lead, category = cause.records[0], cause.category
        others = f" and {len(group) - 1:,} more" if len(group) > 1 else ""
        project.say(f"\n{lead.nodeid}{others}", "bold")
        error = one_line(lead.verdict.cause, max(40, project.console.width - 14))
        project.say(f"  {category}  {error}", CATEGORY_STYLES[category])
        if where := environments_text(cause):
            project.say(f"  It {where}.")
        if cause.origin == "base":
            project.say("  It fails at the base too.")
        for suspect in cause.suspects[:1]:
            used = " and ".join(map(str, used_by_proof(cause.suspects)))
            also = f", or the new code that goes with it, at {used}" if used else ""
            project.say(f"  {suspect.certainty.capitalize()}: {suspect}{also}")
        if category is ErrorType.TRANSIENT and cause.escalation:
            project.say(f"  {one_line(' '.join(cause.escalation.remedies))}")
        project.say(f"  {command_to_type(cause)}", "cyan")
