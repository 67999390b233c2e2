"""Wrap each test in its attempts, in whichever process runs it."""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from pytest_error_triage.runner import private
from pytest_error_triage.runner.reruns import service_activity
from pytest_error_triage.runner.reruns.other_rerunners import ExternallyRerunTest, OtherRerunners
from pytest_error_triage.runner.reruns.rerunnable import RerunnableTest
from pytest_error_triage.runner.run import Run


class ProtocolPlugin:
    """Wraps every other plugin's wrappers, for which it is registered after collection.

    Each attempt calls the whole protocol hook, so that to the others it is a test of its own.
    """

    def __init__(self, run: Run, session: pytest.Session) -> None:
        self.current: RerunnableTest | ExternallyRerunTest | None = None
        self._run = run
        self._session = session
        self._others = OtherRerunners(session.config)
        self._undiverted = private.undiverted(session)
        self._relay: _HookRelay | None = None
        self._leaks = run.hidden.leaks

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None, object, object]:
        test = None if self.current else self._begin(item)
        if test is None:
            return (yield)
        try:
            result = yield
            while isinstance(test, RerunnableTest) and test.delay is not None:
                test.rerun(nextitem)
            return result
        finally:
            self.current = None
            private.divert(self._session, *self._undiverted)
            test.close()
            self._leaks.test_ended(item)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        if isinstance(self.current, ExternallyRerunTest):
            self.current.begin_attempt()

    def _begin(self, item: pytest.Item) -> RerunnableTest | ExternallyRerunTest | None:
        find_hooks, tear_down = self._undiverted
        try:  # not `guard`, which is too slow for a path that every test takes
            if self._relay is None:
                self._leaks.start()
            if self._relay is None or self._relay.path is not item.path:
                self._relay = _HookRelay(self, item.path, find_hooks(item.path))
            kind = ExternallyRerunTest if self._others.rerun(item) else RerunnableTest
            test = kind(self._run, item, self._relay.hooks, tear_down)
            private.divert(self._session, self._hooks_for, test.tear_down)
        except Exception as error:
            self._run.faults.note("preparing a rerun", error)
            return None
        service_activity.ports.clear()
        self.current = test
        return test

    def phase_ended(self, item: pytest.Item, call: pytest.CallInfo[None], report: Any) -> None:
        """Look at a phase while its environment and its exception are alive."""
        try:
            self._run.hidden.phase_ended(item, report)
        except Exception as error:
            self._run.faults.note("the search for hidden errors", error)
        # What a fixture has put into the environment is still there after the call.
        if call.when == "call" or call.excinfo:
            self._run.learn_secrets()
        if report.outcome == "failed" and self.current and item is self.current.item:
            with self._run.faults.guard("the classifier"):
                self.current.record_failure(report, call.excinfo.value if call.excinfo else None)

    def _hooks_for(self, path: Path) -> Any:
        relay = self._relay
        if relay and (path is relay.path or path == relay.path):
            return relay
        return self._undiverted[0](path)


class _HookRelay:
    """Stands in for one file's hooks, and gives those that announce a result to the test."""

    def __init__(self, plugin: ProtocolPlugin, path: Path, hooks: Any) -> None:
        self.path = path
        self.hooks = hooks
        self._plugin = plugin

    def __getattr__(self, name: str) -> Any:
        hook = vars(self)[name] = getattr(self.hooks, name)
        return hook

    def pytest_runtest_logstart(self, **arguments: Any) -> None:
        test = self._plugin.current
        if not (test and test.earlier):
            self.hooks.pytest_runtest_logstart(**arguments)

    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Any:
        report = self.hooks.pytest_runtest_makereport(item=item, call=call)
        self._plugin.phase_ended(item, call, report)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        test = self._plugin.current
        if test and report.nodeid == test.item.nodeid:
            test.log(report)
        else:
            self.hooks.pytest_runtest_logreport(report=report)

    def pytest_runtest_logfinish(self, **arguments: Any) -> None:
        test = self._plugin.current
        if test and test.delay is not None:
            return
        if test:
            test.close()
        self.hooks.pytest_runtest_logfinish(**arguments)

    def pytest_exception_interact(self, node: Any, call: Any, report: Any) -> None:
        test = self._plugin.current
        if test and node is test.item:
            test.interact(call, report)
        else:
            self.hooks.pytest_exception_interact(node=node, call=call, report=report)
