"""The hooks around each test, in whichever process runs it."""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from pytest_error_triage.runner import private, signs
from pytest_error_triage.runner.bystander import Bystander, OtherPlugins
from pytest_error_triage.runner.run import Run
from pytest_error_triage.runner.trial import Trial


class Reruns:
    """Registered when collection has ended, to wrap every other plugin's wrappers.

    Each attempt calls the whole protocol hook, so that to the others it is a test of its own.
    """

    def __init__(self, run: Run, session: pytest.Session) -> None:
        self.trial: Trial | Bystander | None = None
        self._run = run
        self._session = session
        self._others = OtherPlugins(session.config)
        self._undiverted = private.undiverted(session)
        self._relay: _Relay | None = None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None, object, object]:
        trial = None if self.trial else self._begin(item)
        if trial is None:
            return (yield)
        try:
            result = yield
            while isinstance(trial, Trial) and trial.delay is not None:
                trial.rerun(nextitem)
            return result
        finally:
            self.trial = None
            private.divert(self._session, *self._undiverted)
            trial.close()

    def _begin(self, item: pytest.Item) -> Trial | Bystander | None:
        find_hooks, tear_down = self._undiverted
        try:  # not `guard`, which is too slow for a path that every test takes
            if self._relay is None or self._relay.path is not item.path:
                self._relay = _Relay(self, item.path, find_hooks(item.path))
            kind = Bystander if self._others.rerun(item) else Trial
            trial = kind(self._run, item, self._relay.log, tear_down)
            private.divert(self._session, self._hooks_for, trial.tear_down)
        except Exception as error:
            self._run.faults.note("preparing a rerun", error)
            return None
        signs.ports.clear()
        self.trial = trial
        return trial

    def saw(self, item: pytest.Item, report: Any, error: BaseException | None) -> None:
        if self.trial and item is self.trial.item:
            with self._run.faults.guard("the classifier"):
                self.trial.saw(report, error)

    def _hooks_for(self, path: Path) -> Any:
        relay = self._relay
        if relay and (path is relay.path or path == relay.path):
            return relay
        return self._undiverted[0](path)


class _Relay:
    """One file's hooks, with those that announce a result passing through the trial."""

    def __init__(self, reruns: Reruns, path: Path, hooks: Any) -> None:
        self.path = path
        self.hooks = hooks
        self.log = hooks.pytest_runtest_logreport
        self._reruns = reruns

    def __getattr__(self, name: str) -> Any:
        hook = vars(self)[name] = getattr(self.hooks, name)
        return hook

    def pytest_runtest_logstart(self, **arguments: Any) -> None:
        trial = self._reruns.trial
        if not (trial and trial.earlier):
            self.hooks.pytest_runtest_logstart(**arguments)

    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Any:
        report = self.hooks.pytest_runtest_makereport(item=item, call=call)
        if report.outcome == "failed":
            self._reruns.saw(item, report, call.excinfo.value if call.excinfo else None)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        trial = self._reruns.trial
        if trial and report.nodeid == trial.item.nodeid:
            trial.log(report)
        else:
            self.log(report=report)

    def pytest_runtest_logfinish(self, **arguments: Any) -> None:
        trial = self._reruns.trial
        if trial and trial.delay is not None:
            return
        if trial:
            trial.close()
        self.hooks.pytest_runtest_logfinish(**arguments)

    def pytest_exception_interact(self, node: Any, **arguments: Any) -> None:
        hook, trial = self.hooks.pytest_exception_interact, self._reruns.trial
        plugins = node.config.pluginmanager
        if trial and not trial.last and (debugger := plugins.get_plugin("pdbinvoke")):
            # --pdb opens on the failure that counts, not on one that is about to be rerun.
            wanted = {impl.plugin for impl in hook.get_hookimpls()} - {debugger}
            hook = plugins.subset_hook_caller(hook.name, plugins.get_plugins() - wanted)
        hook(node=node, **arguments)
