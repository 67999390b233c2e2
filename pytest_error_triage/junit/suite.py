"""The properties of a JUnit suite."""

from __future__ import annotations

import json
from collections.abc import Iterator

from pytest_error_triage.model import Report
from pytest_error_triage.report import markdown, wording
from pytest_error_triage.report.json import counts

SCHEMA = "1"
#: The most that a property of the suite holds. libxml2 refuses a start tag of over 10 MB.
PROPERTY_SIZE = 64_000


def summary(report: Report) -> Iterator[tuple[str, str]]:
    yield "schema", SCHEMA
    yield "result", report.result
    yield "counts", json.dumps(counts(report))


def sections(report: Report) -> Iterator[tuple[str, str]]:
    yield "fix_plan", _bounded(wording.plan_section(report))
    yield "escalation", _bounded(wording.escalation_section(report))
    yield "report", markdown.render(report, PROPERTY_SIZE)
    if report.notes:
        yield "notes", json.dumps(report.notes)


def _bounded(section: str) -> str:
    if len(section) > PROPERTY_SIZE:
        section = section[: PROPERTY_SIZE - 100].rpartition("\n")[0]
        section += "\nThe rest is left out for size. Each failing testcase has its own."
    return wording.plain(section)
