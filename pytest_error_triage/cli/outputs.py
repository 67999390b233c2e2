"""The files that several commands read, and where they send a report besides the terminal."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from pytest_error_triage.cli.streams import warn
from pytest_error_triage.config.flags import report_file
from pytest_error_triage.model import Report
from pytest_error_triage.report import github


def add_junit_files(parser: argparse.ArgumentParser) -> None:
    what = "a JUnit XML file, a folder or an archive"
    parser.add_argument("files", metavar="FILE", nargs="+", type=Path, help=what)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-v", "--verbose", action="count", default=0, help="show every cause")
    parser.add_argument(
        "--report",
        "--triage-report",
        metavar="FILE",
        type=lambda name: Path(report_file(name)),
        help="also write the report to a .md, .json or .html file",
    )


def publish(report: Report, root: Path) -> None:
    try:
        # An annotation has to start a line, and a command's output may not have ended one.
        github.publish(report, os.environ, lambda line: sys.stdout.write(f"\n{line}"), root)
    except OSError as error:
        warn(f"cannot write the job summary: {error}")
