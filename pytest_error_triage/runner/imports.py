"""The attempts at importing a test file or a conftest.py that has failed."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import pytest

from pytest_error_triage.model import Attempt, Failure, Record, Stop
from pytest_error_triage.model.codec import masked
from pytest_error_triage.runner import private
from pytest_error_triage.runner.run import RECORD, Run


class _Imports:
    """The attempts at one file."""

    def __init__(self, run: Run, nodeid: str) -> None:
        self._run = run
        self._engine = run.engine
        self._nodeid = nodeid
        self._attempts: list[Attempt] = []
        self._waited = 0.0
        self._stop: Stop | None = None

    def again_after(self, failure: Failure) -> bool:
        """Note a failure. If it deserves another attempt, wait for that."""
        self._attempts.append(Attempt((failure,), waited=self._waited))
        decision = self._engine.policy.decide(self._attempts) if self._run.reruns else None
        if decision is None or isinstance(decision, Stop):
            self._stop = decision
            return False
        self._stop = Stop.INTERRUPTED  # unless the wait comes to its end
        self._engine.wait(decision, self._nodeid, self._attempts[-1])
        self._waited = decision
        return True

    def passed(self) -> None:
        self._attempts.append(Attempt(waited=self._waited))
        self._stop = None
        self._run.recovered.append(self.end())

    def end(self, stop: Stop | None = None) -> Record:
        record = Record(self._nodeid, tuple(self._attempts), stop or self._stop, "collection")
        self._engine.policy.settle(record)
        return record


def collect_again(
    run: Run, collector: pytest.Collector, report: pytest.CollectReport
) -> pytest.CollectReport:
    """The report that counts, after the attempts that a failed collector deserves."""
    # A conftest.py has one name, whether it fails as the first or in its folder's turn.
    conftest = private.failed_conftest(private.collection_error(report))
    imports = _Imports(run, run.relative(conftest) if conftest else collector.nodeid or ".")
    stop = None
    try:
        while imports.again_after(_judge(run, collector, report)):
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
    setattr(report, RECORD, run.engine.parcel(imports.end(stop)))
    return report


def _judge(run: Run, collector: pytest.Collector, report: pytest.CollectReport) -> Failure:
    error = private.collection_error(report)
    return run.engine.judge(error, "collect", collector, report.longreprtext)


def load_conftests_again(
    run: Run, error: Exception, give_up: Callable[[Run, Record], None]
) -> None:
    """Give the first conftests their attempts, and raise the error that is left, if any."""
    attempts: dict[Path, _Imports] = {}
    while path := private.failed_conftest(error):
        imports = attempts.setdefault(path, _Imports(run, run.relative(path)))
        text = "".join(traceback.format_exception(error.__cause__ or error))
        if not imports.again_after(run.engine.judge(error, "collect", None, text)):
            with run.faults.guard("the report"):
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
    """--import-mode=importlib leaves a half-executed module behind."""
    for name, module in list(sys.modules.items()):
        if type(module) is ModuleType and vars(module).get("__file__") == str(path):
            del sys.modules[name]
