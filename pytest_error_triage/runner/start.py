"""Setting triage up in a pytest process, from the first conftest.py on."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Generator
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_error_triage.runner import private
from pytest_error_triage.runner.collection import Collection
from pytest_error_triage.runner.ledger import Courier, Ledger
from pytest_error_triage.runner.publish import Finish, Publisher
from pytest_error_triage.runner.reruns import Reruns
from pytest_error_triage.runner.run import Run

if TYPE_CHECKING:
    from pytest_error_triage.model import Record
    from pytest_error_triage.runner.observer import Observer

_RUN = pytest.StashKey[Run]()
_OBSERVER = "error-triage-observer"


def _run_of(config: pytest.Config, options: argparse.Namespace) -> Run:
    if _RUN not in config.stash:
        run = config.stash[_RUN] = Run(config, options)
        if options.triage_observe:
            from pytest_error_triage.runner.observer import Observer

            observer = Observer(Path(options.triage_observe))
            run.reruns = observer.reruns
            config.pluginmanager.register(observer, _OBSERVER)
    config.stash[_RUN].options = options
    return config.stash[_RUN]


def load_first_conftests(config: pytest.Config) -> Generator[None, object, object]:
    """These load before there is a session, so a failure here has a report of its own."""
    run = _run_of(config, config.known_args_namespace)
    try:
        return (yield)
    except Exception as raised:
        error = raised
    with run.unpatched():
        from pytest_error_triage.runner.imports import load_conftests_again

    load_conftests_again(run, error, _give_up)
    return []


def _give_up(run: Run, record: Record) -> None:
    observer: Observer | None = run.config.pluginmanager.get_plugin(_OBSERVER)
    if observer:
        observer.answer([record], set(), [], [])
        return
    publisher = Publisher(run, [record])
    publisher.keep(set, {})
    publisher.write(session=False)
    with private.uncaptured(run.config):
        writer = private.early_writer(run.options, sys.stdout)
        publisher.show(writer, getattr(run.options, "verbose", 0))
        writer.flush()
    run.warn()


def register(config: pytest.Config) -> None:
    config.pluginmanager.register(_Start(_run_of(config, config.option)), "error-triage")


class _Start:
    def __init__(self, run: Run) -> None:
        self._run = run

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        run, config = self._run, session.config
        add = config.pluginmanager.register
        collection = Collection(run)
        add(collection, "error-triage-collection")
        if hasattr(config, "workerinput"):
            add(Courier(run, collection.collected), "error-triage-courier")
            return
        private.report_collection_errors_once(config)
        ledger = Ledger(run, collection.collected)
        add(ledger, "error-triage-ledger")
        if observer := config.pluginmanager.get_plugin(_OBSERVER):
            from pytest_error_triage.runner.observer import Answer

            add(Answer(observer, ledger), "error-triage-answer")
        else:
            add(Finish(run, ledger), "error-triage-finish")
            _check_rootdir(run)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        # Every conftest.py has been loaded by now, so this wraps their wrappers too.
        plugins = session.config.pluginmanager
        if not plugins.has_plugin("error-triage-reruns"):
            with self._run.faults.guard("preparing a rerun"):
                self._run.unpatched.remember_ours()
                plugins.register(Reruns(self._run, session), "error-triage-reruns")


def _check_rootdir(run: Run) -> None:
    """pytest picks its rootdir before it knows our flags, and takes their values for tests."""
    config = run.config
    words, folder = list(map(str, config.invocation_params.args)), config.invocation_params.dir
    for flag, value in pairwise(words):
        if flag in ("--triage-config", "--triage-state", "--triage-report"):
            path = (folder / value).resolve()
            if path.exists() and not path.is_relative_to(folder) and config.rootpath != folder:
                run.faults.warnings["rootdir"] = (
                    f"pytest may have chosen its rootdir by {value}; write {flag}={value}"
                )
