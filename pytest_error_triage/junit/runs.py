"""Read the runs in JUnit files: what each ran on, and every test's result."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import datetime, timezone
from xml.etree.ElementTree import Element

from pytest_error_triage.junit.records import Reader, ReadSuite
from pytest_error_triage.junit.saved import SavedRun, Worker
from pytest_error_triage.junit.sources import InputFile
from pytest_error_triage.model import Invocation, RunIdentity, RunResults, digest
from pytest_error_triage.model.nodeids import file_of
from pytest_error_triage.model.results import SavedPlan

#: The name of the suite in which a merge reports missing shards. It is no run.
SHARDS_SUITE = "error-triage shards"


def runs_in(source: InputFile, suites: Sequence[ReadSuite], reader: Reader) -> list[RunResults]:
    """Give the runs of one file. Nothing in them has been vetted.

    pytest writes a suite for each run, so a merged file gives those of its shards. Other runners
    write one for each file or class, and all of them are one run.
    """
    runs: list[RunResults] = []
    others: list[RunResults] = []
    for found in suites:
        if found.suite.get("name") != SHARDS_SUITE:
            (runs if found.from_pytest else others).append(_run_of(source, found, reader))
    return [*runs, _as_one(others)] if others else runs


def _run_of(source: InputFile, found: ReadSuite, reader: Reader) -> RunResults:
    run = found.run if found.run and found.run.workers else _from_testcases(found, reader)
    start = _start(found.suite) or _start(source.document) or source.modified
    saved = found.cases.values()
    return RunResults(
        run.identity or RunIdentity(run_id(found), start),
        run.invocation or Invocation(),
        records=[entry.record for entry in saved],
        passed=run.passed,
        skipped=set(run.skipped),
        orders=dict(run.workers),
        status=run.status,
        unfinished=run.unfinished,
        unrun=run.unrun,
        notes=found.notes,
        base=run.base,
        baseline=run.baseline,
        plans=[SavedPlan(entry.plan, entry.tests) for entry in saved if entry.plan],
    )


def _as_one(suites: Sequence[RunResults]) -> RunResults:
    if len(suites) == 1:
        return suites[0]
    identities = [suite.identity for suite in suites if suite.identity]
    start = min(identity.time for identity in identities)
    records = [record for suite in suites for record in suite.records]
    passed = {nodeid for suite in suites for nodeid in suite.passed}
    return RunResults(
        RunIdentity(digest(*(identity.id for identity in identities)), start),
        records=records,
        passed=passed.difference(record.nodeid for record in records),
        skipped={nodeid for suite in suites for nodeid in suite.skipped},
        orders={"": [nodeid for suite in suites for nodeid in suite.orders.get("", ())]},
        notes=[note for suite in suites for note in suite.notes],
        plans=[plan for suite in suites for plan in suite.plans],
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
