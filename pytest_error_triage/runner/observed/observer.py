"""The child's side of `experiment/child.py`: run what was asked for, and answer."""

from __future__ import annotations

import argparse
import base64
import json
import os
import shlex
import sys
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from pytest_error_triage.model import Failure, card_id
from pytest_error_triage.model.codec import decode
from pytest_error_triage.model.nodeids import without_parameters
from pytest_error_triage.plan import replay
from pytest_error_triage.runner import private
from pytest_error_triage.runner.invocation import parse_options
from pytest_error_triage.runner.observed.echo import Echo
from pytest_error_triage.runner.observed.left_state import LeftState
from pytest_error_triage.runner.observed.reach import Reach
from pytest_error_triage.runner.reruns import other_rerunners
from pytest_error_triage.runner.run import Run
from pytest_error_triage.runner.variations.repeat import Copies

#: Options from `addopts` that would stop the run early, choose its tests or write reports.
_OVERRIDES = {
    "maxfail": 0,
    "continue_on_collection_errors": True,
    "log_file": os.devnull,
    **dict.fromkeys(("xmlpath", "htmlpath", "report_log", "allure_report_dir", "basetemp"), None),
    **dict.fromkeys(("lf", "failedfirst", "newfirst", "usepdb", "trace", "cacheclear"), False),
    **dict.fromkeys(("stepwise", "stepwise_skip", "stepwise_reset", "json_report"), False),
    **dict.fromkeys(other_rerunners.OPTIONS, 0),
}
_IN_ONE_PROCESS = {"numprocesses": 0}
_COUNTER_OPTIONS = {
    "numprocesses": "-n0",
    "maxfail": "--maxfail=0",
    "reruns": "--reruns=0",
    "randomly_reorganize": "--randomly-dont-reorganize",
    "random_order_enabled": "--random-order-bucket=none",
}


class Observer:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        request = json.loads((folder / "request.json").read_text(encoding="utf-8"))
        self._tests: list[str] | None = request["tests"]
        self._replayed: list[str] = request["replayed"]
        self._echo: bool = request["echo"]
        self._watched: str = request["state_before"]
        self._collect_only: bool = request["collect_only"]
        self._repairs_for = request["repairs_for"]
        self._repairs: list[dict[str, object]] = []
        self._state: LeftState | None = None
        self._reach: Reach | None = None
        if request["lines_in"] is not None:
            self._reach = Reach(request["lines_in"])
        self._collected: list[str] = []
        self._overrides: list[str] = []
        self._left_out: list[str] = []
        self.reruns: bool = request["reruns"]
        self._run: Run
        if request["copy"] and sys.dont_write_bytecode:
            private.keep_bytecode_only_in(request["copy"])

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        life: Any = config.pluginmanager.get_plugin("error-triage")
        self._run = life.run
        if hasattr(config, "workerinput"):  # it is given the controller's options
            return (yield)
        for option in self._unsafe_options(config):
            if option.destination and not option.required:
                setattr(config.option, option.destination, option.default)
                self._left_out.append(option.flag)
        self._overrides = list(_counter_options(config.option))
        config.option.collectonly = self._collect_only
        # pytest-cov has started, with these options. A few tests must not replace its reports.
        early = vars(config.known_args_namespace)
        early.get("cov_report", {}).clear()
        early["cov_fail_under"] = 0
        for name, value in (_OVERRIDES | (_IN_ONE_PROCESS if self._tests else {})).items():
            if hasattr(config.option, name):
                setattr(config.option, name, value)
        return (yield)

    def pytest_configure(self, config: pytest.Config) -> None:
        if self._echo:
            config.pluginmanager.register(Echo(self.folder / "echo"))
        if self._reach:
            config.pluginmanager.register(self._reach)
        if self._watched:
            self._state = LeftState(self._watched, config.rootpath)
            config.pluginmanager.register(self._state)

    def _unsafe_options(self, config: pytest.Config) -> Iterator[replay.Option]:
        # Every run of the project gets these, so only those that say that they write are dropped.
        standing = [*config.getini("addopts"), *shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))]
        yield from filter(replay.asks_to_write, parse_options(standing, config))
        # A card may have been stored by a release that kept every option. Only a process that has
        # the project's plugins can tell what an option is, so no migration can do this.
        for option in parse_options(self._replayed, config):
            if not replay.is_safe(option) and not replay.is_irrelevant(option):
                yield option

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, object, object]:
        # A name stands for one test, or for all the tests of a function, class, file or folder.
        # They are compared by id, because a stored name may have had its parameters concealed.
        wanted = [card_id(name) for name in self._tests or ()]
        named: dict[str, list[pytest.Item]] = {key: [] for key in wanted}
        # A test that is asked for by its own name runs even if a plugin puts it in another shard.
        exact = {item: card_id(item.nodeid) for item in items if card_id(item.nodeid) in named}
        result = yield
        if self._tests is not None:
            for item in dict.fromkeys([*items, *exact]):
                key = exact.get(item) or next(filter(named.__contains__, _ids_above(item)), None)
                if key:
                    named[key].append(item)
            items.clear()
            copies, seen = Copies(config), set()
            for key in wanted:
                items += map(copies.of, named[key]) if key in seen else named[key]
                seen.add(key)
        if self._collect_only:
            self._collected = [self._run.name_of(item.nodeid) for item in items]
        return result

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Ask for repairs here, because only pytest knows which plugins are in force."""
        if self._repairs_for is None:
            return
        config, failure = session.config, decode(Failure, self._repairs_for)
        for found in config.hook.pytest_error_triage_repairs(failure=failure, root=config.rootpath):
            for candidate in found:
                files = {}
                for path, data in candidate.files.items():
                    files[path] = None if data is None else base64.b64encode(data).decode()
                self._repairs.append({**candidate._asdict(), "files": files})

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        """Add to the journal what the parent wants besides the results."""
        details: dict[str, object] = {
            "left_out": self._left_out,
            "overrides": self._overrides,
            "collected": self._collected,
            "repairs": self._repairs,
        }
        if self._state:
            details["state"] = self._state.names()
        if self._reach:
            details["loaded"] = self._reach.loaded()
            details["ran"] = self._reach.ran(self._run.name_of)
        for name, value in details.items():
            self._run.journal.add("detail", name, value)


def _ids_above(item: pytest.Item) -> Iterator[str]:
    """Give the ids of a test's function, and of all that holds it, the nearest first."""
    yield card_id(without_parameters(item.nodeid))
    for node in reversed(item.listchain()):
        yield card_id(node.nodeid or ".")


def _counter_options(given: argparse.Namespace) -> Iterator[str]:
    """Give the options that stop `addopts` and plugins from shuffling, spreading or rerunning."""
    for name, option in _COUNTER_OPTIONS.items():
        if getattr(given, name, None):
            yield option
