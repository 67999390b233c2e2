"""A test that another plugin reruns: it is classified, and otherwise left alone."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

from pytest_error_triage.runner.run import RECORD, Run

if TYPE_CHECKING:
    from pytest_error_triage.runner.attempts import Attempts

OPTIONS = ("reruns", "force_reruns", "retries", "force_flaky")


class OtherPlugins:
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


class Bystander:
    """Stands in for a `Trial`. It holds nothing back, and records the last attempt only."""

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
        self._attempts: Attempts | None = None
        self._failed = False

    def saw(self, report: pytest.TestReport, error: BaseException | None) -> None:
        self._attempts = self._attempts or self._run.attempts_at(self.item)
        self._attempts.saw(error, report.when, report.longreprtext)

    def log(self, report: pytest.TestReport) -> None:
        self._failed |= report.failed
        if report.when == "teardown":
            attempts, self._attempts = self._attempts, None
            parcel = None
            if self._failed and attempts and attempts.failures:
                parcel = attempts.parcel_for_another_plugin()
            # Even an empty record makes the JUnit file keep one testcase for all the attempts.
            setattr(report, RECORD, parcel)
        self._log(report=report)

    def close(self) -> None:
        """Nothing is held."""
