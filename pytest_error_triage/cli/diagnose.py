"""`error-triage diagnose`."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Sequence

from pytest_error_triage.cli.project import ID_HELP, Project
from pytest_error_triage.experiment.child import observe
from pytest_error_triage.experiment.diagnosis import diagnose
from pytest_error_triage.model import Card, Diagnosis
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.plan import diagnosed_step, pytest_command
from pytest_error_triage.report.console import console_for


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help=ID_HELP)
    parser.add_argument("--runs", type=int, default=5, metavar="N", help="runs alone (5)")
    parser.add_argument("--json", action="store_true", help="print the verdict as an object")


def run(args: argparse.Namespace) -> int:
    if args.runs < 2:
        raise Refusal("--runs must be at least 2, to tell a flaky test from a broken one")
    project = Project(args)
    [card] = project.find([args.id])
    if card.record.kind not in ("test", "collection"):
        raise Refusal(f"card {card.id} is not a pytest test, so it cannot be diagnosed")
    found = diagnose(
        card.nodeid,
        project.store.order(card),
        lambda tests, stage: _fails(project, card, tests, stage),
        lambda tests: pytest_command(tests, card.invocation),
        args.runs,
    )
    project.store.change(card.id, lambda card: _diagnosed(card, found))
    polluter = next(iter(found.polluters), None)
    if args.json:
        answer = {"id": card.id, "nodeid": card.nodeid, "polluter": polluter, **found._asdict()}
        print(json.dumps(answer, indent=2))
        return 0
    project.say(f"{card.nodeid}\nverdict: {found.verdict} ({found.detail})")
    for polluter in found.polluters:
        project.say(f"polluter: {polluter}")
    project.say(f"{'run it' if found.verdict == 'passes' else 'reproduce it'}: {found.command}")
    return 0


def _fails(project: Project, card: Card, tests: Sequence[str], stage: str) -> bool:
    console = console_for(sys.stderr)
    with console.status(stage, spinner="line") as status:
        seen = observe(
            project.root,
            card.invocation,
            tests,
            # A deadlock must end some time. The recorded run had all of these tests and more.
            timeout=120 + 5 * card.invocation.seconds,
            progress=lambda done: status.update(f"{stage}: {done} of {len(tests)}"),
        )
    outcome = seen.outcomes.get(card.nodeid)
    if not seen.complete and seen.status != 4:  # it crashed or hung; 4 is a usage error
        outcome = "failed"
    if outcome is None:
        reason = project.mask(seen.why_absent(card.nodeid)) or "it no longer exists"
        raise Refusal(f"cannot run {card.nodeid}: {reason}")
    if outcome == "skipped" and len(tests) == 1:
        raise Refusal(f"{card.nodeid} is skipped or xfailed here, so its runs show nothing")
    console.print(f"{stage}: {outcome}", style="dim")
    return outcome == "failed"


def _diagnosed(card: Card, found: Diagnosis) -> Card:
    step = card.step
    if card.diagnosis and card.diagnosis.polluters:
        step = None  # it names a polluter that may have been cleared
    reopened = card.status == "resolved" and found.polluters
    return card._replace(
        diagnosis=found,
        step=diagnosed_step(found, step),
        command=found.command,
        status="failed" if reopened else card.status,
    )
