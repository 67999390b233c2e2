"""`repeat=N`: run each test N times in a row."""

from __future__ import annotations

from collections.abc import Generator

import pytest

from pytest_error_triage.runner import private


def install(config: pytest.Config, value: str) -> None:
    if int(value) < 1:
        raise ValueError("it must be at least 1")
    config.pluginmanager.register(_Repeat(int(value)))


class _Repeat:
    def __init__(self, times: int) -> None:
        self._times = times

    # As the first hook of the next stage, this comes after every plugin that orders the tests.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None, None, None]:
        copies = Copies(session.config)
        session.items[:] = [
            copies.of(item) if run else item for item in session.items for run in range(self._times)
        ]
        return (yield)


class Copies:
    """Makes items that run a test once more, with fixtures of their own and the same node id."""

    def __init__(self, config: pytest.Config) -> None:
        self._snapshots: dict[pytest.Item, private.ItemSnapshot] = {}
        config.pluginmanager.register(self)

    def of(self, item: pytest.Item) -> pytest.Item:
        """Copy an item that has not run yet."""
        twin = private.copy_item(item)
        self._snapshots[twin] = private.ItemSnapshot(twin)
        return twin

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if item in self._snapshots:
            self._snapshots[item].restore()
        return (yield)
