"""The report as JUnit XML: pytest's own file with triage added, or a file of its own."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_error_triage.junit import document as junitxml
from pytest_error_triage.junit.document import element
from pytest_error_triage.junit.properties import finish
from pytest_error_triage.model import Failure, Record, Report
from pytest_error_triage.system.files import replace_file

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element


def annotate(
    path: Path, report: Report, mask: Callable[[str], str], *, strict: bool = False
) -> None:
    """Add a masked report to the file that pytest wrote, and mask that file too.

    After an error, the file is as it was.
    """
    if path.exists() and not path.is_file():
        return
    root = _read(path)
    suites = list(root.iter("testsuite"))
    for suite in suites:
        junitxml.merge_repeats(suite)
    cases = _find_cases(root, suites[0], report) if report.records else []
    junitxml.mask_secrets(root, cache(mask))
    finish(root, report, cases, strict=strict)
    replace_file(path, junitxml.serialize(root))


def render(report: Report, *, strict: bool = False) -> str:
    """A whole file from a masked report, which knows only the tests that failed at least once."""
    root, suite = element("testsuites"), element("testsuite", name="pytest")
    root.append(suite)
    records = report.records
    cases = [(_new_case(record), record) for record in records]
    for case, record in cases:
        suite.append(case)
        _add_earlier_attempts(case, record)
    suite.set("time", f"{sum(junitxml.seconds(case) for case, _ in cases):.3f}")
    finish(root, report, cases, strict=strict)
    return junitxml.serialize(root).decode()


def _read(path: Path) -> Element:
    data = path.read_bytes()
    try:
        return junitxml.parse(data)
    except SyntaxError:
        # pytest does not escape a class name or a property's name.
        return junitxml.parse(junitxml.legal(data.decode("utf-8", "replace")).encode())


def _find_cases(root: Element, suite: Element, report: Report) -> list[tuple[Element, Record]]:
    """Each record's testcase. A failure that pytest wrote none for gets one."""
    by_id: dict[str, list[Element]] = {}
    by_name: dict[tuple[str | None, str | None], Element] = {}
    for case in root.iter("testcase"):
        if key := dict(junitxml.take_properties(case)).get("id"):
            by_id.setdefault(key, []).append(case)
        else:
            by_name[case.get("classname"), case.get("name")] = case
    # Under xdist's --dist=each a test has several records, and a failure must win.
    records = {record.id: record for record in reversed(report.records)}
    found = []
    for key, record in reversed(records.items()):
        if key not in by_id and (unmarked := by_name.get(_names(record.nodeid))) is not None:
            by_id[key] = [unmarked]
        # A module that was collected on a rerun is not a test, and must not count as a pass.
        if key not in by_id and record.outcome != "recovered":
            by_id[key] = [_new_case(record)]
            suite.extend(by_id[key])
        for case in by_id.get(key, ()):
            _add_earlier_attempts(case, record)
            found.append((case, record))
    return found


def _names(nodeid: str) -> tuple[str, str]:
    """The classname and the name that pytest gives a node."""
    address, bracket, parameters = nodeid.partition("[")
    path, *names = address.split("::")
    *classes, name = [path.removesuffix(".py").replace("/", "."), *names]
    return ".".join(classes), name + bracket + parameters


def _new_case(record: Record) -> Element:
    classname, name = ("", record.nodeid) if record.kind == "command" else _names(record.nodeid)
    last = record.attempts[-1]
    case = element("testcase", classname=classname, name=name, time=f"{last.seconds:.3f}")
    for failure in last.failures:
        tag = "failure" if failure.phase == "call" else "error"
        case.append(_result(tag, failure, _trace(failure)))
    return case


def _add_earlier_attempts(case: Element, record: Record) -> None:
    tag = "flakyFailure" if record.outcome == "recovered" else "rerunFailure"
    for attempt in record.attempts[:-1]:
        for failure in attempt.failures:
            earlier = _result(tag, failure)
            earlier.append(element("stackTrace", _trace(failure)))
            case.append(earlier)


def _result(tag: str, failure: Failure, text: str = "") -> Element:
    verdict = failure.verdict
    message = verdict.error or verdict.cause
    return element(tag, text, type=verdict.error_type or verdict.rule, message=message)


def _trace(failure: Failure) -> str:
    return failure.text or failure.verdict.error
