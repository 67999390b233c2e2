"""Make a record of each testcase that failed, or take the one that triage saved for it."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

from pytest_error_triage.classify import Classifier
from pytest_error_triage.config.settings import Settings
from pytest_error_triage.junit import pytest_cases, saved
from pytest_error_triage.junit.document import (
    FAILED,
    FLAKY,
    OUTPUT,
    PLAN_MARK,
    RERUN,
    DocumentMasker,
    children,
    edit_plan,
    remove,
    take_properties,
)
from pytest_error_triage.junit.judge import CaseJudge
from pytest_error_triage.junit.saved import SavedRecord, SavedRecords, SavedRun
from pytest_error_triage.junit.upgrade import upgrade
from pytest_error_triage.model import Attempt, ErrorType, Kind, Record
from pytest_error_triage.model.codec import masked
from pytest_error_triage.model.nodeids import without_parameters
from pytest_error_triage.text.clipping import bounded
from pytest_error_triage.text.masking import Masker

#: How much of a traceback, and of a test's output, a record keeps.
_TEXT_KEPT = 8_000


class ReadSuite(NamedTuple):
    """What one top-level suite holds."""

    suite: Element
    from_pytest: bool
    #: Every testcase that failed at least once, in the document's order.
    cases: dict[Element, SavedRecord]
    #: As `pytest --triage` saved it.
    run: SavedRun | None
    notes: list[str]


class Reader:
    """Reads documents, masks them, and takes out of them what triage added earlier."""

    def __init__(self, root: Path, settings: Settings, mask: Masker) -> None:
        self._root, self._masker = root, DocumentMasker(mask)
        self._mask, self._conceal = self._masker.text, mask.nodeid
        self._judge = CaseJudge(Classifier.from_settings(settings), root)

    def read(self, document: Element) -> list[ReadSuite]:
        upgrade(document)
        own = {suite: take_properties(suite) for suite in list(document.iter("testsuite"))}
        for suite, properties in own.items():
            # In a file that triage wrote, two testcases of one name are two on purpose.
            if pytest_cases.is_pytest(suite, document) and not properties:
                remove(suite, pytest_cases.merge_repeats(suite.findall("testcase")))

        found = []
        former_keys: dict[Element, str] = {}
        for top in document.findall("testsuite"):
            run = self._saved_run(own[top])
            from_pytest = bool(run) or pytest_cases.is_pytest(top, document)
            notes = saved.from_json(tuple[str, ...], "".join(own[top].get("notes", ()))) or ()
            found.append(ReadSuite(top, from_pytest, {}, run, list(map(self._mask, notes))))
            for suite in top.iter("testsuite"):
                former_keys.update(self._conceal_names(suite, from_pytest))
        # Masked before it is judged, so that a second pass over the result sees the same words.
        self._masker.mask(document)
        for each in found:
            for suite in each.suite.iter("testsuite"):
                each.cases.update(self._cases(suite, each.from_pytest, own[suite], former_keys))
        return found

    def _saved_run(self, own: Mapping[str, Sequence[str]]) -> SavedRun | None:
        run = saved.unpack(SavedRun, own.get("run", ()))
        if run is None:
            # Its status is lost with it, and may have been all that made the file red.
            was_red = "run" in own and "failed" in own.get("result", ())
            return SavedRun(status=1) if was_red else None
        if run.invocation:
            run = run._replace(invocation=masked(run.invocation, self._mask))
        return run.renamed(self._conceal)

    def _conceal_names(self, suite: Element, from_pytest: bool) -> Iterator[tuple[Element, str]]:
        """Conceal the secrets in testcases' names. Give those that changed, with their old keys.

        The whole node id is concealed, as in a live run, since its digest is the card's id.
        """
        for case in suite.findall("testcase"):
            name = case.get("name", "")
            if self._conceal(name) == name:
                continue
            yield case, saved.key_of(case)
            nodeid = self.identify(case, suite, from_pytest)[0]
            cut = len(without_parameters(nodeid))
            parameters, concealed = nodeid[cut:], self._conceal(nodeid)[cut:]
            # jest-junit repeats the name as the classname.
            for key in ("classname", "name"):
                if case.get(key) == name:
                    case.set(key, name.replace(parameters, concealed))

    def _cases(
        self,
        suite: Element,
        from_pytest: bool,
        own: Mapping[str, Sequence[str]],
        former_keys: Mapping[Element, str],
    ) -> Iterator[tuple[Element, SavedRecord]]:
        waiting = _saved_records(own)
        for case in filter(len, suite.findall("testcase")):
            properties = {name: values[-1] for name, values in take_properties(case).items()}
            if not children(case, *FAILED, *FLAKY, *RERUN, "skipped"):
                continue
            key = properties.get("record") or former_keys.get(case) or saved.key_of(case)
            earlier = waiting[key].popleft() if waiting[key] else None
            if properties or earlier:
                edit_plan(case, lambda text: text.rsplit(PLAN_MARK, 1)[0])
            if earlier and _agrees(earlier.record, case):
                entry = masked(earlier, self._mask).renamed(self._conceal)
                yield case, entry._replace(record=_with_texts(entry.record, case))
            elif children(case, *FAILED, *FLAKY, *RERUN):
                nodeid, kind = self.identify(case, suite, from_pytest or "id" in properties)
                stated = {name: self._mask(value) for name, value in properties.items()}
                record = _with_texts(self._judge.record(case, nodeid, kind), case)
                yield case, _as_stated(record, stated)

    def identify(self, case: Element, suite: Element, from_pytest: bool) -> tuple[str, Kind]:
        """Make a node id from a testcase's names."""
        if from_pytest:
            return pytest_cases.nodeid_of(case, self._root)
        # jest-junit gives the classname and the name the same value, which is then used once.
        classname, name = case.get("classname", "").strip(), case.get("name", "").strip()
        parts = (classname or suite.get("name"), name)
        return "::".join(dict.fromkeys(filter(None, parts))) or "unnamed test", "foreign"


