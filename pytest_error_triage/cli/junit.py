"""`error-triage junit`: triage the JUnit files of any runner, and merge them."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from pytest_error_triage.classify import Classifier
from pytest_error_triage.cli import outputs
from pytest_error_triage.cli.project import Project
from pytest_error_triage.junit.merge import MergedFile
from pytest_error_triage.junit.records import Reader
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.plan import build_report
from pytest_error_triage.report.files import write_report
from pytest_error_triage.report.terminal import print_report
from pytest_error_triage.system.files import replace_file


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", metavar="FILE", nargs="+", type=Path, help="a JUnit XML file")
    add(
        "-o",
        "--output",
        metavar="OUT",
        type=Path,
        help="write the merged file here; without it, no JUnit file is written",
    )
    outputs.add_options(parser)


def run(args: argparse.Namespace) -> int:
    project = Project(args)
    settings = project.settings
    # Two overlapping globs must not count a shard twice.
    paths = {os.path.realpath(path): path for path in args.files}.values()
    classifier = Classifier(settings.rules, status_assertions=settings.classify.status_assertions)
    merged = MergedFile(paths, Reader(classifier, project.root, project.mask))
    report = build_report(
        merged.records,
        root=project.root,
        settings=settings,
        tests=merged.tests,
        notes=merged.notes,
        on_fault=lambda error: outputs.warn(f"a fixer failed: {error!r}"),
    )
    report = merged.with_saved_plans(report)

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
    return 1 if report.causes else 0
