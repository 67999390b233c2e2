"""`error-triage classify`: the verdict on the text of one error, or on a whole log."""

from __future__ import annotations

import argparse
import codecs
import json
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from pytest_error_triage.classify import Classifier, meanings
from pytest_error_triage.cli.project import CliProject
from pytest_error_triage.command.transcript import STDOUT, Transcript
from pytest_error_triage.model import Attempt, Failure
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.system.decoding import encoding_of
from pytest_error_triage.text.phrases import one_line

#: One error has few lines that are not indented. A text with more is a log.
_LINES_OF_ONE_ERROR = 20
_CHUNK_BYTES = 1 << 18


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", nargs="?", metavar="TEXT", help="default: standard input")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    project = CliProject(args)
    classifier, mask = Classifier.from_settings(project.settings), project.mask
    chunks = _standard_input() if args.text in (None, "-") else iter([args.text])
    failure = _deciding_failure(classifier, chunks, project.root)
    verdict, excerpt = failure.verdict, mask(failure.excerpt)
    fields = {
        "category": verdict.category.value,
        "action": verdict.category.action.value,
        "rule": verdict.rule,
        "evidence": mask(verdict.evidence),
    }
    advice = {"cause": mask(verdict.cause), "next": mask(verdict.next_step)}
    if args.json:
        print(json.dumps({**fields, **advice, "excerpt": excerpt} if excerpt else fields))
        return 0
    for name, value in (fields | advice).items():
        project.say(f"{name:<9} {one_line(value, 400)}")
    if excerpt:
        project.say("".join(f"\n    {line}" for line in excerpt.split("\n")), "dim")
    return 0


def _deciding_failure(classifier: Classifier, chunks: Iterator[str], root: Path) -> Failure:
    """Read a short text as one error. Read it as a log if it is long, or no rule knows it."""
    start = next(chunks, "")
    lines = start.strip().splitlines()
    unindented = sum(bool(line[:1].strip()) for line in lines)
    if lines and len(start) < _CHUNK_BYTES // 4 and unindented <= _LINES_OF_ONE_ERROR:
        verdict = classifier.verdict(start)
        if not meanings.is_unrecognised(verdict) or len(lines) == 1:
            return Failure("call", verdict)
    transcript = Transcript()
    for chunk in chain([start], chunks):
        transcript.add(STDOUT, chunk.encode(errors="replace"))
    if failure := Attempt(transcript.failures(classifier, root)).failure:
        return failure
    raise Refusal("nothing to classify; give the error as an argument or on standard input")


def _standard_input() -> Iterator[str]:
    if sys.stdin is None or sys.stdin.isatty():
        return iter(())
    start = sys.stdin.buffer.read(_CHUNK_BYTES)
    rest = iter(lambda: sys.stdin.buffer.read(_CHUNK_BYTES), b"")
    return codecs.iterdecode(chain([start], rest), encoding_of(start), "replace")
