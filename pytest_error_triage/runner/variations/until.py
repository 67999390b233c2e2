"""`until=NODEID`: end the run as soon as that test has both passed and failed in it."""

from __future__ import annotations

import pytest

from pytest_error_triage.model import card_id


def install(config: pytest.Config, value: str) -> None:
    config.pluginmanager.register(_Until(value))


class _Until:
    def __init__(self, nodeid: str) -> None:
        self._id = card_id(nodeid)
        self._results: set[bool] = set()
        self._failed = False
        self._session: pytest.Session

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._failed |= report.failed
        if report.when != "teardown":
            return
        if card_id(report.nodeid) == self._id:
            self._results.add(self._failed)
        self._failed = False
        if len(self._results) == 2:
            # With no more items, the run ends as any other does, and tears its fixtures down.
            self._session.items.clear()
