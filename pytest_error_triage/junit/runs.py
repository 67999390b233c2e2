"""Read the runs in JUnit files, for an import: what each ran on, and every test's result."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import NamedTuple
from xml.etree.ElementTree import Element

from pytest_error_triage.junit.plans import SavedPlan, plans_in
from pytest_error_triage.junit.records import Reader, ReadSuite
from pytest_error_triage.junit.saved import SavedRun, Worker
from pytest_error_triage.junit.sources import InputFile
from pytest_error_triage.model import Invocation, Record, RunIdentity, digest
from pytest_error_triage.model.nodeids import file_of

#: The name of the suite in which a merge reports missing shards. It is no run.
SHARDS_SUITE = "error-triage shards"


class FileRun(NamedTuple):
    """A run as a file tells it. Nothing in it has been vetted."""

    identity: RunIdentity
    invocation: Invocation
    base: str
    baseline: str
    records: list[Record]
    passed: set[str]
    skipped: set[str]
    #: The node ids that each worker ran, in order.
    orders: dict[str, tuple[str, ...]]
    plans: list[SavedPlan]
    notes: list[str]
    unfinished: bool


def read_runs(source: InputFile, reader: Reader) -> Iterator[FileRun]:
    """Give a run for each top-level suite, so that a merged file gives those of its shards."""
    for found in reader.read(source.document):
        run = found.run if found.run and found.run.workers else _from_testcases(found, reader)
        if found.suite.get("name") == SHARDS_SUITE or not run.workers:
            continue
        start = _start(found.suite) or _start(source.document) or source.modified
        yield FileRun(
            run.identity or RunIdentity(run_id(found), start),
            run.invocation or Invocation(),
            run.base,
            run.baseline,
            records=[entry.record for entry in found.cases.values()],
            passed=run.passed,
            skipped=set(run.skipped),
            orders=dict(run.workers),
            plans=plans_in(found.cases.values()),
            notes=found.notes,
            unfinished=run.unfinished,
        )


def run_id(found: ReadSuite) -> str:
    """Return an id that is the same in each copy of a suite, also after a merge."""
    if found.run and found.run.identity:
        return found.run.identity.id
    suite = found.suite
    cases = (
        (case.get("classname"), case.get("name"), case.get("time"), case in found.cases)
        for case in suite.iter("testcase")
    )
    return digest(*map(suite.get, ("name", "timestamp", "hostname")), *cases)


def _from_testcases(found: ReadSuite, reader: Reader) -> SavedRun:
    """Work out the results that `pytest --triage` would have saved."""
    order, skipped, failed = [], [], []
    for suite in found.suite.iter("testsuite"):
        for case in suite.findall("testcase"):
            if entry := found.cases.get(case):
                failed.append(nodeid := entry.record.nodeid)
            else:
                nodeid = reader.identify(case, suite, found.from_pytest)[0]
                if _is_skipped(case):
                    skipped.append(nodeid)
            order.append(nodeid)
    files = {file_of(nodeid) for nodeid in order if "::" in nodeid}
    return (found.run or SavedRun())._replace(
        workers=(Worker("", tuple(order)),) if order else (),
        not_passed=(*failed, *skipped),
        skipped=tuple(skipped),
        collected=tuple(files) if found.from_pytest else (),
    )


def _is_skipped(case: Element) -> bool:
    # GoogleTest and CTest say it with a status alone.
    not_run = case.get("status") in ("notrun", "disabled", "skipped")
    return not_run or case.find("skipped") is not None


def _start(suite: Element) -> float | None:
    """Read the time at which a suite started. Without a zone it is UTC, as on most CI machines."""
    # Python 3.10 reads neither a Z nor every number of decimals.
    stamp = suite.get("timestamp", "").strip().replace("Z", "+00:00")
    stamp = re.sub(r"\.(\d+)", lambda match: f".{match[1][:6]:0<6}", stamp)
    try:
        start = datetime.fromisoformat(stamp)
    except ValueError:
        return None
    return start.replace(tzinfo=start.tzinfo or timezone.utc).timestamp()
