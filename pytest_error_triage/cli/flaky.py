"""`error-triage flaky`."""

from __future__ import annotations

import argparse
import json

from rich.table import Table
from rich.text import Text

from pytest_error_triage.cli.project import Project
from pytest_error_triage.model import digest
from pytest_error_triage.report.console import literal
from pytest_error_triage.store.store import KEPT_RUNS
from pytest_error_triage.text.phrases import duration

CHART_RUNS, ROWS = 20, 20
_MARKS = {"passed": (".", "green"), "recovered": ("r", "yellow")}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help=f"show more than the first {ROWS}")
    parser.add_argument("--json", action="store_true", help="print an array of objects")


def run(args: argparse.Namespace) -> int:
    project = Project(args)
    history = project.store.history()
    reruns = {name: sum(entry.attempts > 1 for entry in runs) for name, runs in history.items()}
    lost = {name: sum(entry.lost for entry in runs) for name, runs in history.items()}
    cured = {name: sum(e.outcome == "recovered" for e in runs) for name, runs in history.items()}
    ranked = sorted(filter(reruns.get, history), key=lambda n: (-reruns[n], -cured[n], -lost[n], n))
    if args.json:
        rows = [
            {
                "id": digest(name),
                "nodeid": name,
                "reruns": reruns[name],
                "runs": len(history[name]),
                "seconds_lost": round(lost[name], 3),
                "outcomes": [entry.outcome for entry in history[name]],
            }
            for name in ranked
        ]
        print(json.dumps(rows, indent=2))
        return 0
    if not ranked:
        project.say(f"No test needed a rerun in the recorded runs (the last {KEPT_RUNS} are kept).")
        return 0
    table = Table("rerun in", "cost", "recent runs", box=None, pad_edge=False)
    table.add_column("test", overflow="fold")
    for name in ranked if args.all else ranked[:ROWS]:
        runs = history[name]
        chart = Text.assemble(*(_MARKS.get(e.outcome, ("F", "red")) for e in runs[-CHART_RUNS:]))
        table.add_row(f"{reruns[name]} of {len(runs)}", duration(lost[name]), chart, literal(name))
    project.console.print(table)
    if not args.all and len(ranked) > ROWS:
        project.say(f"... and {len(ranked) - ROWS:,} more; --all shows them.")
    project.say("Oldest run first: . passed, r passed on a rerun, F failed.")
    project.say(f"Waits and discarded attempts cost {duration(sum(lost.values()))} in all.")
    return 0
