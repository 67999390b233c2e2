"""`error-triage report`."""

from __future__ import annotations

import argparse

from pytest_error_triage.cli.project import Project
from pytest_error_triage.junit import write as junit
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.report import json, markdown
from pytest_error_triage.report.terminal import print_report


def configure(parser: argparse.ArgumentParser) -> None:
    formats = ("terminal", "markdown", "json", "junit")
    parser.add_argument("--format", type=str.lower, choices=formats, default="terminal")
    parser.add_argument("-v", "--verbose", action="store_true", help="show every cause")


def run(args: argparse.Namespace) -> int:
    project = Project(args)
    report = project.store.last_report()
    if report is None:
        raise Refusal(f"no run is recorded in {project.store.folder}; run `pytest --triage` first")
    if args.format == "terminal":
        print_report(report, project.console, int(args.verbose))
    elif args.format == "junit":
        print(junit.render(report, strict=project.settings.junit.strict))
    else:
        print((json if args.format == "json" else markdown).render(report).rstrip("\n"))
    return 0
