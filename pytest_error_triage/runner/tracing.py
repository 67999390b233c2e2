"""Credit what the tracer sees to the test that is running, also across xdist's workers."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Collection, Generator
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from pytest_error_triage.changes.baselines import MOST_BASELINES, Baselines
from pytest_error_triage.changes.footprints import LOADED, WATCHED, Mark
from pytest_error_triage.changes.tracer import ModulePaths, Tracer
from pytest_error_triage.model import RunIdentity
from pytest_error_triage.runner.run import Run

# A fixture's patch of a builtin may be in force while the hooks below run. They use this copy.
globals()["__builtins__"] = vars(builtins).copy()

#: This much changed source is compared before the tests start, in about a fifth of a second.
MOST_BYTES = 400_000
#: The attribute of a report on which a worker sends a test's marks.
_PAYLOAD = "error_triage_marks"


class TracingPlugin:
    def __init__(self, run: Run, baselines: Baselines) -> None:
        #: The ids of the baselines whose changed lines were watched, and after `LOADED` the path
        #: of each changed module that was imported. `LOADED` alone says that this was looked at.
        self.traced: set[str] = set()
        self._baselines = baselines
        self.marks: dict[str, frozenset[Mark]] = {}
        self._run = run
        self._tracer: Tracer | None = None
        self._changed_modules: ModulePaths | None = None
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
            self._start(chosen)
            if not self._tracer:
                config.pluginmanager.unregister(self)  # so that it costs the tests nothing
            getattr(config, "workeroutput", {})[_PAYLOAD] = list(self.traced)

    def _start(self, baselines: Collection[RunIdentity]) -> None:
        """Watch the changed lines of the modules that are loaded, and all lines of the others.

        To compare a module when a test imports it would run git and the parser under that test's
        mocks. Watching it whole needs no look at the file, and costs only where it runs.
        """
        root = self._run.root
        paths = {path for run in baselines for path in self._baselines.changed_paths(run)}
        modules = {path for path in paths if path.endswith(".py")}
        self._changed_modules = ModulePaths(root, modules)
        compared = _first_to_compare(root, self._note_loaded_modules())
        marks: set[Mark] = set()
        for run in baselines:
            marks |= self._baselines.marks_to_watch(run, compared)
        if marks or modules:
            # A module without marks may be one that could not be compared.
            with_marks = {mark.what for mark in marks if mark.kind == "line"}
            self._tracer = Tracer(root, marks, whole=modules - with_marks)
            if self._tracer.start():
                self.traced.update(run.id for run in baselines)

    def _note_loaded_modules(self) -> set[str]:
        loaded = set()
        for module in list(sys.modules.values()):
            # Asking a lazy module for an attribute would load it.
            if self._changed_modules and issubclass(type(module), ModuleType):
                filename = object.__getattribute__(module, "__dict__").get("__file__")
                if type(filename) is str and (path := self._changed_modules.path_of(filename)):
                    loaded.add(path)
        self.traced.update(LOADED + path for path in ("", *loaded))
        return loaded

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
        if self._tracer and report.outcome != "passed":
            self._current.add(WATCHED)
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
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self._tracer:
            return
        with self._run.faults.guard("looking for what changed"):
            self._tracer.stop()
            self._note_loaded_modules()
            getattr(session.config, "workeroutput", {})[_PAYLOAD] = list(self.traced)


def _first_to_compare(root: Path, modules: Collection[str]) -> list[str]:
    """Choose as many modules as can be compared in little time, the smallest first."""
    sizes = {path: (root / path).stat().st_size for path in modules if (root / path).is_file()}
    chosen = []
    bytes_left = MOST_BYTES
    for path in sorted(sizes, key=lambda path: (sizes[path], path)):
        bytes_left -= sizes[path]
        if bytes_left >= 0:
            chosen.append(path)
    return chosen
