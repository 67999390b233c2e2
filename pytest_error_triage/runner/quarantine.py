"""Keep a quarantined test's failure from failing the run, and say when an entry is out of date.

The failure is logged as an xfail, so that -x, xdist and the exit status need no other help, and
pytest's own summary counts it as what it is: a failure that was expected. But a failure that ends
the run, as one crash too many does under xdist, must not excuse the tests that it left unrun.
"""

from __future__ import annotations

import datetime
from collections import Counter
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from typing import Any

import pytest

from pytest_error_triage.classify.masked_errors import chain
from pytest_error_triage.model import History, Quarantine
from pytest_error_triage.model.nodeids import file_of
from pytest_error_triage.plan.quarantine import (
    covers,
    file_named_by,
    in_force,
    is_exact,
    quarantine_notes,
)
from pytest_error_triage.runner import private
from pytest_error_triage.runner.run import Run
from pytest_error_triage.text.phrases import count

#: The attribute of a report that holds the index of the entry that excused its failure.
EXCUSED_BY = "error_triage_quarantine"
#: The attribute of a report whose failure is not the test's own.
_SHARED = "error_triage_shared"
#: The key of a worker's output that holds the entries for which it found no test.
_UNMATCHED = "error_triage_unmatched"


class QuarantinePlugin:
    """Is registered, in every process of a run, only where the settings have entries."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._entries = run.settings.quarantine
        # Read once, before a test can freeze the clock.
        self._today = datetime.date.today().isoformat()
        self._collected: list[str] = []
        self._files: set[str] = set()
        self._broken_files: set[str] = set()
        self._unmatched: list[str] = []
        self._has_excused = False
        #: The tests that the run is to start, how often each, and how often each has started.
        self._selected: set[str] = set()
        self._times_each = 1
        self._started: Counter[str] = Counter()
        #: How many tests were left unrun, in a run that would have passed.
        self._unrun = 0

    def in_force(self, nodeid: str) -> Quarantine | None:
        # An entry may have the recorded name, or pytest's own with its group or its secret.
        recorded = in_force(self._entries, self._run.name_of(nodeid), self._today)
        return recorded or in_force(self._entries, nodeid, self._today)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report = yield
        # No other test would report that a session's fixture could not be torn down.
        if call.excinfo and any(map(private.ended_shared_fixture, chain(call.excinfo.value))):
            setattr(report, _SHARED, True)
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> Generator[None, object, object]:
        if report.failed and not hasattr(report, _SHARED):
            with self._run.faults.guard("the quarantine"):
                self._excuse(report)
        return (yield)

    def _excuse(self, report: Any) -> None:
        if entry := self.in_force(report.nodeid):
            private.forget_failed_subtests(self._run.config, report)
            reason = f": {entry.reason}" if entry.reason else ""
            report.outcome, report.wasxfail = "skipped", f"quarantined until {entry.until}{reason}"
            setattr(report, EXCUSED_BY, self._entries.index(entry))
            self._has_excused = True
            # A worker can die before it has said that the test began.
            self._started[report.nodeid] = self._started[report.nodeid] or 1

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._started[nodeid] += 1

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: Sequence[object]) -> None:
        if self._run.options.dist == "each":
            self._times_each = len(specs)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._selected.update(ids)

    @pytest.hookimpl(tryfirst=True)  # before the report reads the exit status
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._has_excused and not self._run.is_worker and not session.exitstatus:
            self._unrun = sum(self._started[test] < self._times_each for test in self._selected)
            if self._unrun:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        report = yield
        path = file_of(collector.nodeid)
        if not report.passed:
            self._broken_files.add(path)
        elif isinstance(collector, pytest.File):
            self._files.add(path)
        return report

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected.append(item.nodeid)  # before -k, -m or a plugin deselects it

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        with self._run.faults.guard("the quarantine"):
            self._selected.update(item.nodeid for item in session.items)
            names = {*self._collected, *map(self._run.name_of, self._collected)}
            self._unmatched = [
                entry.test
                for entry in self._entries
                if not any(covers(entry, nodeid) for nodeid in names)
                and self._would_have_seen(entry)
            ]
        if self._run.is_worker:
            session.config.workeroutput[_UNMATCHED] = self._unmatched  # type: ignore[attr-defined]

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._unmatched = getattr(node, "workeroutput", {}).get(_UNMATCHED, self._unmatched)

    def _would_have_seen(self, entry: Quarantine) -> bool:
        """Tell whether this run has collected every place in which the test could be."""
        run, path = self._run, file_named_by(entry)
        is_glob = not is_exact(entry) and ("*" in path or "?" in path)
        if not is_glob and not (run.root / path).exists():
            return True
        if getattr(run.options, "lf", False) or any("::" in word for word in run.config.args):
            return False
        if path in self._files:
            return path not in self._broken_files
        chosen = run.options.file_or_dir or run.config.invocation_params.dir != run.root
        ignored = run.options.ignore or run.options.ignore_glob
        return is_glob and not (chosen or ignored or self._broken_files)

    def notes(
        self,
        ran: Collection[str],
        passed: Collection[str],
        histories: Callable[[list[str]], Mapping[str, History]],
    ) -> list[str]:
        """Name the entries that are out of date, and say why an excused run has failed."""
        notes = quarantine_notes(
            self._entries,
            self._today,
            missing=self._unmatched,
            ran=ran,
            passed=passed,
            histories=histories,
        )
        if self._unrun:
            unrun = count(self._unrun, "test")
            notes.insert(0, f"The run fails: it left {unrun} unrun, which no quarantine excuses.")
        return notes
