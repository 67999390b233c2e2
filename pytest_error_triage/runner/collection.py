"""Handle failures before any test runs: a file that cannot be imported, or a bad marker."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Generator
from pathlib import Path
from types import ModuleType

import pytest

from pytest_error_triage.model import Attempt, Failure, Record, Stop
from pytest_error_triage.model.codec import masked
from pytest_error_triage.runner import private
from pytest_error_triage.runner.marker import first_mistake
from pytest_error_triage.runner.results import USAGE_ERROR, attach_record
from pytest_error_triage.runner.run import Run
from pytest_error_triage.runner.verdicts import classify_failure


class CollectionPlugin:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._busy = False
        #: The node ids of the collectors that worked.
        self.collected: set[str] = set()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if report.failed and not self._busy:
            self._busy = True
            try:
                with self._run.faults.guard("collecting again"):
                    report = _collect_again(self._run, collector, report)
            finally:
                self._busy = False
        if report.passed:
            self.collected.add(collector.nodeid or ".")
        return report

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        mistake = first_mistake(items)
        if mistake and not self._run.is_worker:
            raise pytest.UsageError(mistake)
        if mistake:
            # A worker that raised would look to xdist like one that crashed.
            report = pytest.CollectReport("", "failed", mistake, [], **{USAGE_ERROR: mistake})  # type: ignore[arg-type]
            config.hook.pytest_collectreport(report=report)
            items.clear()


class _ImportAttempts:
    """Counts the attempts at one file, and waits between them."""

    def __init__(self, run: Run, nodeid: str) -> None:
        self._run = run
        self._nodeid = nodeid
        self._attempts: list[Attempt] = []
        self._waited = 0.0
        self._stop: Stop | None = None

    def again_after(self, failure: Failure) -> bool:
        """Note a failure. If it deserves another attempt, wait for that."""
        self._attempts.append(Attempt((failure,), waited=self._waited))
        decision = self._run.policy.decide(self._attempts) if self._run.reruns else None
        if decision is None or isinstance(decision, Stop):
            self._stop = decision
            return False
        self._stop = Stop.INTERRUPTED  # unless the wait comes to its end
        self._run.wait(decision, self._nodeid, self._attempts[-1])
        self._waited = decision
        return True

    def passed(self) -> None:
        self._attempts.append(Attempt(waited=self._waited))
        self._stop = None
        self._run.recovered_imports.append(self.end())

    def end(self, stop: Stop | None = None) -> Record:
        record = Record(self._nodeid, tuple(self._attempts), stop or self._stop, "collection")
        record = record._replace(needs=record.failure.needs)
        self._run.policy.tell_breaker(record)
        return record


def _collect_again(
    run: Run, collector: pytest.Collector, report: pytest.CollectReport
) -> pytest.CollectReport:
    """Give the report that counts, after the attempts that a failed collector deserves."""
    # A conftest.py has one name, whether it fails as the first or in its folder's turn.
    conftest = private.failed_conftest(private.collection_error(report))
    imports = _ImportAttempts(run, run.relative(conftest) if conftest else collector.nodeid or ".")
    stop = None
    try:
        while imports.again_after(_classify(run, collector, report)):
            if isinstance(collector, pytest.File) and not private.is_imported(collector):
                _forget_module(collector.path)
            elif conftest:
                _forget_module(conftest)
            again = collector.ihook.pytest_make_collect_report(collector=collector)
            if again.passed:
                imports.passed()
                return again  # type: ignore[no-any-return]
            if again.skipped:
                stop = Stop.SKIPPED
                break
            report = again
    except KeyboardInterrupt:
        # Stop as pytest would have, but only once the failure is in the reports.
        collector.session.shouldstop = "KeyboardInterrupt"
    attach_record(run, report, imports.end(stop))
    return report


def _classify(run: Run, collector: pytest.Collector, report: pytest.CollectReport) -> Failure:
    error = private.collection_error(report)
    return classify_failure(run, error, "collect", collector, report.longreprtext)


def load_conftests_again(
    run: Run, error: Exception, give_up: Callable[[Run, Record], None]
) -> None:
    """Give the first conftests their attempts, and raise the error that is left, if any."""
    attempts: dict[Path, _ImportAttempts] = {}
    while path := private.failed_conftest(error):
        imports = attempts.setdefault(path, _ImportAttempts(run, run.relative(path)))
        text = "".join(traceback.format_exception(error.__cause__ or error))
        if not imports.again_after(classify_failure(run, error, "collect", None, text)):
            with run.faults.guard("the report"):
                run.learn_secrets()
                give_up(run, masked(imports.end(), run.mask))
            break
        _forget_module(path)
        try:
            private.load_conftests_again(run.config)
        except Exception as raised:
            error = raised
        else:
            for imports in attempts.values():
                imports.passed()
            return
    raise error


def _forget_module(path: Path) -> None:
    """Drop the half-executed module that --import-mode=importlib leaves behind."""
    for name, module in list(sys.modules.items()):
        if type(module) is ModuleType and vars(module).get("__file__") == str(path):
            del sys.modules[name]
