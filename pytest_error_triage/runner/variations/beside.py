"""`beside=NODEID`: one xdist worker repeats that test while a second runs the other tests."""

from __future__ import annotations

from collections.abc import Generator
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, sleep
from typing import Any

import pytest

from pytest_error_triage.model import card_id
from pytest_error_triage.runner.variations.repeat import Copies

#: Both workers keep going for at least this many seconds, so that short tests meet too.
LEAST_SECONDS = 1.5
#: Seconds between two repetitions, which bounds the number of reports.
_PAUSE = 0.002
_RUNNING = "error_triage_running"


def install(config: pytest.Config, value: str) -> None:
    config.pluginmanager.register(_Beside(value))


class _Beside:
    def __init__(self, nodeid: str) -> None:
        self._id = card_id(nodeid)
        self._failed = False

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        if not hasattr(config.option, "numprocesses"):
            raise pytest.UsageError("--triage-with=beside needs pytest-xdist")
        if not hasattr(config, "workerinput"):
            vars(config.option).update(
                numprocesses=2, maxprocesses=None, dist="each", maxworkerrestart="0"
            )
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None, None, None]:
        first = _is_first_worker(session.config)
        session.items[:] = [i for i in session.items if (card_id(i.nodeid) == self._id) == first]
        return (yield)

    @cached_property
    def _running(self) -> TemporaryDirectory[str]:
        """Make a folder that is there until one of the workers has ended, however it ends."""
        return TemporaryDirectory(prefix="triage-")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._failed |= report.failed

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        config = session.config
        if not hasattr(config, "workerinput"):
            return (yield)
        first, end = _is_first_worker(config), monotonic() + LEAST_SECONDS
        others_running = Path(config.workerinput[_RUNNING])
        copies = Copies(config)
        # xdist takes further reports only for the last test that it handed out.
        unused = [copies.of(item) for item in session.items[-1:]]
        result = yield
        while unused and not (first and self._failed):
            early, both_running = monotonic() < end, others_running.exists()
            # The first worker outlasts the second, which may have a whole suite to get through.
            if not ((early or both_running) if first else (early and both_running)):
                break
            sleep(_PAUSE)
            config.hook.pytest_runtest_protocol(item=copies.of(unused[0]), nextitem=None)
        return result

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool | None:
        """Leave out the other tests once the test has failed, so that the last are the suspects."""
        folder = getattr(item.config, "workerinput", {}).get(_RUNNING)
        if folder and not _is_first_worker(item.config) and not Path(folder).exists():
            return True
        return None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_RUNNING] = self._running.name

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self) -> None:
        self._running.cleanup()


def _is_first_worker(config: pytest.Config) -> bool:
    return getattr(config, "workerinput", {}).get("workerid") == "gw0"
