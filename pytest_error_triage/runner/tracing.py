"""Credit what the tracer sees to the test that is running, also across xdist's workers."""

from __future__ import annotations

from collections.abc import Generator
from itertools import islice
from typing import Any

import pytest

from pytest_error_triage.changes.baselines import MOST_BASELINES, Baselines
from pytest_error_triage.changes.footprints import Mark
from pytest_error_triage.changes.tracer import Tracer
from pytest_error_triage.runner.run import Run

#: The attribute of a report on which a worker sends a test's marks.
_PAYLOAD = "error_triage_marks"


class TracingPlugin:
    def __init__(self, run: Run, baselines: Baselines) -> None:
        #: The ids of the baselines whose changed lines were watched.
        self.traced: set[str] = set()
        self._baselines = baselines
        self.marks: dict[str, frozenset[Mark]] = {}
        self._run = run
        self._tracer: Tracer | None = None
        self._current: set[Mark] = set()
        self._fixtures: list[str] = []
        #: What each shared fixture did when it was set up, which all its tests depend on.
        self._of_fixture: dict[str, set[Mark]] = {}
        self._distinct: dict[frozenset[Mark], frozenset[Mark]] = {}

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        config = session.config
        if self._tracer or config.pluginmanager.has_plugin("dsession"):
            return
        with self._run.faults.guard("looking for what changed"):
            tests = {self._run.name_of(item.nodeid) for item in session.items}
            # Which of the tests that never passed have failed before is not known yet.
            choices = (self._baselines.of(tests, failed) for failed in ((), tests))
            chosen = {run for found in choices for run in islice(found, MOST_BASELINES)}
            changes = (change for run in chosen for change in self._baselines.changes(run)[1])
            if marks := {mark for change in changes for mark in change.marks}:
                self._tracer = Tracer(self._run.root, marks)
                if self._tracer.start():
                    self.traced = {run.id for run in chosen}
            else:
                config.pluginmanager.unregister(self)  # so that it costs the tests nothing
            getattr(config, "workeroutput", {})[_PAYLOAD] = list(self.traced)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self.traced.update(getattr(node, "workeroutput", {}).get(_PAYLOAD, ()))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._fixtures = getattr(item, "fixturenames", [])

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, object, object]:
        __tracebackhide__ = True
        if not self._tracer or fixturedef.scope == "function":
            return (yield)
        self._current |= self._tracer.take()
        try:
            return (yield)
        finally:
            if seen := self._tracer.take():
                self._of_fixture.setdefault(fixturedef.argname, set()).update(seen)
                self._current |= seen

    @pytest.hookimpl(tryfirst=True)  # before xdist sends the report
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when != "teardown":
            return
        seen = set(map(Mark._make, vars(report).pop(_PAYLOAD, ())))
        if self._tracer:
            shared = (self._of_fixture.get(name, ()) for name in self._fixtures)
            seen, self._current = self._tracer.take().union(self._current, *shared), set()
        if seen and self._run.is_worker:
            setattr(report, _PAYLOAD, list(map(tuple, seen)))
        elif seen:
            name = self._run.name_of(report.nodeid)
            marks = self.marks.get(name, frozenset()) | seen
            self.marks[name] = self._distinct.setdefault(marks, marks)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        if self._tracer:
            self._tracer.stop()
