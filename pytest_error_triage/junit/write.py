"""Write a report as JUnit XML: into pytest's own file, or as a file of its own."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, fromstring

from pytest_error_triage.junit.document import (
    legal,
    mask_secrets,
    seconds,
    serialize,
    take_properties,
)
from pytest_error_triage.junit.properties import describe
from pytest_error_triage.junit.pytest_cases import merge_repeats, names_of
from pytest_error_triage.model import Failure, Record, Report
from pytest_error_triage.system.files import replace_file


def annotate(
    path: Path, report: Report, mask: Callable[[str], str], *, strict: bool = False
) -> None:
    """Add a masked report to the file that pytest wrote, and mask that file too.

    After an error, the file is as it was.
    """
    if path.exists() and not path.is_file():
        return
    # pytest does not escape the control characters in a class's or a property's name.
    root = fromstring(legal(path.read_text(encoding="utf-8")))
    suite = next(root.iter("testsuite"))
    merge_repeats(suite)
    cases = _find_cases(suite, report)
    mask_secrets(root, cache(mask))
    describe(root, report, cases, strict=strict)
    replace_file(path, serialize(root).encode())


def render(report: Report, *, strict: bool = False) -> str:
    """Make a whole file from a masked report, which knows only the tests that ever failed."""
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="pytest")
    cases = {_add_case(suite, record): record for record in report.records}
    for case, record in cases.items():
        _add_attempts(case, record)
    suite.set("time", f"{sum(map(seconds, cases)):.3f}")
    describe(root, report, cases, strict=strict)
    return serialize(root)


def _find_cases(suite: Element, report: Report) -> dict[Element, Record]:
    """Find each record's testcase. A failure that pytest wrote none for gets one."""
    by_id: dict[str, list[Element]] = {}
    by_name: dict[tuple[str | None, str | None], Element] = {}
    for case in suite.findall("testcase"):
        if key := dict(take_properties(case)).get("id"):
            by_id.setdefault(key, []).append(case)
        else:
            by_name[case.get("classname"), case.get("name")] = case
    # Under xdist's --dist=each a test has several records, and a failure must win.
    records = {record.id: record for record in reversed(report.records)}
    found = {}
    for key, record in reversed(records.items()):
        if key not in by_id and (unmarked := by_name.get(names_of(record.nodeid))) is not None:
            by_id[key] = [unmarked]
        # A module that was collected on a rerun is not a test, and must not count as a pass.
        if key not in by_id and record.outcome != "recovered":
            by_id[key] = [_add_case(suite, record)]
        for case in by_id.get(key, ()):
            _add_attempts(case, record)
            found[case] = record
    return found


def _add_case(suite: Element, record: Record) -> Element:
    classname, name = ("", record.nodeid) if record.kind == "command" else names_of(record.nodeid)
    last = record.attempts[-1]
    case = SubElement(suite, "testcase", classname=classname, name=name, time=f"{last.seconds:.3f}")
    for failure in last.failures:
        tag = "failure" if failure.phase == "call" else "error"
        _add_result(case, tag, failure).text = _trace(failure)
    return case


def _add_attempts(case: Element, record: Record) -> None:
    """Add the attempts before the last."""
    tag = "flakyFailure" if record.outcome == "recovered" else "rerunFailure"
    for attempt in record.attempts[:-1]:
        for failure in attempt.failures:
            SubElement(_add_result(case, tag, failure), "stackTrace").text = _trace(failure)


def _add_result(case: Element, tag: str, failure: Failure) -> Element:
    verdict = failure.verdict
    message = verdict.error or verdict.cause
    return SubElement(case, tag, type=verdict.error_type or verdict.rule, message=message)


def _trace(failure: Failure) -> str:
    return failure.text or failure.verdict.error
