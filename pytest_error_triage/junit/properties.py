"""Add a report to a JUnit document: the properties, the plans, and true counts."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element

from pytest_error_triage.junit import saved
from pytest_error_triage.junit.document import PLAN_MARK, PREFIX, add_properties, edit_plan
from pytest_error_triage.junit.saved import RecordPacker, SavedRecord, SavedRun
from pytest_error_triage.junit.strict import restrict
from pytest_error_triage.model import Cause, Record, Report, Suspect
from pytest_error_triage.report import markdown, wording
from pytest_error_triage.report.json import counts, suspect_fields
from pytest_error_triage.text.phrases import plain

SCHEMA = "1"
#: The most that a section of the report holds. libxml2 refuses a start tag of over 10 MB.
SECTION_SIZE = 64_000

_RESULTS = {"failure": "failures", "error": "errors", "skipped": "skipped"}


def describe(
    root: Element,
    report: Report,
    cases: Mapping[Element, Record],
    runs: Mapping[Element, SavedRun],
    *,
    strict: bool,
) -> None:
    """Describe `report` in a whole document. `runs` has each suite's run. All are masked."""
    writer = ReportWriter(report, strict=strict)
    for suite in list(root.iter("testsuite")):
        for case in suite:
            if case in cases:
                writer.describe_case(case, cases[case])
        writer.close_suite(suite, runs.get(suite))
    writer.close_document(root, {})


def _add(owner: Element, properties: Mapping[str, str]) -> None:
    add_properties(owner, ((PREFIX + name, value) for name, value in properties.items()))


def add_private(suite: Element, name: str, parts: Sequence[str]) -> None:
    if parts:
        add_properties(suite, ((PREFIX + name, part) for part in parts))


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


class ReportWriter:
    """Describes a report in a document. It holds on to no testcase, so they may come singly."""

    def __init__(self, report: Report, *, strict: bool) -> None:
        self._report, self._strict = report, strict
        # A node id is not enough: a test may have failed in two ways in two merged files.
        self._cause_ids = {(r.nodeid, r.attempts): r.cause for r in report.records}
        self._causes = {(r.nodeid, r.attempts): c for c in report.causes for r in c.records}
        #: The properties of the causes that have several testcases, by id.
        self._plans: dict[str, dict[str, str]] = {}
        self._described: set[str] = set()
        self._packer = RecordPacker()

    def describe_case(self, case: Element, record: Record) -> None:
        """Add the verdict and the plan to a testcase that failed at least once."""
        key = (record.nodeid, record.attempts)
        cause = self._causes.get(key)
        record = record._replace(cause=cause.id if cause else self._cause_ids[key])
        entry = SavedRecord(saved.without_texts(record), key=saved.key_of(case))
        if cause:
            first = cause.id not in self._described
            self._described.add(cause.id)
            if first:
                entry = entry._replace(plan=cause._replace(records=()), tests=len(cause.records))
            block = _plan_block(record, cause, first=first)
            edit_plan(case, lambda text: text + PLAN_MARK + block)
        if not self._strict:
            plan = self._plan_of(cause) if cause else {}
            _add(case, _decision(record) | plan | {"record": entry.key})
        self._packer.add(entry)

    def _plan_of(self, cause: Cause) -> dict[str, str]:
        plan = self._plans.get(cause.id) or _plan(cause)
        if len(cause.records) > 1:
            self._plans[cause.id] = plan
        return plan

    def close_suite(self, suite: Element, run: SavedRun | None) -> None:
        """Give a suite its run, and the records that were described since the last suite."""
        add_private(suite, "records", self._packer.close())
        self._packer = RecordPacker()
        if run:
            add_private(suite, "run", saved.pack(run))

    def close_document(self, root: Element, absent: Mapping[Element, Counter[str]]) -> None:
        """Add the summary and the counts. `absent` counts a suite's testcases outside the tree."""
        report = self._report
        summary = {"schema": SCHEMA, "result": report.result, "counts": json.dumps(counts(report))}
        for number, suite in enumerate(root.findall("testsuite")):
            # Jest writes a suite for each file, so only the first one gets the long texts.
            _add(suite, summary | _sections(report) if number == 0 else summary)
        _recount(root, absent)
        if self._strict:
            restrict(root)


def _decision(record: Record) -> dict[str, str]:
    verdict = record.verdict
    return {
        "id": record.id,
        "category": verdict.category.value,
        "action": verdict.category.action.value,
        "outcome": record.outcome,
        "attempts": str(len(record.attempts)),
        "rule": verdict.rule,
        "evidence": verdict.evidence,
        "cause": record.cause,
    }


def _plan(cause: Cause) -> dict[str, str]:
    texts = {}
    if cause.step:
        texts["fix_plan"] = plain(wording.step_text(cause.step))
    if cause.escalation:
        texts["escalation"] = plain(wording.escalation_text(cause.escalation))
    if cause.suspects:
        texts["suspects"] = json.dumps(list(map(_suspect, cause.suspects)), separators=(",", ":"))
    if cause.origin:
        texts["origin"] = cause.origin
    if where := wording.environments_text(cause):
        texts["environments"] = plain(where)
    if cause.owners:
        texts["owners"] = " ".join(cause.owners)
    return texts


def _suspect(suspect: Suspect) -> dict[str, object]:
    """Give the JSON report's keys, without those that would be long on every testcase."""
    return {k: v for k, v in suspect_fields(suspect).items() if k not in ("diff", "reason")}


def _plan_block(record: Record, cause: Cause, *, first: bool) -> str:
    """Repeat the plan for the failure's text, since some readers show no properties."""
    lines = [f"{record.verdict.category}: {record.verdict.cause}"]
    lines += [f"Suspect ({s.certainty}): {s}" for s in cause.suspects[:1]]
    if cause.step:
        lines.append(f"Fix plan: {wording.step_text(cause.step)}")
    if escalation := cause.escalation:
        # What was tried is about one test, and is told once for each cause.
        remedies = " ".join(escalation.remedies)
        lines.append(f"Escalation: {wording.escalation_text(escalation) if first else remedies}")
    # Indented, so that no line of a message can pass for the mark.
    block = "\n".join(plain(line).replace("\n", "\n  ") for line in lines)
    # Editors and CI services jump to the text's last `path:line`, which must stay the runner's.
    paths = [frame.path for frame in record.failure.frames[-1:]] + [s.path for s in cause.suspects]
    for suffix in {".py", *(PurePosixPath(path).suffix for path in paths)} - {""}:
        block = re.sub(rf"(?<={re.escape(suffix)}):(?=\d)", " line ", block)
    return block


def count_case(case: Element, totals: Counter[str]) -> None:
    """Count a testcase once, by the first of failure, error and skipped that it has."""
    totals["tests"] += 1
    for tag, key in _RESULTS.items():
        if case.find(tag) is not None:
            totals[key] += 1
            return


def _recount(suite: Element, absent: Mapping[Element, Counter[str]]) -> Counter[str]:
    totals = Counter(absent.get(suite))
    for case in suite.findall("testcase"):
        count_case(case, totals)
    for inner in suite.findall("testsuite"):
        totals += _recount(inner, absent)
    for key in ("tests", *_RESULTS.values()):
        # pytest leaves the counts off the root, and the xunit schema allows it no `skipped`.
        if suite.tag == "testsuite" or key in suite.attrib:
            suite.set(key, str(totals[key]))
    return totals
