"""`error-triage diagnose`."""

from __future__ import annotations

import argparse
import json
import sys
from typing import Any

from pytest_error_triage.cards.diagnose import BUDGET, RUNS, Diagnosed, Diagnoser
from pytest_error_triage.cli.project import CliProject
from pytest_error_triage.config.flags import seconds
from pytest_error_triage.experiment.lab import Lab
from pytest_error_triage.model import card_id
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.report.console import console_for, literal
from pytest_error_triage.text.phrases import count


def configure(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("id", nargs="?", metavar="ID", help="a card's id, or any test's node id")
    what.add_argument("--base", metavar="REF", help="try the tests added or changed since REF")
    add = parser.add_argument
    add("--runs", type=int, default=RUNS, metavar="N", help=f"runs with other seeds ({RUNS})")
    add(
        "--budget",
        type=seconds,
        metavar="S",
        help=f"most seconds for a test ({BUDGET}, or ten times the recorded run)",
    )
    add("--json", action="store_true", help="print the diagnosis as JSON")


def run(args: argparse.Namespace) -> int:
    if args.runs < 2:
        raise Refusal("--runs must be at least 2, to tell a flaky test from a broken one")
    if args.budget == 0:
        raise Refusal("--budget must be more than 0")
    project, console = CliProject(args), console_for(sys.stderr)

    def progress(line: str) -> None:
        console.print(literal(project.mask(line), "dim"), soft_wrap=True)

    with (
        console.status("", spinner="line") as spinner,
        Lab(project.root, progress=progress) as lab,
    ):
        diagnoser = Diagnoser(
            project,
            lab,
            runs=args.runs,
            budget=args.budget,
            status=lambda text: spinner.update(literal(text)),
        )
        found = (
            [diagnoser.test(args.id)] if args.base is None else diagnoser.changed_since(args.base)
        )
    flaky = [one for one in found if one.diagnosis.verdict in ("flaky", "order-dependent")]
    if args.json:
        rows = list(map(_fields, found))
        print(json.dumps(rows[0] if args.base is None else rows, indent=2))
    elif args.base is None:
        _show(project, found[0])
    else:
        _show_changed(project, found, len(flaky), args.base)
    return 1 if flaky and args.base is not None else 0


def _fields(found: Diagnosed) -> dict[str, Any]:
    nodeid, diagnosis = found
    polluter = next(iter(diagnosis.polluters), None)
    fields = {"id": card_id(nodeid), "nodeid": nodeid, "polluter": polluter, **diagnosis._asdict()}
    return fields | {"conditions": dict(diagnosis.conditions), "state": diagnosis.state or None}


def _show(project: CliProject, found: Diagnosed) -> None:
    nodeid, diagnosis = found

    def prose(label: str, text: str | None) -> None:
        if text:
            project.say_wrapped(text, first=f"{label}: ", rest="  ")

    project.say(f"\n{nodeid}", "bold")
    prose("verdict", f"{diagnosis.verdict} ({diagnosis.detail})")
    prose("kind", diagnosis.kind)
    for label, tests in (("polluter", diagnosis.polluters), ("setter", [diagnosis.setter])):
        for test in filter(None, tests):
            project.say(f"{label}: {test}")
    prose("it leaves changed", diagnosis.state)
    prose("error", diagnosis.error)
    prose("usual repair", diagnosis.repair)
    if not diagnosis.kind:
        prose("tried", "; ".join(diagnosis.tried))
        for titles in diagnosis.not_tried:
            prose("not tried", titles)
    for lead in diagnosis.leads:
        prose("unconfirmed", lead)
    if diagnosis.passing_command:
        project.say(f"it passes with: {diagnosis.passing_command}")
    reproduces = diagnosis.kind or diagnosis.verdict == "always-fails"
    project.say(f"{'reproduce it' if reproduces else 'run it'}: {diagnosis.command}")


def _show_changed(project: CliProject, found: list[Diagnosed], flaky: int, ref: str) -> None:
    passing = [
        one for one in found if one.diagnosis.verdict == "passes" and not one.diagnosis.leads
    ]
    for nodeid, diagnosis in passing:
        project.say(f"{nodeid}: {diagnosis.detail}")
    for missed in dict.fromkeys(text for _, passed in passing for text in passed.not_tried):
        project.say(f"not tried: {missed}")
    for one in found:
        if one not in passing:
            _show(project, one)
    project.say(f"\n{count(len(found), 'test')} added or changed since {ref}, {flaky} flaky")
