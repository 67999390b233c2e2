"""What happened in the run, gathered from its reports in the process that writes them up."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, Any

import pytest

from pytest_error_triage.runner import private
from pytest_error_triage.runner.collection import MISTAKE
from pytest_error_triage.runner.run import RECORD, Run, worker_of

if TYPE_CHECKING:
    from pytest_error_triage.model import Record
    from pytest_error_triage.runner.records import Records

_OUTPUT = "error_triage"


class Ledger:
    def __init__(self, run: Run, collected: set[str]) -> None:
        #: The node ids that each worker ran, in order.
        self.orders: dict[str, list[str]] = defaultdict(list)
        self.skipped_files: list[str] = []
        self._run = run
        self._collected = collected
        self._passed: set[str] = set()
        self._failed: dict[str, Any] = {}
        self._records: Records | None = None
        self._distributed = run.config.pluginmanager.has_plugin("dsession")
        self._grouped = getattr(run.options, "dist", None) == "loadgroup"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        when, outcome = report.when, report.outcome
        name = _without_group(report.nodeid) if self._grouped else report.nodeid
        if when == "call":
            if outcome == "passed" and not hasattr(report, "context"):
                self._passed.add(name)
        elif when != "teardown":  # set-up, or xdist's word of a crash
            self.orders[worker_of(report) if self._distributed else ""].append(name)
        if outcome == "failed" or hasattr(report, RECORD):
            self._note(report, name)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if hasattr(report, MISTAKE):
            raise pytest.UsageError(getattr(report, MISTAKE))
        if report.failed:
            self._note(report, report.nodeid or ".")
        elif report.skipped:
            self.skipped_files.append(report.nodeid)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        output = getattr(node, "workeroutput", {}).get(_OUTPUT)
        if output:
            self._collected.update(output["collected"])
            for parcel in filter(None, output["recovered"]):
                with self._run.faults.guard("recording a failure"):
                    self._load_records().note_recovered(parcel)
            self._run.faults.warnings.update(output["warnings"])

    def _note(self, report: Any, name: str) -> None:
        with self._run.faults.guard("recording a failure"):
            name = self._load_records().note(report, name)
        if report.failed:
            self._failed.setdefault(name, report)

    def _load_records(self) -> Records:
        if self._records is None:
            with self._run.unpatched():
                from pytest_error_triage.runner.records import Records

            self._records = Records(self._run)
        return self._records

    def records(self) -> list[Record]:
        """A masked one for each test or file that failed, also where no attempt reported back."""
        if not (self._records or self._failed or self._run.recovered):
            return []
        return self._load_records().masked(self._failed)

    def passed(self) -> set[str]:
        """The tests that passed, and the files that could be imported."""
        conftests = map(self._run.relative, private.loaded_conftests(self._run.config))
        return {*self._passed, *self._collected, *conftests} - self._failed.keys()

    def count_tests(self) -> int:
        return len(set().union(*self.orders.values()))


class Courier:
    """In an xdist worker: hands the controller what no report carries."""

    def __init__(self, run: Run, collected: set[str]) -> None:
        self._run = run
        self._collected = collected

    def pytest_sessionfinish(self, session: Any) -> None:
        run = self._run
        conftests = map(run.relative, private.loaded_conftests(session.config))
        session.config.workeroutput[_OUTPUT] = {
            "collected": [*self._collected, *conftests],
            "recovered": [run.engine.parcel(record) for record in run.recovered],
            "warnings": run.faults.warnings,
        }


def _without_group(nodeid: str) -> str:
    """xdist adds a suffix to the node ids of a group's members."""
    suffixed = nodeid.rfind("@") > max(nodeid.rfind("]"), nodeid.rfind("::"))
    return nodeid.rpartition("@")[0] if suffixed else nodeid
