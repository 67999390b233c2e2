"""Gather each test's result and record, in the process that writes the report.

A record travels on the last pytest report of its test, also from an xdist worker.
"""

from __future__ import annotations

from collections import defaultdict
from functools import cache
from typing import Any

import pytest

from pytest_error_triage.junit import ID_PROPERTY
from pytest_error_triage.model import Attempt, Frame, Kind, Record, digest
from pytest_error_triage.model.codec import decode, encode, masked
from pytest_error_triage.model.nodeids import without_parameters
from pytest_error_triage.runner import private
from pytest_error_triage.runner.quarantine import EXCUSED_BY
from pytest_error_triage.runner.run import Run
from pytest_error_triage.runner.verdicts import captured_output, classify_failure

#: The attribute of a report on which a worker tells the controller of a usage error.
USAGE_ERROR = "error_triage_usage_error"
#: The attribute of a report that holds a record, and the key of a worker's summary.
_PAYLOAD = "error_triage"


def attach_record(run: Run, report: Any, record: Record | None) -> None:
    """Send a record with a report. Even None makes the JUnit file merge the test's attempts."""
    setattr(report, _PAYLOAD, _payload(run, record) if record and run.is_worker else record)


def _payload(run: Run, record: Record) -> Any:
    """Give the builtins that xdist can send. A worker may know secrets of its own."""
    with run.faults.guard("masking"):
        run.learn_secrets()
        return encode(masked(record, run.mask))
    return None


class ResultsPlugin:
    def __init__(self, run: Run, collected: set[str]) -> None:
        #: The node ids that each worker ran, in order.
        self.orders: dict[str, list[str]] = defaultdict(list)
        self.skipped_files: list[str] = []
        self._run = run
        self._collected = collected
        self._passed: set[str] = set()
        self._skipped: set[str] = set()
        #: The first failed report of each test or file, or else the first that was excused.
        self._failed: dict[str, Any] = {}
        self._records: dict[str, Record] = {}
        self._junit = private.junit_writer(run.config)
        self._distributed = run.config.pluginmanager.has_plugin("dsession")
        self._grouped = getattr(run.options, "dist", None) == "loadgroup"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        when, outcome = report.when, report.outcome
        name = without_group(report.nodeid) if self._grouped else report.nodeid
        if when not in ("call", "teardown"):  # set-up, or xdist's word of a crash
            self.orders[_worker_of(report) if self._distributed else ""].append(name)
        if not hasattr(report, "context"):  # a subtest's result is not the test's
            if outcome == "skipped":  # an xfail is one too
                self._skipped.add(name)
            elif outcome == "passed" and when == "call":
                self._passed.add(name)
        if outcome == "failed" or hasattr(report, _PAYLOAD) or hasattr(report, EXCUSED_BY):
            self._note(report, name)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if hasattr(report, USAGE_ERROR):
            raise pytest.UsageError(getattr(report, USAGE_ERROR))
        if report.failed:
            self._note(report, report.nodeid or ".")
        elif report.skipped:
            self.skipped_files.append(report.nodeid)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if summary := getattr(node, "workeroutput", {}).get(_PAYLOAD):
            self._collected.update(summary["collected"])
            self._run.faults.warnings.update(summary["warnings"])
            with self._run.faults.guard("recording a failure"):
                self._run.recovered_imports += (decode(Record, r) for r in summary["recovered"])

    def _note(self, report: Any, name: str) -> None:
        """Take a report's record, if it carries one, and mark its testcase in the JUnit file."""
        with self._run.faults.guard("recording a failure"):
            if payload := vars(report).pop(_PAYLOAD, None):
                record = payload if isinstance(payload, Record) else decode(Record, payload)
                if report.when == "collect":
                    name = record.nodeid  # a folder's record has the name of its conftest.py
                # A test can run twice, as under --dist=each. A pass never replaces a failure.
                if name not in self._records or record.outcome != "recovered":
                    self._records[name] = record._replace(nodeid=name, worker=_worker_of(report))
            if self._junit and report.when == "teardown":
                report.user_properties.append((ID_PROPERTY, digest(name)))
            elif self._junit:
                private.stamp(self._junit, report, ID_PROPERTY, digest(name))
        if report.failed or hasattr(report, EXCUSED_BY):
            first = self._failed.setdefault(name, report)
            if report.failed and not first.failed:
                self._failed[name] = report

    def records(self) -> list[Record]:
        """Give a masked one for each test or file that failed, also where none was sent."""
        found = {record.nodeid: record for record in self._run.recovered_imports} | self._records
        for name, report in self._failed.items():
            if name not in found or found[name].outcome == "recovered":
                found[name] = self._from_text(report, name)
            if hasattr(report, EXCUSED_BY):
                entry = self._run.settings.quarantine[getattr(report, EXCUSED_BY)]
                found[name] = found[name]._replace(quarantine=entry)
        self._run.learn_secrets()
        mask = cache(self._run.mask)
        return [masked(record, mask) for record in found.values()]

    def _from_text(self, report: Any, name: str) -> Record:
        """Classify the text that a crashed worker, or a plugin that runs tests itself, leaves."""
        kind: Kind = "collection" if report.when == "collect" else "test"
        phase = report.when if report.when in ("setup", "teardown", "collect") else "call"
        failure = classify_failure(self._run, None, phase, None, report.longreprtext)
        if not failure.frames:
            path, _, function = without_parameters(name).partition("::")
            failure = failure._replace(frames=(Frame(path, 0, function),))
        record = Record(name, (Attempt((failure,)),), kind=kind, worker=_worker_of(report))
        return record._replace(output=captured_output(report))

    def passed(self) -> set[str]:
        """Name the tests that passed, and the files that could be imported."""
        conftests = map(self._run.relative, private.loaded_conftests(self._run.config))
        return {*self._passed, *self._collected, *conftests} - self._failed.keys()

    def skipped(self) -> set[str]:
        """Name the tests that were skipped or xfailed."""
        return self._skipped - self._passed - self._failed.keys()


class WorkerSummarySender:
    """Hands the xdist controller what no report carries."""

    def __init__(self, run: Run, collected: set[str]) -> None:
        self._run = run
        self._collected = collected

    def pytest_sessionfinish(self, session: Any) -> None:
        run = self._run
        conftests = map(run.relative, private.loaded_conftests(session.config))
        payloads = (_payload(run, record) for record in run.recovered_imports)
        session.config.workeroutput[_PAYLOAD] = {
            "collected": [*self._collected, *conftests],
            "recovered": list(filter(None, payloads)),
            "warnings": run.faults.warnings,
        }


def _worker_of(report: Any) -> str:
    """Name the xdist worker that sent a report, if one did."""
    return str(report.node.gateway.id) if hasattr(vars(report).get("node"), "gateway") else ""


def without_group(nodeid: str) -> str:
    """Drop the suffix that xdist adds to the node ids of a group's members."""
    suffixed = nodeid.rfind("@") > max(nodeid.rfind("]"), nodeid.rfind("::"))
    return nodeid.rpartition("@")[0] if suffixed else nodeid
