"""What xdist's workers and their controller tell each other, and how a worker's death is told."""

from __future__ import annotations

import re
from collections.abc import Generator, Sequence
from os import getpid
from pathlib import Path
from typing import Any

import pytest

from pytest_error_triage.classify import endings
from pytest_error_triage.journal import EVENTS, WORKER
from pytest_error_triage.journal.deaths import Death
from pytest_error_triage.journal.reader import read_part
from pytest_error_triage.journal.tally import Running
from pytest_error_triage.model import Attempt, Failure, Frame, Record
from pytest_error_triage.model.codec import decode, encode
from pytest_error_triage.model.nodeids import RUN_COLLECTION, file_of, without_parameters
from pytest_error_triage.retry.clock import REAL
from pytest_error_triage.runner import private
from pytest_error_triage.runner.results import attach_record
from pytest_error_triage.runner.run import Run

#: The key of a worker's input that names the journal, and of its output that sums up its run.
KEY = "error_triage"
#: The attribute of a report that holds the secrets which a worker has learnt since its last.
_SECRETS = "error_triage_secrets"
#: A dead worker's watchdog gets this many hundredths of a second to write down its last words.
_WAITS = 200


def part_name(worker: str) -> str:
    return WORKER + re.sub(r"\W", "_", worker)


class WorkerPlugin:
    """Hands the controller what no report carries."""

    def __init__(self, run: Run, collected: set[str]) -> None:
        self._run, self._collected = run, collected
        self._sent = set(run.mask.known())

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, Any, Any]:
        self._send_secrets(report)
        if report.when == "teardown":
            self._run.journal.add("idle")
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:  # xdist sends no other
            self._send_secrets(report)

    def _send_secrets(self, report: Any) -> None:
        """The controller masks pytest's own JUnit file, and has never loaded the fixtures."""
        known = self._run.mask.known()
        if len(known) > len(self._sent):
            setattr(report, _SECRETS, [secret for secret in known if secret not in self._sent])
            self._sent.update(known)

    def pytest_sessionfinish(self, session: Any) -> None:
        run = self._run
        conftests = map(run.relative, private.loaded_conftests(session.config))
        records = [*run.recovered_imports, *run.journal.tally.records.values()]
        with run.faults.guard("masking"):
            session.config.workeroutput[KEY] = {
                "collected": [*self._collected, *conftests],
                "records": [encode(run.masked(record)) for record in records],
                "warnings": run.faults.warnings,
            }


class ForkPlugin:
    """Hands the parent the secrets that a test has set in the fork which pytest-forked made."""

    def __init__(self, run: Run) -> None:
        self._mask = run.mask
        self._pid = getpid()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, Any]:
        report = yield
        if getpid() != self._pid:
            setattr(report, _SECRETS, self._mask.known())
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, Any, Any]:
        self._mask.adopt(vars(report).pop(_SECRETS, ()))
        return (yield)


class ControllerPlugin:
    def __init__(self, run: Run, collected: set[str]) -> None:
        self._run, self._collected = run, collected
        #: By worker: the record of how it ended, until xdist says which test it was running.
        self._deaths: dict[str, Record] = {}
        self._first_ids: Sequence[str] | None = None
        self._difference: Record | None = None
        self._workers: set[str] = set()

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        part = self._run.journal.part
        node.workerinput[KEY] = str(part.parent) if part else ""

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, Any, Any]:
        self._run.mask.adopt(vars(report).pop(_SECRETS, ()))
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collectreport(self, report: pytest.CollectReport) -> Generator[None, Any, Any]:
        self._run.mask.adopt(vars(report).pop(_SECRETS, ()))
        if self._difference and report.nodeid in self._workers:
            attach_record(self._run, report, self._difference)
        return (yield)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, node: Any, ids: Sequence[str]) -> None:
        self._workers.add(node.gateway.id)
        if self._first_ids is None:
            self._first_ids = ids
            self._run.journal.add("selected", len(set(ids)))
        elif ids != self._first_ids and not self._difference:
            self._difference = _difference(self._first_ids, ids)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        run, worker = self._run, node.gateway.id
        with run.faults.guard("recording a failure"):
            if not hasattr(node, "workeroutput"):
                self._note_death(node)
            elif summary := node.workeroutput.pop(KEY, None):
                self._collected.update(summary["collected"])
                run.faults.warnings.update(summary["warnings"])
                for record in (decode(Record, data) for data in summary["records"]):
                    run.add_record(record._replace(worker=worker))
                    if record.outcome != "recovered":
                        self._deaths[worker] = record  # such as a call of pytest.exit

    def _note_death(self, node: Any) -> None:
        own, worker = self._run.journal.part, node.gateway.id
        if own is None:
            return
        status = private.worker_status(node)
        part = own.with_name(part_name(worker))
        _wait_for_watchdog(part)
        running = read_part(part).running
        death = Death(part, self._run.root, status)
        # A worker on another machine has no part here, and only xdist knows what it ran.
        record = death.record(running or Running("", "test", "call"))._replace(worker=worker)
        if record.kind == "collection":
            self._run.add_record(record)
        self._deaths[worker] = record
        part.with_suffix(EVENTS).unlink(missing_ok=True)  # so that it is not counted again

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_handlecrashitem(self, report: Any) -> None:
        if record := self._deaths.pop(report.node.gateway.id, None):
            report.longrepr = f"{report.longrepr}\n{record.failure.text}"
            attach_record(self._run, report, _placed(record, report.nodeid))


def _wait_for_watchdog(part: Path) -> None:
    if part.with_suffix(".stack").exists():
        for _ in range(_WAITS):
            if part.with_suffix(".gone").exists():
                return
            REAL.sleep(0.01)


def _placed(record: Record, nodeid: str) -> Record:
    """Make a record that of the test which xdist names, at that test's file if at no other."""
    [attempt] = record.attempts
    failure = record.failure
    if not (failure.where and failure.where.path):
        failure = failure._replace(frames=(Frame(file_of(nodeid), 0),))
    return record._replace(kind="test", attempts=(attempt._replace(failures=(failure,)),))


def _difference(ours: Sequence[str], theirs: Sequence[str]) -> Record:
    """Trace two workers' lists of tests to the first test on which they disagree."""
    in_one = set(ours).symmetric_difference(theirs)
    differing = [nodeid for nodeid in (*ours, *theirs) if nodeid in in_one]
    differing += [one for one, other in zip(ours, theirs, strict=False) if one != other]
    test = without_parameters([*differing, *ours][0])
    verdict = endings.collections_differ(test, only_in_order=not in_one)
    failure = Failure("collect", verdict, (Frame(file_of(test), 0),), verdict.cause)
    return Record(RUN_COLLECTION, (Attempt((failure,)),), kind="run")
