"""Put each test's result and record into the journal, in the process that writes the report.

A record travels on the last pytest report of its test, also from an xdist worker.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import pytest

from pytest_error_triage.junit import ID_PROPERTY
from pytest_error_triage.model import Attempt, Frame, Kind, Record, card_id
from pytest_error_triage.model.codec import decode, encode
from pytest_error_triage.model.nodeids import without_parameters
from pytest_error_triage.runner import private
from pytest_error_triage.runner.quarantine import EXCUSED_BY
from pytest_error_triage.runner.run import Run
from pytest_error_triage.runner.verdicts import captured_output, classify_failure

#: The attribute of a report on which a worker tells the controller of a usage error.
USAGE_ERROR = "error_triage_usage_error"
#: The attribute of a report that holds a record.
_PAYLOAD = "error_triage"
_PART = "recording a failure"


def attach_record(run: Run, report: Any, record: Record | None) -> None:
    """Send a record with a report. Even None makes the JUnit file merge the test's attempts."""
    if record and run.is_worker:
        setattr(report, _PAYLOAD, None)
        with run.faults.guard("masking"):
            setattr(report, _PAYLOAD, encode(run.masked(record)))  # xdist sends only builtins
    else:
        setattr(report, _PAYLOAD, record)


class _Test:
    """What has been logged of a test that has not ended yet."""

    __slots__ = ("failed", "outcome", "record", "rerun", "seconds")

    def __init__(self) -> None:
        self.outcome = "skipped"
        self.seconds = 0.0
        #: Another plugin threw an attempt away.
        self.rerun = False
        #: Its first failed report, or else the first that was excused.
        self.failed: Any = None
        self.record: Record | None = None


class ResultsPlugin:
    def __init__(self, run: Run, collected: set[str]) -> None:
        self._run, self._journal = run, run.journal
        self._collected = collected
        #: By name and worker.
        self._running: dict[tuple[str, str], _Test] = {}
        self._junit = private.junit_writer(run.config)
        self._distributed = run.config.pluginmanager.has_plugin("dsession")
        #: Gives what each test has touched, by its name.
        self.marks: Callable[[], Mapping[str, frozenset[Any]]] = dict
        self._mark_sets: dict[frozenset[Any], int] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        when, outcome = report.when, report.outcome
        key = self._run.name_of(report.nodeid), worker_of(report) if self._distributed else ""
        test = self._running.get(key)
        if test is None:
            test = self._running[key] = _Test()
        if not hasattr(report, "context"):  # a subtest's result is not the test's
            test.seconds += report.duration
            if outcome not in ("passed", "skipped", "failed"):
                test.rerun = True
            elif when == "call" and outcome == "passed":  # an xfail counts as a skip
                test.outcome = outcome
        if outcome == "failed" or hasattr(report, _PAYLOAD) or hasattr(report, EXCUSED_BY):
            self._note(report, test, key[0])
        if when not in ("setup", "call"):  # the teardown, or xdist's word of a crash
            self._end(*key)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if hasattr(report, USAGE_ERROR):
            raise pytest.UsageError(getattr(report, USAGE_ERROR))
        if report.skipped:
            self._journal.add("skipped", report.nodeid)
        elif report.failed:
            name, file = report.nodeid or ".", _Test()
            self._note(report, file, name)
            self._add_record(file, file.record.nodeid if file.record else name, worker_of(report))

    def _note(self, report: Any, test: _Test, name: str) -> None:
        """Take a report's record, if it carries one, and mark its testcase in the JUnit file."""
        with self._run.faults.guard(_PART):
            if payload := vars(report).pop(_PAYLOAD, None):
                test.record = payload if isinstance(payload, Record) else decode(Record, payload)
                if report.when == "collect":
                    name = test.record.nodeid  # a folder's record has the name of its conftest.py
            if self._junit and report.when == "teardown":
                report.user_properties.append((ID_PROPERTY, card_id(name)))
            elif self._junit:
                private.stamp(self._junit, report, ID_PROPERTY, card_id(name))
        first = test.failed is None and hasattr(report, EXCUSED_BY)
        if first or (report.failed and not (test.failed and test.failed.failed)):
            test.failed = report

    def _end(self, name: str, worker: str) -> None:
        test = self._running.pop((name, worker))
        outcome = "rerun" if test.rerun and test.outcome == "passed" else test.outcome
        if test.failed is not None or test.record:
            self._add_record(test, name, worker)
        if marks := self.marks().get(name):
            if marks not in self._mark_sets:
                self._mark_sets[marks] = len(self._mark_sets)
                self._journal.add("marks", [*marks])
            self._journal.add("touched", name, self._mark_sets[marks])
        outcome = outcome if test.failed is None else "failed"
        self._journal.add("result", name, outcome, round(test.seconds, 4), worker)

    def _add_record(self, test: _Test, name: str, worker: str) -> None:
        with self._run.faults.guard(_PART):
            record, failed = test.record, test.failed
            if record is None or (failed is not None and record.outcome == "recovered"):
                record = self._from_text(failed, name)
            if hasattr(failed, EXCUSED_BY):
                entry = self._run.settings.quarantine[getattr(failed, EXCUSED_BY)]
                record = record._replace(quarantine=entry)
            needs = tuple(map(self._run.name_of, record.needs))
            self._run.add_record(record._replace(nodeid=name, worker=worker, needs=needs))

    def _from_text(self, report: Any, name: str) -> Record:
        """Classify the text that a plugin leaves which runs the tests itself."""
        kind: Kind = "collection" if report.when == "collect" else "test"
        phase = report.when if report.when in ("setup", "teardown", "collect") else "call"
        failure = classify_failure(self._run, None, phase, None, report.longreprtext)
        if not failure.frames:
            path, _, function = without_parameters(name).partition("::")
            failure = failure._replace(frames=(Frame(path, 0, function),))
        return Record(name, (Attempt((failure,)),), kind=kind, output=captured_output(report))

    def close(self) -> None:
        """Add what no report carries, and the tests whose teardown was never logged."""
        for (name, worker), test in list(self._running.items()):
            if test.failed is not None or test.outcome == "passed":
                self._end(name, worker)
        self._running.clear()
        while self._run.recovered_imports:
            self._run.add_record(self._run.recovered_imports.pop(0))
        conftests = map(self._run.relative, private.loaded_conftests(self._run.config))
        self._journal.add("passed", [*self._collected, *conftests])


def worker_of(report: Any) -> str:
    """Name the xdist worker that sent a report, if one did."""
    return str(report.node.gateway.id) if hasattr(vars(report).get("node"), "gateway") else ""
