"""Take a pytest process through its life under triage, from the first conftest.py to the exit."""

from __future__ import annotations

import argparse
import gc
import sys
import traceback
from collections.abc import Generator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from sys import exc_info
from typing import Any

import pytest

from pytest_error_triage.changes.installed import stale_modules
from pytest_error_triage.model import Record
from pytest_error_triage.model.nodeids import RUN_START
from pytest_error_triage.runner import private, workers
from pytest_error_triage.runner.beginning import Code, beginning_of, open_journal
from pytest_error_triage.runner.collection import CollectionPlugin, load_conftests_again
from pytest_error_triage.runner.endings import EndingPlugin, status_of
from pytest_error_triage.runner.invocation import invocation_of
from pytest_error_triage.runner.progress import ProgressPlugin
from pytest_error_triage.runner.publish import CHANGES, Publisher
from pytest_error_triage.runner.quarantine import QuarantinePlugin
from pytest_error_triage.runner.reruns.flaky_marker import register_flaky_marker
from pytest_error_triage.runner.reruns.other_rerunners import OtherRerunners
from pytest_error_triage.runner.reruns.protocol import ProtocolPlugin
from pytest_error_triage.runner.results import ResultsPlugin
from pytest_error_triage.runner.run import Run, flag_path
from pytest_error_triage.runner.tracing import TracingPlugin
from pytest_error_triage.store.database import JOURNALS

_NAME = "error-triage"
_JOURNAL = "the journal"


def load_first_conftests(config: pytest.Config) -> Generator[None, object, object]:
    """Rerun or report a failure of the conftests that load before there is a session."""
    life = _life_of(config, config.known_args_namespace)
    try:
        try:
            return (yield)
        except Exception as raised:
            error = raised
        load_conftests_again(life.run, error, life.give_up)
    except BaseException as raised:
        life.end_by(raised)
        raise
    return []


def register(config: pytest.Config) -> None:
    _life_of(config, config.option)


def _life_of(config: pytest.Config, options: argparse.Namespace) -> Life:
    life: Life | None = config.pluginmanager.get_plugin(_NAME)
    if life is None:
        if not (options.triage_observe or options.markers):
            _remove_stale_reports(config, options)
        life = Life(Run(config, options))
        config.pluginmanager.register(life, _NAME)
    life.run.options = options
    return life


def _remove_stale_reports(config: pytest.Config, options: argparse.Namespace) -> None:
    """Remove the files that this run is to replace, so that it leaves no old one if it dies."""
    for name in filter(None, (options.triage_report, getattr(options, "xmlpath", None))):
        with suppress(OSError, RuntimeError):  # writing the file will say what is wrong
            path = flag_path(config, name)
            # /dev/stdout may lead to a regular file too, but it has no suffix.
            if path.suffix and path.is_file():
                path.resolve().unlink()


