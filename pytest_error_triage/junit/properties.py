"""What triage adds to any JUnit document: its properties, the plans, and true counts."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pytest_error_triage.junit import document as junitxml
from pytest_error_triage.junit.document import PLAN_MARK, PREFIX, Kept
from pytest_error_triage.junit.suite import sections, summary
from pytest_error_triage.model import Cause, Record, Report, Verdict
from pytest_error_triage.model.codec import encode
from pytest_error_triage.report import wording

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_pack = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_RESULTS = {"failure": "failures", "error": "errors", "skipped": "skipped"}


def finish(
    root: Element, report: Report, cases: Sequence[tuple[Element, Record]], *, strict: bool
) -> None:
    """Describe `report` in the document. Both are masked already."""
    _describe_cases(root, report, dict(cases), strict=strict)
    short = [*summary(report)]
    for number, suite in enumerate(root.findall("testsuite")):
        # Jest writes a suite for each file, so only the first one gets the long texts.
        pairs = [*short, *sections(report)] if number == 0 else short
        junitxml.add_properties(suite, ((PREFIX + name, value) for name, value in pairs))
    _recount(root)
    if strict:
        from pytest_error_triage.junit.strict import restrict

        restrict(root)


def _describe_cases(
    root: Element, report: Report, records: dict[Element, Record], *, strict: bool
) -> None:
    if not records:
        return
    causes = {record.cause or record.id: c for c in report.causes for record in c.records}
    texts = {cause.id: _texts(cause) for cause in report.causes}
    described = set()
    for suite in list(root.iter("testsuite")):
        for_suite = []
        for case in suite.findall("testcase"):
            if (record := records.get(case)) is None:
                continue
            failing = bool(record.attempts[-1].failures)
            cause = causes.get(record.cause or record.id) if failing else None
            plan = texts[cause.id] if cause else {}
            kept = Kept(_without_texts(record))
            if cause and cause.id not in described:
                described.add(cause.id)
                kept = kept._replace(plan=cause._replace(records=()), tests=len(cause.records))
            packed = _pack(encode(kept))
            verdict = record.verdict
            _append_plan(case, verdict, plan)
            if strict:
                for_suite.append((junitxml.kept_name(case), packed))
            else:
                pairs = {**_decision(record, verdict, cause), **plan, "record": packed}
                junitxml.add_properties(case, ((PREFIX + k, v) for k, v in pairs.items()))
        if for_suite:
            junitxml.add_properties(suite, for_suite)


def _decision(record: Record, verdict: Verdict, cause: Cause | None) -> dict[str, str]:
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


def _texts(cause: Cause) -> dict[str, str]:
    texts = {}
    if cause.step:
        texts["fix_plan"] = wording.plain(wording.step_text(cause.step))
    if cause.escalation:
        texts["escalation"] = wording.plain(wording.escalation_text(cause.escalation))
    return texts


def _without_texts(record: Record) -> Record:
    """The tracebacks are in the file already."""
    attempts = (
        attempt._replace(failures=tuple(f._replace(text="") for f in attempt.failures))
        for attempt in record.attempts
    )
    return record._replace(attempts=tuple(attempts))


def _append_plan(case: Element, verdict: Verdict, plan: dict[str, str]) -> None:
    """For the readers that show no properties."""
    if not plan:
        return
    lines = [wording.plain(f"{verdict.category}: {verdict.cause}")]
    lines += [f"{name.replace('_', ' ').capitalize()}: {text}" for name, text in plan.items()]
    # Indented, so that no line of a message can pass for the mark.
    block = "\n".join(line.replace("\n", "\n  ") for line in lines)
    junitxml.edit_plan(case, lambda text: text + PLAN_MARK + junitxml.legal(block))


def _recount(suite: Element) -> Counter[str]:
    """Count each testcase once, by the first of failure, error and skipped that it has."""
    totals: Counter[str] = Counter()
    cases = suite.findall("testcase")
    totals["tests"] = len(cases)
    for case in filter(len, cases):
        totals[next((key for t, key in _RESULTS.items() if case.find(t) is not None), "")] += 1
    for inner in suite.findall("testsuite"):
        totals += _recount(inner)
    for key in ("tests", *_RESULTS.values()):
        # pytest leaves the counts off the root, and the xunit schema allows it no `skipped`.
        if suite.tag == "testsuite" or key in suite.attrib:
            suite.set(key, str(totals[key]))
    return totals
