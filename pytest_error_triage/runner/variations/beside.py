"""`beside=NODEID`: one xdist worker repeats that test while a second runs the other tests."""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import suppress
from functools import cached_property
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, sleep
from typing import Any

import pytest

from pytest_error_triage.model import card_id
from pytest_error_triage.runner.variations.repeat import Copies

#: Both workers keep going for at least this many seconds, so that short tests meet too.
LEAST_SECONDS = 1.5
#: A slow test gets this many runs, unless they take more than so many seconds.
LEAST_RUNS, MOST_SECONDS = 5, 8
#: Seconds between two repetitions, which bounds the number of reports.
_PAUSE = 0.002
#: Two tests that keep in step may never meet at the wrong moment, so each repetition is put off by
#: another part of the time that the test takes.
_OFFSETS = (0.1, 0.25, 0.05, 0.4, 0.17)
_RUNNING = "error_triage_running"
#: The file by which the second worker says that each of its tests has run.
_THROUGH = "through"


def install(config: pytest.Config, value: str) -> None:
    config.pluginmanager.register(_Beside(value))


class _Beside:
    def __init__(self, nodeid: str) -> None:
        self._id = card_id(nodeid)
        self._failed = False
        #: In a worker: the controller's `_running`, and when the tests began.
        self._both_running: Path | None = None
        self._began = 0.0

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
        self._both_running, self._began = Path(config.workerinput[_RUNNING]), monotonic()
        copies = Copies(config)
        # xdist takes further reports only for the last test that it handed out.
        unused = [copies.of(item) for item in session.items[-1:]]
        result = yield

        def repeat() -> None:
            config.hook.pytest_runtest_protocol(item=copies.of(unused[0]), nextitem=None)

        if unused and _is_first_worker(config):
            self._repeat_the_test(repeat)
        elif unused:
            self._keep_it_company(repeat)
        return result

    def _repeat_the_test(self, repeat: Callable[[], None]) -> None:
        """Go on until the test fails, or has had its runs and has met every other test."""
        assert self._both_running
        one_run = monotonic() - self._began
        for runs, offset in enumerate(cycle(_OFFSETS), 1):
            seconds = monotonic() - self._began
            is_enough = seconds > MOST_SECONDS or (seconds > LEAST_SECONDS and runs >= LEAST_RUNS)
            met_all = (self._both_running / _THROUGH).exists() or not self._both_running.exists()
            if self._failed or (is_enough and met_all):
                return
            sleep(_PAUSE + offset * one_run)
            began = monotonic()
            repeat()
            one_run = monotonic() - began

    def _keep_it_company(self, repeat: Callable[[], None]) -> None:
        assert self._both_running
        with suppress(FileNotFoundError):  # the first worker has ended
            (self._both_running / _THROUGH).touch()
        while self._both_running.exists() and monotonic() - self._began < MOST_SECONDS:
            sleep(_PAUSE)
            repeat()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool | None:
        """Leave out the other tests once the test has failed, so that the last one is a suspect."""
        has_ended = self._both_running is not None and not self._both_running.exists()
        return True if has_ended and not _is_first_worker(item.config) else None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_RUNNING] = self._running.name

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self) -> None:
        self._running.cleanup()


def _is_first_worker(config: pytest.Config) -> bool:
    return getattr(config, "workerinput", {}).get("workerid") == "gw0"
