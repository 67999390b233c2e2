"""`error-triage junit`: triage the JUnit files of any runner, and merge them."""

from __future__ import annotations

import argparse
from pathlib import Path

from pytest_error_triage.cli import outputs
from pytest_error_triage.cli.project import CliProject
from pytest_error_triage.cli.streams import warn
from pytest_error_triage.junit.merge import MergedFile
from pytest_error_triage.junit.records import Reader
from pytest_error_triage.junit.sources import read_sources
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.recording.recorder import Recorder
from pytest_error_triage.report.files import write_report
from pytest_error_triage.report.terminal import print_report
from pytest_error_triage.system.files import replace_file


def configure(parser: argparse.ArgumentParser) -> None:
    outputs.add_junit_files(parser)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        metavar="OUT",
        type=Path,
        help="write the merged file here; without it, no JUnit file is written",
    )
    add("--shards", metavar="N", type=_shards, help="fail unless N runs' results are there")
    outputs.add_options(parser)


def _shards(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, not {text!r}")
    return int(text)


def run(args: argparse.Namespace) -> int:
    project = CliProject(args)
    settings = project.settings
    # With --shards, a file that is not there is a missing shard, and the others are still merged.
    absent = [path for path in args.files if args.shards and not path.exists()]
    for path in absent:
        warn(f"{path} does not exist")
    paths = [path for path in args.files if path not in absent]
    sources = list(read_sources(paths, warn))
    if not sources and not args.shards:
        raise Refusal(f"no JUnit file in {', '.join(map(str, paths))}")
    merged = MergedFile(sources, Reader(project.root, settings, project.mask), args.shards or 0)
    recorder = Recorder(project.root, None, settings, mask=project.mask)
    report = merged.completed(recorder.plan(merged.runs).report)

    # The JUnit file comes last, so that exit status 2 always means that it is as it was.
    target = args.report
    try:
        if target:
            write_report(target, report)
        if target := args.output:
            replace_file(target, merged.render(report, strict=settings.junit.strict).encode())
    except OSError as error:
        raise Refusal(f"{target}: cannot write the file: {error.strerror or error}") from None
    print_report(report, project.console, args.verbose)
    outputs.publish(report, project.root)
    return 0 if report.result == "success" else 1
