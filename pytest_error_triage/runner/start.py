"""Set triage up in a pytest process, from the first conftest.py on."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Generator
from itertools import pairwise
from pathlib import Path

import pytest

from pytest_error_triage.model import Record
from pytest_error_triage.runner import private
from pytest_error_triage.runner.changes import watch_changes
from pytest_error_triage.runner.collection import CollectionPlugin, load_conftests_again
from pytest_error_triage.runner.observed.observer import Answer, Observer
from pytest_error_triage.runner.publish import (
    Publisher,
    PublishPlugin,
    Tested,
    remove_stale_reports,
)
from pytest_error_triage.runner.quarantine import QuarantinePlugin
from pytest_error_triage.runner.reruns.flaky_marker import register_flaky_marker
from pytest_error_triage.runner.reruns.other_rerunners import OtherRerunners
from pytest_error_triage.runner.reruns.protocol import ProtocolPlugin
from pytest_error_triage.runner.results import ResultsPlugin, WorkerSummarySender
from pytest_error_triage.runner.run import Run

_RUN = pytest.StashKey[Run]()
_OBSERVER = "error-triage-observer"


def _run_of(config: pytest.Config, options: argparse.Namespace) -> Run:
    if _RUN not in config.stash:
        if not (options.triage_observe or options.markers):
            remove_stale_reports(config, options)
        run = config.stash[_RUN] = Run(config, options)
        if options.triage_observe:
            observer = Observer(Path(options.triage_observe))
            run.reruns = observer.reruns
            config.pluginmanager.register(observer, _OBSERVER)
    config.stash[_RUN].options = options
    return config.stash[_RUN]


def load_first_conftests(config: pytest.Config) -> Generator[None, object, object]:
    """Rerun or report a failure of the conftests that load before there is a session."""
    run = _run_of(config, config.known_args_namespace)
    try:
        return (yield)
    except Exception as raised:
        error = raised
    load_conftests_again(run, error, _give_up)
    return []


def _give_up(run: Run, record: Record) -> None:
    observer: Observer | None = run.config.pluginmanager.get_plugin(_OBSERVER)
    if observer:
        observer.answer([record], set(), [], [])
        return
    publisher = Publisher(run, [record], Tested())
    publisher.store()
    publisher.write(session=False)
    with private.uncaptured(run.config):
        writer = private.early_writer(run.options, sys.stdout)
        publisher.show(writer, getattr(run.options, "verbose", 0))
        writer.flush()
    run.print_warnings()


def register(config: pytest.Config) -> None:
    config.pluginmanager.register(_StartPlugin(_run_of(config, config.option)), "error-triage")


class _StartPlugin:
    def __init__(self, run: Run) -> None:
        self._run = run

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        run, config = self._run, session.config
        add = config.pluginmanager.register
        collection = CollectionPlugin(run)
        add(collection, "error-triage-collection")
        if not OtherRerunners(config).installed:
            register_flaky_marker(config)
        quarantine = None
        if run.settings.quarantine and not run.options.triage_observe:
            quarantine = QuarantinePlugin(run)
            add(quarantine, "error-triage-quarantine")
        if not run.options.triage_observe:
            watch_changes(run)
        if run.is_worker:
            add(WorkerSummarySender(run, collection.collected), "error-triage-summary")
            return
        private.report_collection_errors_once(config)
        results = ResultsPlugin(run, collection.collected)
        add(results, "error-triage-results")
        if observer := config.pluginmanager.get_plugin(_OBSERVER):
            add(Answer(observer, results), "error-triage-answer")
        else:
            add(PublishPlugin(run, results, quarantine), "error-triage-publish")
            _check_rootdir(run)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        # Every conftest.py has been loaded by now, so this wraps their wrappers too.
        plugins = session.config.pluginmanager
        if not plugins.has_plugin("error-triage-protocol"):
            with self._run.faults.guard("preparing a rerun"):
                plugins.register(ProtocolPlugin(self._run, session), "error-triage-protocol")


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
