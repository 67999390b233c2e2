"""Write a report as JUnit XML: into pytest's own file, or as a file of its own."""

from __future__ import annotations

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, fromstring

from pytest_error_triage.junit.document import (
    FAILED,
    children,
    legal,
    mask_secrets,
    remove,
    seconds,
    serialize,
    take_properties,
)
from pytest_error_triage.junit.properties import describe
from pytest_error_triage.junit.pytest_cases import merge_repeats, names_of
from pytest_error_triage.junit.saved import run_of
from pytest_error_triage.model import Failure, Quarantine, Record, Report, RunResults
from pytest_error_triage.model.nodeids import is_concealed
from pytest_error_triage.system.files import replace_file
from pytest_error_triage.text.masking import Masker


def annotate(
    path: Path,
    report: Report,
    results: RunResults,
    mask: Masker,
    *,
    strict: bool = False,
) -> None:
    """Add a masked report to the file that pytest wrote, and mask that file too.

    The `results` are kept in it for an import. After an error, the file is as it was.
    """
    if path.exists() and not path.is_file():
        return
    # pytest does not escape the control characters in a class's or a property's name.
    root = fromstring(legal(path.read_text(encoding="utf-8")))
    suite = next(root.iter("testsuite"))
    merge_repeats(suite)
    cases = _find_cases(suite, report)
    for case, record in cases.items():
        if is_concealed(record.nodeid):
            case.set("name", names_of(record.nodeid)[1])
    mask_secrets(root, mask)
    describe(root, report, cases, {suite: run_of(report, results)}, strict=strict)
    replace_file(path, serialize(root).encode())


def render(report: Report, results: RunResults | None = None, *, strict: bool = False) -> str:
    """Make a whole file from a masked report. Only the `results` know the tests that passed."""
    results = results or RunResults()
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="pytest")
    recorded = {record.nodeid for record in report.records}
    for order in results.orders.values():
        for nodeid in dict.fromkeys(order):
            if nodeid not in recorded:
                _add_plain_case(suite, nodeid, results)
    cases = {add_case(suite, record): record for record in report.records}
    for case, record in cases.items():
        _add_attempts(case, record)
    suite.set("time", f"{sum(map(seconds, suite)):.3f}")
    describe(root, report, cases, {suite: run_of(report, results)}, strict=strict)
    return serialize(root)


def _add_plain_case(suite: Element, nodeid: str, results: RunResults) -> None:
    classname, name = names_of(nodeid)
    time = f"{results.seconds.get(nodeid, 0):.3f}"
    case = SubElement(suite, "testcase", classname=classname, name=name, time=time)
    if nodeid not in results.passed:
        SubElement(case, "skipped")


def _find_cases(suite: Element, report: Report) -> dict[Element, Record]:
    """Find each record's testcase. A failure that pytest wrote none for gets one."""
    by_id: dict[str, list[Element]] = {}
    by_name: dict[tuple[str | None, str | None], Element] = {}
    for case in suite.findall("testcase"):
        if ids := take_properties(case).get("id"):
            by_id.setdefault(ids[-1], []).append(case)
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
            by_id[key] = [add_case(suite, record)]
        for case in by_id.get(key, ()):
            _add_attempts(case, record)
            found[case] = record
    return found


def add_case(suite: Element, record: Record) -> Element:
    """Add a testcase with the failures of a record's last attempt."""
    classname, name = (
        ("", record.nodeid) if record.kind in ("command", "run") else names_of(record.nodeid)
    )
    last = record.attempts[-1]
    case = SubElement(suite, "testcase", classname=classname, name=name, time=f"{last.seconds:.3f}")
    for failure in last.failures:
        tag = "failure" if failure.phase == "call" else "error"
        _add_result(case, tag, failure).text = _trace(failure)
    return case


def _add_attempts(case: Element, record: Record) -> None:
    """Add the attempts before the last, and show a quarantined failure as a skip."""
    if record.quarantine and record.outcome == "quarantined":
        _skip(case, record, record.quarantine)
    tag = "flakyFailure" if record.outcome == "recovered" else "rerunFailure"
    # An error that repeats gets its traceback once.
    shown = {(failure.verdict, failure.frames) for failure in record.attempts[-1].failures}
    for attempt in record.attempts[:-1]:
        for failure in attempt.failures:
            error = (failure.verdict, failure.frames)
            trace = failure.verdict.error if error in shown else _trace(failure)
            SubElement(_add_result(case, tag, failure), "stackTrace").text = trace
            shown.add(error)


def _skip(case: Element, record: Record, entry: Quarantine) -> None:
    remove(case, children(case, *FAILED, "skipped"))
    details = "; ".join(filter(None, (entry.owner, entry.reason)))
    why = f"quarantined until {entry.until}" + (f" ({details})" if details else "")
    message = f"{why}: {record.verdict.error or record.verdict.cause}"
    skip = Element("skipped", type="triage.quarantine", message=message)
    skip.text = "\n\n".join(map(_trace, record.attempts[-1].failures))
    # Some schemas want the result before the output.
    case.insert(len(children(case, "properties")), skip)


def _add_result(case: Element, tag: str, failure: Failure) -> Element:
    verdict = failure.verdict
    message = verdict.error or verdict.cause
    return SubElement(case, tag, type=verdict.error_type or verdict.rule, message=message)


def _trace(failure: Failure) -> str:
    return failure.text or failure.verdict.error
