"""Record the attempts at a test that another plugin reruns, and otherwise leave it alone."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pytest

from pytest_error_triage.model import Attempt, ErrorType, Record, Stop
from pytest_error_triage.runner.fixture import Triage
from pytest_error_triage.runner.results import attach_record
from pytest_error_triage.runner.run import Run
from pytest_error_triage.runner.verdicts import captured_output, classify_failure

OPTIONS = ("reruns", "force_reruns", "retries", "force_flaky")
_MODULES = ("pytest_rerunfailures", "pytest_retry.retry_plugin", "flaky.flaky_pytest_plugin")


class OtherRerunners:
    """Tells which tests pytest-rerunfailures, pytest-retry or flaky will rerun themselves."""

    def __init__(self, config: pytest.Config) -> None:
        modules = {getattr(plugin, "__name__", "") for plugin in config.pluginmanager.get_plugins()}
        #: One of them is loaded, and the `flaky` marker is its own.
        self.installed = not modules.isdisjoint(_MODULES)
        self._everywhere = self.installed and any(_asks_for_reruns(config, n) for n in OPTIONS)

    def rerun(self, item: pytest.Item) -> bool:
        if not self.installed or self._everywhere:
            return self._everywhere
        owners = (getattr(item, "obj", None), getattr(item, "cls", None))
        decorated = any(hasattr(owner, "_flaky_max_runs") for owner in owners)
        return decorated or item.get_closest_marker("flaky") is not None


def _asks_for_reruns(config: pytest.Config, name: str) -> bool:
    try:
        given = config.getoption(name)
        return int((config.getini(name) if given is None else given) or 0) > 0
    except (ValueError, TypeError):
        return False


class ExternallyRerunTest:
    """Takes the place of a `RerunnableTest`, and holds nothing back."""

    last = True
    delay = None
    earlier = ()

    def __init__(
        self, run: Run, item: pytest.Item, hooks: Any, tear_down: Callable[[Any], None]
    ) -> None:
        self.item = item
        self.tear_down = tear_down
        self._run = run
        self._hooks = hooks
        self._attempts: list[Attempt] = []
        self._output = ""
        self._logged_failure = False
        self._logged_pass = False
        #: pytest-retry makes its attempts inside the first one's report, and then rewrites that.
        self._rewritten: pytest.TestReport | None = None

    def begin_attempt(self) -> None:
        self._attempts.append(Attempt(note="rerun by another plugin" if self._attempts else ""))
        self._logged_pass = False
        Triage.of(self.item).attempt = len(self._attempts)

    def record_failure(self, report: pytest.TestReport, error: BaseException | None) -> None:
        if report is self._rewritten or not self._attempts:
            return
        failure = classify_failure(self._run, error, report.when, self.item, report.longreprtext)
        attempt = self._attempts[-1]
        self._attempts[-1] = attempt._replace(failures=(*attempt.failures, failure))
        self._output = captured_output(report)

    def interact(self, call: pytest.CallInfo[Any], report: pytest.TestReport) -> None:
        if self._rewritten and call.excinfo and not self._attempts[-1].failures:
            self.record_failure(report, call.excinfo.value)
        self._hooks.pytest_exception_interact(node=self.item, call=call, report=report)

    def log(self, report: pytest.TestReport) -> None:
        with self._run.faults.guard("recording another plugin's reruns"):
            self._note(report)
        self._hooks.pytest_runtest_logreport(report=report)

    def _note(self, report: pytest.TestReport) -> None:
        self._logged_failure |= report.failed
        self._logged_pass |= report.passed and report.when == "call"
        if not self._attempts:
            return
        attempt = self._attempts[-1]
        self._attempts[-1] = attempt._replace(seconds=attempt.seconds + report.duration)
        if report.outcome not in ("passed", "failed", "skipped") and not attempt.failures:
            self.record_failure(report, None)
            self._rewritten = report
        if report.when == "teardown":
            attach_record(self._run, report, self._record())

    def _record(self) -> Record | None:
        """Give a record once the test has failed for good, or has passed after a failure."""
        record = Record(self.item.nodeid, tuple(self._attempts), output=self._output)
        if self._attempts[-1].failures:
            transient = record.verdict.category is ErrorType.TRANSIENT
            stop = Stop.OTHER_PLUGIN if transient else None
            record = record._replace(needs=record.failure.needs)
            return record._replace(stop=stop) if self._logged_failure else None
        return record if self._logged_pass and any(a.failures for a in self._attempts) else None

    def close(self) -> None:
        """Do nothing, as nothing is held."""
