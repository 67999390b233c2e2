"""Turn the testcases of a document into records, keeping the verdicts that triage gave before."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

from pytest_error_triage.classify import Classifier
from pytest_error_triage.junit import pytest_cases, saved
from pytest_error_triage.junit.document import (
    FAILED,
    FLAKY,
    PLAN_MARK,
    RERUN,
    children,
    edit_plan,
    mask_secrets,
    take_properties,
)
from pytest_error_triage.junit.judge import CaseJudge
from pytest_error_triage.junit.saved import SavedRecord
from pytest_error_triage.model import Attempt, Cause, ErrorType, Kind, Record, Step
from pytest_error_triage.model.codec import masked
from pytest_error_triage.plan import cause_id


class Findings(NamedTuple):
    #: Every testcase that failed at least once, in the document's order.
    cases: dict[Element, SavedRecord]
    notes: list[str]


class Reader:
    """Reads documents, masks them, and takes out of them what triage added earlier."""

    def __init__(self, classifier: Classifier, root: Path, mask: Callable[[str], str]) -> None:
        self._root, self._mask = root, lru_cache(maxsize=4096)(mask)
        self._judge = CaseJudge(classifier, root)

    def read(self, document: Element) -> Findings:
        own = {suite: take_properties(suite) for suite in list(document.iter("testsuite"))}
        for suite, pairs in own.items():
            # In a file that triage wrote, two testcases of one name are two on purpose.
            if pytest_cases.is_pytest(suite, document) and not pairs:
                pytest_cases.merge_repeats(suite)
        # Masked first, so that a second pass over the result sees the very same words.
        mask_secrets(document, self._mask)
        found = Findings({}, [])
        for suite, pairs in own.items():
            found.cases.update(self._cases(suite, pytest_cases.is_pytest(suite, document), pairs))
            found.notes.extend(map(self._mask, saved.unpack_notes(dict(pairs).get("notes", ""))))
        return found

    def _cases(
        self, suite: Element, from_pytest: bool, own: list[tuple[str, str]]
    ) -> Iterator[tuple[Element, SavedRecord]]:
        on_suite: dict[str, deque[str]] = defaultdict(deque)
        for key, value in own:
            on_suite[key].append(value)
        for case in filter(len, suite.findall("testcase")):
            properties = dict(take_properties(case))
            if not children(case, *FAILED, *FLAKY, *RERUN):
                continue
            if waiting := on_suite.get(f"record.{saved.key_of(case)}"):
                properties["record"] = waiting.popleft()
            if properties:
                edit_plan(case, lambda text: text.rsplit(PLAN_MARK, 1)[0])
            earlier = saved.unpack(properties.get("record", ""))
            # The elements outrank the property, should the file have been edited since.
            if earlier and bool(children(case, *FAILED)) == (earlier.record.outcome != "recovered"):
                yield case, masked(earlier, self._mask)
                continue
            nodeid, kind = self._identify(case, suite, from_pytest or "id" in properties)
            stated = {key: self._mask(value) for key, value in properties.items()}
            yield case, _as_stated(self._judge.record(case, nodeid, kind), stated)

    def _identify(self, case: Element, suite: Element, from_pytest: bool) -> tuple[str, Kind]:
        if from_pytest:
            return pytest_cases.nodeid_of(case, self._root)
        # jest-junit gives the classname and the name the same value, which is then used once.
        classname, name = case.get("classname", "").strip(), case.get("name", "").strip()
        parts = (classname or suite.get("name"), name)
        return "::".join(dict.fromkeys(filter(None, parts))) or "unnamed test", "foreign"


def _as_stated(record: Record, properties: Mapping[str, str]) -> SavedRecord:
    """Put the readable properties over a fresh verdict, where the private one is gone."""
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
    if text := properties.get("fix_plan", "").partition(" (risk: ")[0]:
        return SavedRecord(record, Cause(cause_id(record), category, "", "", (), "", Step(text)))
    return SavedRecord(record)
