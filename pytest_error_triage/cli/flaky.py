"""`error-triage flaky`."""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from rich.text import Text

from pytest_error_triage.cards.flaky import FlakyTest, flaky_tests
from pytest_error_triage.cli.project import CliProject
from pytest_error_triage.model import Quarantine
from pytest_error_triage.model.nodeids import card_id
from pytest_error_triage.plan.quarantine import entry_for, in_force
from pytest_error_triage.report.card import diagnosis_text
from pytest_error_triage.store.retention import KEPT_RUNS
from pytest_error_triage.text.phrases import count, duration

TESTS_SHOWN, ENTRIES_SHOWN, QUARANTINE_DAYS = 10, 3, 14
_DIAGNOSIS_KEYS = ("verdict", "kind", "detail", "command")
_MARKS = {"passed": (".", "green"), "recovered": ("r", "yellow"), "skipped": ("s", "dim")}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help=f"show more than {TESTS_SHOWN} tests")
    parser.add_argument("--json", action="store_true", help="print an array of objects")


def run(args: argparse.Namespace) -> int:
    project = CliProject(args)
    tests = flaky_tests(project.store)
    if args.json:
        print(json.dumps([_as_json(project, test) for test in tests], indent=2))
        return 0
    if not tests:
        project.say_wrapped(
            f"No test has both passed and failed on the same code (the last {KEPT_RUNS} runs"
            " are kept)."
        )
        return 0
    shown = tests if args.all else tests[:TESTS_SHOWN]
    project.say(f"{count(len(tests), 'test')} both passed and failed on the same code.\n")
    for test in shown:
        _show(project, test)
    if len(shown) < len(tests):
        project.say(f"... and {len(tests) - len(shown):,} more; --all shows them.")
    project.say("\nOldest run first: . passed, r passed on a rerun, F failed, s skipped.")
    if lost := sum(test.lost for test in tests):
        project.say(f"Waits and discarded attempts cost {duration(lost)} in all.")
    # A test that its reruns always save needs no quarantine.
    red = [test for test in shown if test.failed_runs and not _quarantine(project, test)]
    if red:
        _show_entries(project, red if args.all else red[:ENTRIES_SHOWN])
    return 0


def _quarantine(project: CliProject, test: FlakyTest) -> Quarantine | None:
    return in_force(project.settings.quarantine, test.nodeid, date.today().isoformat())


def _failed(test: FlakyTest) -> str:
    return f"failed {test.history.flaky_failures} of {count(test.history.flaky_runs, 'run')}"


def _show(project: CliProject, test: FlakyTest) -> None:
    history, diagnosis = test.history, test.card.diagnosis if test.card else None
    rate = f"  {_failed(test)} ({test.rate:.0%})  "
    chart = (_MARKS.get(outcome, ("F", "red")) for outcome in history.recent)
    project.say(test.nodeid, "bold")
    project.console.print(Text.assemble(rate, *chart), soft_wrap=True)
    if entry := _quarantine(project, test):
        project.say(
            f"  quarantined until {entry.until}{f' by {entry.owner}' if entry.owner else ''}"
        )
    if diagnosis:
        project.say_wrapped(diagnosis_text(diagnosis), first="  ", rest="    ")
    else:
        last = next(entry for entry in reversed(test.entries) if entry.flaky)
        project.say_wrapped(f"last failure: {last.summary}", first="  ", rest="    ")
        if test.failed_runs and test.card and test.card.record.kind == "test":
            project.say(f"  error-triage diagnose {test.card.id}", "cyan")


def _show_entries(project: CliProject, tests: Sequence[FlakyTest]) -> None:
    known = bool(project.settings.quarantine)
    where = "under `quarantine:` in triage.yaml" if known else "into triage.yaml"
    project.say("")
    project.say_wrapped(f"To keep a test from failing runs while it is mended, paste this {where}:")
    project.say("" if known else "\nquarantine:")
    until = date.today() + timedelta(days=QUARANTINE_DAYS)
    for test in tests:
        owners = test.card.owners if test.card else ()
        project.say(f"  - test: {_quoted(entry_for(test.nodeid))}")
        project.say(f"    owner: {_quoted(' '.join(owners) or 'your name')}")
        project.say(f"    reason: flaky, {_failed(test)}")
        project.say(f"    until: {until}")


def _quoted(text: str) -> str:
    """Write any text as a YAML string that is printed, and so read back, as it is."""
    quoted = json.dumps(text, ensure_ascii=False)
    quoted = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in quoted)
    # Printing would defuse this, since GitHub Actions takes it for a command.
    return quoted.replace("##[", r"##\x5b")


def _as_json(project: CliProject, test: FlakyTest) -> dict[str, Any]:
    diagnosis, entry = test.card.diagnosis if test.card else None, _quarantine(project, test)
    return {
        "id": card_id(test.nodeid),
        "nodeid": test.nodeid,
        "reruns": sum(entry.attempts > 1 for entry in test.entries),
        "runs": len(test.entries),
        "seconds_lost": round(test.lost, 3),
        "outcomes": [entry.outcome for entry in test.entries],
        "flaky_failures": test.history.flaky_failures,
        "flaky_runs": test.history.flaky_runs,
        "rate": round(test.rate, 4),
        "diagnosis": diagnosis and {key: getattr(diagnosis, key) for key in _DIAGNOSIS_KEYS},
        "quarantine": entry._asdict() if entry else None,
    }
