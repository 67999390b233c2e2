"""`error-triage junit`: triage the JUnit files of any runner, and merge them."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from pytest_error_triage.classify import Classifier
from pytest_error_triage.cli import outputs
from pytest_error_triage.cli.project import Project
from pytest_error_triage.junit.document import serialize
from pytest_error_triage.junit.files import InputError, read_files
from pytest_error_triage.junit.kept import with_plans
from pytest_error_triage.junit.properties import finish
from pytest_error_triage.junit.records import Reader
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.plan import build_report, cause_id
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
    paths = list({os.path.realpath(path): path for path in args.files}.values())
    try:
        document = read_files(paths)
    except InputError as error:
        raise Refusal(project.mask(str(error))) from None

    classifier = Classifier(settings.rules, status_assertions=settings.classify.status_assertions)
    found = Reader(classifier, project.root, project.mask).read(document)
    cases = [(case, k.record._replace(cause=cause_id(k.record))) for case, k in found.cases]
    report = build_report(
        (record for _, record in cases),
        root=project.root,
        settings=settings,
        tests=found.tests,
        notes=found.notes,
        on_fault=lambda error: outputs.warn(f"a fixer failed: {error!r}"),
    )
    report = with_plans(report, (kept for _, kept in found.cases))

    # The JUnit file comes last, so that exit status 2 always means that it is as it was.
    target = args.report
    try:
        if target:
            write_report(target, report)
        if target := args.output:
            finish(document, report, cases, strict=settings.junit.strict)
            replace_file(target, serialize(document))
    except OSError as error:
        raise Refusal(f"{target}: cannot write the file: {error.strerror or error}") from None
    print_report(report, project.console, args.verbose)
    outputs.publish(report, project.root)
    return 1 if report.causes else 0
