"""`error-triage classify`: the verdict on the text of one error."""

from __future__ import annotations

import argparse
import json
import sys

from pytest_error_triage.classify import Classifier
from pytest_error_triage.cli.project import Project
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.text.phrases import one_line


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", nargs="?", metavar="TEXT", help="default: standard input")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    project = Project(args)
    settings = project.settings
    text = _standard_input() if args.text in (None, "-") else args.text
    if not text.strip():
        raise Refusal("nothing to classify; give the error as an argument or on standard input")
    classifier = Classifier(settings.rules, status_assertions=settings.classify.status_assertions)
    verdict = classifier.verdict(text)
    fields = {
        "category": verdict.category.value,
        "action": verdict.category.action.value,
        "rule": verdict.rule,
        "evidence": project.mask(verdict.evidence),
    }
    if args.json:
        print(json.dumps(fields))
        return 0
    fields |= {"cause": project.mask(verdict.cause), "next": project.mask(verdict.next_step)}
    for name, value in fields.items():
        print(f"{name:<9} {one_line(value, 400)}")
    return 0


def _standard_input() -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    data = sys.stdin.buffer.read()
    return data.decode(json.detect_encoding(data), "replace")
