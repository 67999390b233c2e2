"""Add a report to a JUnit document: the properties, the plans, and true counts."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping
from xml.etree.ElementTree import Element

from pytest_error_triage.junit import saved
from pytest_error_triage.junit.document import PLAN_MARK, PREFIX, add_properties, edit_plan
from pytest_error_triage.junit.saved import SavedRecord
from pytest_error_triage.junit.strict import restrict
from pytest_error_triage.model import Cause, Record, Report
from pytest_error_triage.report import markdown, wording
from pytest_error_triage.report.json import counts
from pytest_error_triage.text.phrases import plain

SCHEMA = "1"
#: The most that a section of the report holds. libxml2 refuses a start tag of over 10 MB.
SECTION_SIZE = 64_000

_RESULTS = {"failure": "failures", "error": "errors", "skipped": "skipped"}


def describe(
    root: Element, report: Report, cases: Mapping[Element, Record], *, strict: bool
) -> None:
    """Describe `report` in the document. Both are masked already."""
    _describe_cases(root, report, cases, strict=strict)
    summary = {"schema": SCHEMA, "result": report.result, "counts": json.dumps(counts(report))}
    for number, suite in enumerate(root.findall("testsuite")):
        # Jest writes a suite for each file, so only the first one gets the long texts.
        _add(suite, summary | _sections(report) if number == 0 else summary)
    _recount(root)
    if strict:
        restrict(root)


def _add(owner: Element, properties: Mapping[str, str]) -> None:
    add_properties(owner, ((PREFIX + name, value) for name, value in properties.items()))


def _sections(report: Report) -> dict[str, str]:
    sections = {
        "fix_plan": _bounded(wording.plan_section(report)),
        "escalation": _bounded(wording.escalation_section(report)),
        "report": markdown.render(report, SECTION_SIZE),
    }
    return sections | {"notes": json.dumps(report.notes)} if report.notes else sections


def _bounded(section: str) -> str:
    if len(section) > SECTION_SIZE:
        section = section[: SECTION_SIZE - 100].rpartition("\n")[0]
        section += "\nThe rest is left out for size. Each failing testcase has its own."
    return plain(section)


def _describe_cases(
    root: Element, report: Report, cases: Mapping[Element, Record], *, strict: bool
) -> None:
    causes = {record.cause or record.id: c for c in report.causes for record in c.records}
    plans = {cause.id: _plan(cause) for cause in report.causes}
    described = set()
    for suite in list(root.iter("testsuite")):
        for case in filter(cases.__contains__, suite.findall("testcase")):
            record = cases[case]
            cause = causes.get(record.cause or record.id) if record.attempts[-1].failures else None
            plan = plans[cause.id] if cause else {}
            entry = SavedRecord(record)
            if cause and cause.id not in described:
                described.add(cause.id)
                entry = SavedRecord(record, cause._replace(records=()), len(cause.records))
            if plan:
                _append_plan(case, record, plan)
            if strict:
                _add(suite, {f"record.{saved.key_of(case)}": saved.pack(entry)})
            else:
                _add(case, _decision(record, cause) | plan | {"record": saved.pack(entry)})


def _decision(record: Record, cause: Cause | None) -> dict[str, str]:
    verdict = record.verdict
    return {
        "id": record.id,
        "category": verdict.category.value,
        "action": verdict.category.action.value,
        "outcome": record.outcome,
        "attempts": str(len(record.attempts)),
        "rule": verdict.rule,
        "evidence": verdict.evidence,
        "cause": cause.id if cause else record.cause,
    }


def _plan(cause: Cause) -> dict[str, str]:
    texts = {}
    if cause.step:
        texts["fix_plan"] = plain(wording.step_text(cause.step))
    if cause.escalation:
        texts["escalation"] = plain(wording.escalation_text(cause.escalation))
    return texts


def _append_plan(case: Element, record: Record, plan: Mapping[str, str]) -> None:
    """Repeat the plan in the failure's text, for the readers that show no properties."""
    lines = [plain(f"{record.verdict.category}: {record.verdict.cause}")]
    lines += [f"{name.replace('_', ' ').capitalize()}: {text}" for name, text in plan.items()]
    # Indented, so that no line of a message can pass for the mark.
    block = "\n".join(line.replace("\n", "\n  ") for line in lines)
    edit_plan(case, lambda text: text + PLAN_MARK + block)


def _recount(suite: Element) -> Counter[str]:
    """Count each testcase once, by the first of failure, error and skipped that it has."""
    cases = suite.findall("testcase")
    totals = Counter(tests=len(cases))
    for case in filter(len, cases):
        totals[next((key for t, key in _RESULTS.items() if case.find(t) is not None), "")] += 1
    for inner in suite.findall("testsuite"):
        totals += _recount(inner)
    for key in ("tests", *_RESULTS.values()):
        # pytest leaves the counts off the root, and the xunit schema allows it no `skipped`.
        if suite.tag == "testsuite" or key in suite.attrib:
            suite.set(key, str(totals[key]))
    return totals
