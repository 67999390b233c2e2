"""Write a report as JUnit XML: into pytest's own file, or as a file of its own."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from shutil import copyfileobj
from tempfile import SpooledTemporaryFile
from xml.etree.ElementTree import Element, SubElement, fromstring

from pytest_error_triage.junit.document import (
    FAILED,
    FLAKY,
    RERUN,
    DocumentMasker,
    children,
    markup,
    remove,
    seconds,
    serialize,
    take_properties,
)
from pytest_error_triage.junit.properties import ReportWriter, count_case, describe
from pytest_error_triage.junit.pytest_cases import Names, names_in, names_of
from pytest_error_triage.junit.pytest_file import END_OF_SUITE, PytestFile
from pytest_error_triage.junit.saved import run_of
from pytest_error_triage.junit.strict import restrict
from pytest_error_triage.model import Failure, Quarantine, Record, Report, RunResults
from pytest_error_triage.model.nodeids import card_id, function_of, is_concealed, without_parameters
from pytest_error_triage.system.files import replacing
from pytest_error_triage.text.masking import Masker

#: Beyond this many bytes, the finished testcases wait in a temporary file.
_KEPT_IN_MEMORY = 1 << 20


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
    source = PytestFile(path.read_text(encoding="utf-8"))
    masker, writer = DocumentMasker(mask), ReportWriter(report, strict=strict)
    names = _ConcealedNames(results.ran)
    totals: Counter[str] = Counter()
    # The suite's counts and records come before its testcases, and are known only after them.
    with SpooledTemporaryFile(_KEPT_IN_MEMORY) as finished:
        for case, record in _cases_with_records(source, report, mask, names):
            if isinstance(case, str):
                totals["tests"] += 1
                finished.write(case.encode())
                continue
            names.conceal(case, record)
            masker.mask(case)
            if record:
                writer.describe_case(case, record)
            count_case(case, totals)
            if strict:
                restrict(case)
            finished.write(markup(case).encode())

        masker.mask(source.root)
        writer.close_suite(source.suite, run_of(report, results))
        writer.close_document(source.root, {source.suite: totals})
        head, end, tail = serialize(source.root).partition(END_OF_SUITE)
        finished.seek(0)
        with replacing(path) as file:
            file.write(head.encode())
            copyfileobj(finished, file)
            file.write((end + tail).encode())


def remove_report(path: Path) -> None:
    """Take a green run's report out of its file again, so that another can be added."""
    root = fromstring(path.read_bytes())
    for suite in root.iter("testsuite"):
        take_properties(suite)
    for case in root.iter("testcase"):
        remove(case, children(case, *FLAKY, *RERUN))
    with replacing(path) as file:
        file.write(serialize(root).encode())


def _cases_with_records(
    source: PytestFile, report: Report, mask: Masker, names: _ConcealedNames
) -> Iterator[tuple[Element | str, Record | None]]:
    """Give each testcase with its record. A failure that pytest wrote none for gets one."""
    # Under xdist's --dist=each a test has several records, and a failure, which is first, must win.
    records: dict[str, Record] = {}
    for each in report.records:
        records.setdefault(each.id, each)
    unmarked: dict[Names, list[Record]] = defaultdict(list)
    for key, each in records.items():
        if key not in source.card_ids:
            unmarked[names_of(each.nodeid)].append(each)
    wanted = {name for _, name in unmarked}

    def stays_as_it_is(name: str) -> bool:
        return name not in wanted and mask.nodeid(name) == name and not names.may_conceal(name)

    for case in source.cases(stays_as_it_is):
        record = None
        if not isinstance(case, str):
            if ids := take_properties(case).get("id"):
                record = records.get(ids[-1])
            elif waiting := unmarked.get(names_in(case)):
                record = waiting.pop(0)
            if record:
                _add_attempts(case, record)
        yield case, record

    for waiting in unmarked.values():
        for record in waiting:
            # A module that was collected on a rerun is not a test, and must not count as a pass.
            if record.outcome != "recovered":
                case = add_case(Element("testsuite"), record)
                _add_attempts(case, record)
                yield case, record


class _ConcealedNames:
    """Names a testcase after its concealed node id, so that it has one name, green or red."""

    def __init__(self, nodeids: Iterable[str]) -> None:
        self._by_card: dict[str, str] = {}
        #: The same node ids without their parameters, by the name of their function.
        self._addresses: dict[str, set[str]] = defaultdict(set)
        for nodeid in filter(is_concealed, nodeids):
            self._by_card[card_id(nodeid)] = nodeid
            self._addresses[function_of(nodeid)].add(without_parameters(nodeid))

    def may_conceal(self, name: str) -> bool:
        return name.partition("[")[0] in self._addresses

    def conceal(self, case: Element, record: Record | None) -> None:
        nodeid = record.nodeid if record else self._find(case)
        if is_concealed(nodeid):
            case.set("name", names_of(nodeid)[1])

    def _find(self, case: Element) -> str:
        function, bracket, parameters = case.get("name", "").partition("[")
        for address in self._addresses.get(function, ()):
            nodeid = self._by_card.get(card_id(address + bracket + parameters))
            # --junit-prefix puts a word before the classname.
            if nodeid and f".{case.get('classname')}".endswith(f".{names_of(nodeid)[0]}"):
                return nodeid
        return ""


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