class Life:
    """Opens the journal, registers the other parts, and sees to it that the run has an end."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._add = run.config.pluginmanager.register
        self._progress, self._ending = ProgressPlugin(run), EndingPlugin(run)
        self._add(self._progress, "error-triage-progress")
        self._add(self._ending, "error-triage-ending")
        self._collection = CollectionPlugin(run)
        self._code: Code | None = None
        self._tracing: TracingPlugin | None = None
        self._results: ResultsPlugin | None = None
        #: None in a worker, and in the child of an experiment.
        self._publisher: Publisher | None = None
        self._in_main = self._has_left = False
        if run.options.triage_observe:
            self._begin_observed(Path(run.options.triage_observe))
        elif not run.is_worker:
            self._begin()
        run.config.add_cleanup(self._end_if_never_started)

    def _begin(self) -> None:
        run = self.run
        deaths = self._take_up_dead_runs()
        with run.faults.guard(CHANGES):
            self._code = Code(run)
        kept = False
        with run.faults.guard(_JOURNAL):
            kept = open_journal(run)
        code = self._code
        identity, base = (code.snapshot.identity, code.baselines.base) if code else (None, "")
        run.journal.add_value("began", beginning_of(run, identity, base))
        for sentence in deaths:
            run.journal.add("note", sentence)
        run.journal.add("start", RUN_START, "run")
        self._progress.watch(cleans=not kept)
        self._publisher = Publisher(run, code)

    def _take_up_dead_runs(self) -> list[str]:
        run = self.run
        with run.faults.guard("taking up a run that died"):
            if run.store and any((run.store.folder / JOURNALS).glob("*")):
                from pytest_error_triage.recording.dead_runs import take_up

                return take_up(run.root, run.store)
        return []

    def _begin_observed(self, folder: Path) -> None:
        from pytest_error_triage.runner.observed.observer import Observer

        observer = Observer(folder)
        self.run.reruns = observer.reruns
        self._add(observer, "error-triage-observer")
        if not self.run.is_worker:
            self.run.journal.open(folder / "journal")
            self.run.journal.add_value("began", beginning_of(self.run, None))

    def _begin_in_worker(self, given: dict[str, Any]) -> None:
        run = self.run
        if not run.options.triage_observe:
            with run.faults.guard(CHANGES):
                self._code = Code(run)
        folder = given.get(workers.KEY)
        if folder and Path(folder).is_dir():  # unless it is on another machine
            with run.faults.guard(_JOURNAL):
                run.journal.open(Path(folder), workers.part_name(given["workerid"]))
            run.journal.add_value("began", beginning_of(run, None))
            self._progress.watch(cleans=False)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        controller = workers.ControllerPlugin(self.run, self._collection.collected)
        self._add(controller, "error-triage-controller")

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        run, config = self.run, session.config
        if run.is_worker:
            self._begin_in_worker(getattr(config, "workerinput", {}))
        self._progress.keep_crash_reports()
        self._add(self._collection, "error-triage-collection")
        if not OtherRerunners(config).installed:
            register_flaky_marker(config)
        if run.settings.quarantine and not run.options.triage_observe:
            quarantine = QuarantinePlugin(run)
            self._add(quarantine, "error-triage-quarantine")
            if self._publisher:
                self._publisher.quarantine = quarantine
        if run.is_worker:
            self._add(workers.WorkerPlugin(run, self._collection.collected), "error-triage-worker")
        else:
            self._gather_results()
        # After the results, so that these have their turn before them.
        if config.pluginmanager.has_plugin("pytest_forked"):
            self._add(workers.ForkPlugin(run), "error-triage-fork")
        if self._code:
            self._trace(self._code)

    def _gather_results(self) -> None:
        run = self.run
        private.report_collection_errors_once(run.config)
        self._results = ResultsPlugin(run, self._collection.collected)
        self._add(self._results, "error-triage-results")
        self._note_invocation()
        run.journal.add("verbosity", getattr(run.options, "verbose", 0))
        run.journal.add("idle")
        if self._publisher:
            self._add(self._publisher, "error-triage-publish")
            _check_rootdir(run)
            if run.options.triage_brief and private.hide_progress(run.config):
                self._add(_NoProgress(), "error-triage-brief")

    def _note_invocation(self) -> None:
        with self.run.faults.guard("reading the command line"):
            self.run.journal.add_value("invocation", invocation_of(self.run))

    def _note_stale_modules(self) -> None:
        with self.run.faults.guard(CHANGES):
            if not self.run.is_worker and (stale := stale_modules(self.run.root)):
                self.run.journal.add("stale", stale)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        __tracebackhide__ = True
        result = yield
        self._note_stale_modules()
        return result

    def _trace(self, code: Code) -> None:
        self._tracing = tracing = TracingPlugin(self.run, code.baselines)
        self._add(tracing, "error-triage-tracing")
        if self._results:
            self._results.marks = lambda: tracing.marks

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None, object, object]:
        result = yield
        # Every conftest.py has been loaded by now, so this wraps their wrappers too.
        plugins = session.config.pluginmanager
        if not plugins.has_plugin("error-triage-protocol"):
            with self.run.faults.guard("preparing a rerun"):
                plugins.register(ProtocolPlugin(self.run, session), "error-triage-protocol")
        self._note_traced()
        return result

    def _note_traced(self) -> None:
        if self._tracing and self._tracing.traced:
            self.run.journal.add("traced", [*self._tracing.traced])

    @pytest.hookimpl(wrapper=True, trylast=True)  # around the other hooks, and before the summary
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, object, object]:
        try:
            result = yield
        except BaseException as error:
            self._ending.note_error(error)
            status = status_of(error)
            self._end(session.exitstatus if status is None else status, session)
            raise
        self._end(session.exitstatus, session)
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self) -> Generator[None, Any, Any]:
        """Only here is the exit status known for good."""
        __tracebackhide__ = True
        self._in_main = True
        try:
            status = yield
        except BaseException as error:
            self.end_by(error)
            raise
        self._leave(status or 0)
        return status

    def give_up(self, run: Run, record: Record) -> None:
        """End a run whose first conftest.py cannot be imported."""
        run.journal.add_value("record", record)
        self._note_invocation()
        self._note_stale_modules()
        self._leave(pytest.ExitCode.INTERRUPTED)

    def end_by(self, error: BaseException) -> None:
        """End a run that an exception is leaving."""
        status = status_of(error)
        if self.run.journal.tally.status is None and status:
            self._ending.note_error(error)
        self._leave(status or 0, error)

    def _end_if_never_started(self) -> None:
        """pytest reads its command line once more after the conftests, and may refuse it then."""
        if not self._in_main and (error := exc_info()[1]):
            self.end_by(error)

    def _end(self, status: int, session: pytest.Session | None = None) -> None:
        run, publisher = self.run, self._publisher
        if run.is_worker or run.journal.tally.status is not None:
            return
        try:
            with run.faults.guard("the report"):
                _free_memory()
                if self._results:
                    self._results.close()
                    self._note_traced()
                explained = bool(publisher and session and publisher.add_notes(session))
                self._ending.end(status or int(explained), explained=explained)
                if publisher:
                    publisher.publish()
        except KeyboardInterrupt:
            # The tests have ended, so their exit status stands.
            run.faults.warnings["the report"] = "interrupted while writing the report"

    def _leave(self, status: int, error: BaseException | None = None) -> None:
        run, publisher = self.run, self._publisher
        if self._has_left:
            return
        self._has_left = True
        try:
            if publisher and publisher.report and publisher.report.result == "success" and status:
                with run.faults.guard("the report"):
                    ending = self._ending
                    late = ending.record_of(error) if error else ending.record_of_status(status)
                    publisher.amend(late, status)
            elif status:  # without a session, `--markers` and the like end well, and are no runs
                self._end(status)
            if publisher:
                publisher.show_without_summary()
        finally:
            # If recording failed, as for lack of memory, the next command takes the journal up.
            has_ended = run.journal.tally.status is not None
            has_failed = publisher and (publisher.report is None or publisher.lacked_memory)
            is_unrecorded = run.store and has_ended and has_failed
            is_wanted = run.options.triage_observe or is_unrecorded
            is_green = bool(publisher and publisher.report and not status)
            self._progress.close(remove=run.is_worker or not is_wanted, is_green=is_green)


def _free_memory() -> None:
    """pytest keeps the last test's error, and with it all that a runaway allocation has taken."""
    if isinstance(error := getattr(sys, "last_value", None), MemoryError):
        traceback.clear_frames(error.__traceback__)
        for frame, _ in traceback.walk_tb(error.__traceback__):
            _ = frame.f_locals  # before Python 3.13 this is a copy, which reading it renews
        gc.collect()  # the frames of earlier tests are held by cycles


class _NoProgress:
    """Keeps a letter for each test out of a log, which would make the brief report unbounded."""

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_report_teststatus(self) -> Generator[None, Any, Any]:
        category, _, word = yield
        return category, "", word


def _check_rootdir(run: Run) -> None:
    """Warn where pytest, which picks its rootdir early, took a flag's value for a test."""
    config = run.config
    words, folder = list(map(str, config.invocation_params.args)), config.invocation_params.dir
    for flag, value in pairwise(words):
        if flag in ("--triage-config", "--triage-state", "--triage-report"):
            path = (folder / value).resolve()
            if path.exists() and not path.is_relative_to(folder) and config.rootpath != folder:
                run.faults.warnings["rootdir"] = (
                    f"pytest may have chosen its rootdir by {value}; write {flag}={value}"
                )