def _saved_records(own: Mapping[str, Sequence[str]]) -> dict[str, deque[SavedRecord]]:
    """Read the records that a suite keeps, by the keys of their testcases."""
    waiting: dict[str, deque[SavedRecord]] = defaultdict(deque)
    for entry in (saved.unpack(SavedRecords, own.get("records", ())) or SavedRecords()).entries:
        waiting[entry.key].append(entry)
    return waiting


def _agrees(record: Record, case: Element) -> bool:
    """Say whether a saved record fits its testcase, which may have been edited since."""
    if not any(attempt.failures for attempt in record.attempts):
        return False
    return bool(children(case, *FAILED)) == (record.outcome in ("failed", "escalated"))


def _with_texts(record: Record, case: Element) -> Record:
    """Give a record the tracebacks and the output that its testcase holds."""

    def filled(attempt: Attempt, results: Iterator[Element]) -> Attempt:
        texts = (bounded("".join(result.itertext()), _TEXT_KEPT) for result in results)
        failures = (f._replace(text=next(texts, "") or f.text) for f in attempt.failures)
        return attempt._replace(failures=tuple(failures))

    earlier = iter(children(case, *FLAKY, *RERUN))
    last = iter(children(case, *FAILED) or children(case, "skipped"))
    attempts = (
        *(filled(a, earlier) for a in record.attempts[:-1]),
        filled(record.attempts[-1], last),
    )
    output = "\n".join(node.text or "" for node in children(case, *OUTPUT)).strip()
    return record._replace(attempts=attempts, output=bounded(output, _TEXT_KEPT))


def _as_stated(record: Record, properties: Mapping[str, str]) -> SavedRecord:
    """Use the public properties if `triage.records` is missing."""
    category = ErrorType.__members__.get(properties.get("category", "").strip().upper())
    if category is None:
        return SavedRecord(record)
    verdict = record.verdict._replace(
        category=category,
        rule=properties.get("rule") or record.verdict.rule,
        evidence=properties.get("evidence") or record.verdict.evidence,
    )
    attempts = [
        attempt._replace(failures=tuple(f._replace(verdict=verdict) for f in attempt.failures))
        for attempt in record.attempts
    ]
    total = re.fullmatch(r"\d{1,3}", properties.get("attempts", ""))
    unseen = [Attempt(attempts[0].failures)] * (int(total[0]) - len(attempts) if total else 0)
    record = record._replace(
        attempts=(*unseen, *attempts),
        stop=record.stop if category is ErrorType.TRANSIENT and not unseen else None,
        cause=properties.get("cause", ""),
    )
    return SavedRecord(record)
