"""Classify a test that another plugin reruns, and otherwise leave it alone."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pytest

from pytest_error_triage.model import Attempt, ErrorType, Failure, Record, Stop
from pytest_error_triage.runner.results import attach_record
from pytest_error_triage.runner.run import Run
from pytest_error_triage.runner.verdicts import classify_failure

OPTIONS = ("reruns", "force_reruns", "retries", "force_flaky")


class OtherRerunners:
    """Tells which tests pytest-rerunfailures, pytest-retry or flaky will rerun themselves."""

    def __init__(self, config: pytest.Config) -> None:
        flags = [name for name in OPTIONS if hasattr(config.option, name)]
        self._installed = bool(flags)
        self._everywhere = any(_asks_for_reruns(config, name) for name in flags)

    def rerun(self, item: pytest.Item) -> bool:
        if not self._installed or self._everywhere:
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
    """Takes the place of a `RerunnableTest`: holds nothing back, and records the last attempt."""

    last = True
    delay = None
    earlier = ()

    def __init__(
        self,
        run: Run,
        item: pytest.Item,
        log: Callable[..., None],
        tear_down: Callable[[Any], None],
    ) -> None:
        self.item = item
        self.tear_down = tear_down
        self._run = run
        self._log = log
        self._failures: list[Failure] = []
        self._failed = False

    def record_failure(self, report: pytest.TestReport, error: BaseException | None) -> None:
        text = report.longreprtext
        self._failures.append(classify_failure(self._run, error, report.when, self.item, text))

    def log(self, report: pytest.TestReport) -> None:
        self._failed |= report.failed
        if report.when == "teardown":
            failures, self._failures = tuple(self._failures), []
            record = None
            if self._failed and failures:
                record = Record(self.item.nodeid, (Attempt(failures),))
                if record.verdict.category is ErrorType.TRANSIENT:
                    record = record._replace(stop=Stop.OTHER_PLUGIN)
            attach_record(self._run, report, record)
        self._log(report=report)

    def close(self) -> None:
        """Do nothing, as nothing is held."""
