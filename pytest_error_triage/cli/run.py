"""`error-triage run`: run any command, and rerun it only after a transient failure."""

from __future__ import annotations

import argparse
import sys
from contextlib import suppress
from pathlib import Path

from pytest_error_triage.cli import outputs
from pytest_error_triage.cli.project import CliProject
from pytest_error_triage.cli.streams import warn
from pytest_error_triage.command.run import CommandRunner
from pytest_error_triage.config.flags import seconds, whole_number
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.report.console import console_for
from pytest_error_triage.report.files import write_report
from pytest_error_triage.report.terminal import print_report


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTION...] -- COMMAND..."
    add = parser.add_argument
    add("--retries", "--triage-retries", metavar="N", type=whole_number, help="reruns at most")
    add("--delay", "--triage-delay", metavar="S", type=seconds, help="the first wait, in seconds")
    add("--budget", "--triage-budget", metavar="S", type=seconds, help="all waits, in seconds")
    outputs.add_options(parser)
    add("command", metavar="COMMAND", nargs=argparse.REMAINDER, help="run without a shell")


def run(args: argparse.Namespace) -> int:
    argv = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not argv:
        raise Refusal("no command to run; give one after --, as in `error-triage run -- npm test`")
    # If this run ends without a report, the last one must not pass for its own.
    with suppress(OSError):
        if args.report and args.report.is_file():
            args.report.resolve().unlink()
    project = CliProject(args)
    retry = project.settings.retry.overridden(args.retries, args.delay, args.budget)
    settings = project.settings._replace(retry=retry)
    store = project.store if project.keeps_cards else None
    runner = CommandRunner(project.root, settings, project.mask, store, warn)
    status, report, stopped = runner.run(argv, Path.cwd())
    # From here on, nothing may take the place of the command's own status.
    try:
        if args.report and (report.records or not (stopped or status)):
            write_report(args.report, report)
    except OSError as error:
        warn(f"{args.report}: cannot write the file: {error.strerror or error}")
    if report.records:
        print_report(report, console_for(sys.stderr), args.verbose)
        outputs.publish(report, project.root)
    return status
