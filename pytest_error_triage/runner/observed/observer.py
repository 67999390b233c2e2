"""The child's side of `child.observe`: run what was asked for, and write down what happened."""

from __future__ import annotations

import argparse
import json
import os
import shlex
from collections import defaultdict
from collections.abc import Generator, Iterator
from pathlib import Path

import pytest

from pytest_error_triage.model import Record
from pytest_error_triage.model.codec import encode
from pytest_error_triage.model.nodeids import without_parameters
from pytest_error_triage.plan import replay
from pytest_error_triage.runner.invocation import parse_options
from pytest_error_triage.runner.observed.echo import Echo
from pytest_error_triage.runner.observed.left_state import LeftState
from pytest_error_triage.runner.reruns import other_rerunners
from pytest_error_triage.runner.results import ResultsPlugin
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
_EXACTLY = {"numprocesses": 0, "keyword": "", "deselect": None}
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
        self._watched: str = request["watch"]
        self._collect_only: bool = request["collect_only"]
        self._state: LeftState | None = None
        self._collected: list[str] = []
        self._overrides: list[str] = []
        self._left_out: list[str] = []
        self.reruns: bool = request["reruns"]
        #: For each test, the outcome of each time that it ran.
        self.results: dict[str, list[str]] = defaultdict(list)
        #: Seconds spent in the tests and their fixtures.
        self.busy = 0.0

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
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
        for name, value in (_OVERRIDES | (_EXACTLY if self._tests else {})).items():
            if hasattr(config.option, name):
                setattr(config.option, name, value)
        return (yield)

    def pytest_configure(self, config: pytest.Config) -> None:
        if self._echo:
            config.pluginmanager.register(Echo(self.folder / "echo"))
        if self._watched:
            self._state = LeftState(self._watched, config.rootpath)
            config.pluginmanager.register(self._state)

    def _unsafe_options(self, config: pytest.Config) -> Iterator[replay.Option]:
        # Every run of the project gets these, so only those that say that they write are dropped.
        standing = [*config.getini("addopts"), *shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))]
        yield from filter(replay.asks_to_write, parse_options(standing, config))
        # A card may have been stored by a release that kept every option.
        for option in parse_options(self._replayed, config):
            if not replay.is_safe(option) and not replay.is_irrelevant(option):
                yield option

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, object, object]:
        # A name stands for one test, or for all the tests of a function, class, file or folder.
        named: dict[str, list[pytest.Item]] = {name: [] for name in self._tests or ()}
        # A test that is asked for by its own name runs even if a plugin puts it in another shard.
        exact = {item: item.nodeid for item in items if item.nodeid in named}
        result = yield
        if self._tests is not None:
            for item in dict.fromkeys([*items, *exact]):
                names = [without_parameters(item.nodeid)]
                names += (node.nodeid or "." for node in reversed(item.listchain()))
                if name := exact.get(item) or next((name for name in names if name in named), None):
                    named[name].append(item)
            items.clear()
            copies, seen = Copies(config), set()
            for name in self._tests:
                items += map(copies.of, named[name]) if name in seen else named[name]
                seen.add(name)
        self._collected = [item.nodeid for item in items] if self._collect_only else []
        return result

    def answer(
        self, records: list[Record], passed: set[str], order: list[str], skipped: list[str]
    ) -> None:
        outcomes = dict.fromkeys(order + skipped, "skipped") | dict.fromkeys(passed, "passed")
        outcomes |= {r.nodeid: "failed" for r in records if r.outcome != "recovered"}
        answer = {"outcomes": outcomes, "records": encode(tuple(records)), "order": order}
        answer |= {"results": self.results, "left_out": self._left_out}
        answer |= {"collected": self._collected, "overrides": self._overrides}
        answer |= {"state": self._state.names() if self._state else [], "busy": self.busy}
        draft = self.folder / "draft.json"
        draft.write_text(json.dumps(answer), encoding="utf-8")
        draft.replace(self.folder / "answer.json")


def _counter_options(given: argparse.Namespace) -> Iterator[str]:
    """Give the options that stop `addopts` and plugins from shuffling, spreading or rerunning."""
    for name, option in _COUNTER_OPTIONS.items():
        if getattr(given, name, None):
            yield option


class Answer:
    """Reports to the parent, from the process that gathers the results."""

    def __init__(self, observer: Observer, results: ResultsPlugin) -> None:
        self._observer = observer
        self._results = results
        self._running: dict[str, set[str]] = defaultdict(set)
        # Opened now, because a test may replace the file system.
        self._started = (observer.folder / "started").open("ab", buffering=0)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._started.write(nodeid.encode("utf-8", "replace") + b"\n")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        name = report.nodeid
        self._observer.busy += report.duration
        seen = self._running[name]
        if report.failed or not hasattr(report, "context"):  # a skipped subtest skips no test
            # Another plugin's rerun must not hide the failure that `diagnose` is looking for.
            seen.add("failed" if str(report.outcome) == "rerun" else report.outcome)
        if report.when not in ("setup", "call"):  # the teardown, or xdist's word of a crash
            del self._running[name]
            outcome = next(filter(seen.__contains__, ("failed", "skipped")), "passed")
            self._observer.results[name].append(outcome)

    def pytest_sessionfinish(self) -> None:
        self._started.close()
        results = self._results
        order = [nodeid for order in results.orders.values() for nodeid in order]
        self._observer.answer(results.records(), results.passed(), order, results.skipped_files)
