"""`error-triage list`."""

from __future__ import annotations

import argparse
import json

from pytest_error_triage.cli.project import CliProject
from pytest_error_triage.text.phrases import count, one_line, plain


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="include resolved cards")
    parser.add_argument("--json", action="store_true", help="print an array of objects")


def run(args: argparse.Namespace) -> int:
    headings = CliProject(args).store.headings(resolved=args.all)
    if args.json:
        print(json.dumps([heading._asdict() for heading in headings], indent=2))
        return 0
    # Plain lines, because laying out a table takes seconds for thousands of cards.
    lines = [
        f"{h.id}  {h.status:9}  {h.category:10}  {plain(h.nodeid)}\n{'':14}{one_line(h.cause, 66)}"
        for h in headings
    ]
    kind = "card" if args.all else "open card"
    hint = " `error-triage explain ID` says more." if headings else ""
    print(*lines, f"{count(len(headings), kind)}.{hint}", sep="\n")
    return 0
