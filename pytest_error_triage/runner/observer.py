"""The child's side of `child.observe`: run what was asked for, and write down what happened."""

from __future__ import annotations

import json
from collections.abc import Generator
from pathlib import Path

import pytest

from pytest_error_triage.model import Record
from pytest_error_triage.model.codec import encode
from pytest_error_triage.runner import other_rerunners
from pytest_error_triage.runner.results import ResultsPlugin

#: Options from `addopts` that would stop the run early, choose its tests or write files.
_OVERRIDES = {
    "maxfail": 0,
    "continue_on_collection_errors": True,
    "xmlpath": None,
    "htmlpath": None,
    "cov_fail_under": 0,
    **dict.fromkeys(("lf", "failedfirst", "newfirst", "usepdb", "trace"), False),
    **dict.fromkeys(("stepwise", "stepwise_skip", "stepwise_reset"), False),
    **dict.fromkeys(other_rerunners.OPTIONS, 0),
}
_EXACTLY = {"numprocesses": 0, "keyword": "", "deselect": None}


class Observer:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        request = json.loads((folder / "request.json").read_text(encoding="utf-8"))
        self._tests: list[str] | None = request["tests"]
        self.reruns: bool = request["reruns"]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        for name, value in (_OVERRIDES | (_EXACTLY if self._tests else {})).items():
            if hasattr(config.option, name):
                setattr(config.option, name, value)
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, items: list[pytest.Item]
    ) -> Generator[None, object, object]:
        result = yield
        if self._tests is not None:
            # A name stands for one test, or for all the tests of a file, class or folder.
            named: dict[str, list[pytest.Item]] = {name: [] for name in self._tests}
            for item in items:
                names = (node.nodeid or "." for node in reversed(item.listchain()))
                if name := next((name for name in names if name in named), None):
                    named[name].append(item)
            items[:] = [item for found in named.values() for item in found]
        return result

    def answer(
        self, records: list[Record], passed: set[str], order: list[str], skipped: list[str]
    ) -> None:
        outcomes = dict.fromkeys(order + skipped, "skipped") | dict.fromkeys(passed, "passed")
        outcomes |= {r.nodeid: "failed" for r in records if r.outcome != "recovered"}
        answer = {"outcomes": outcomes, "records": encode(tuple(records)), "order": order}
        (self.folder / "answer.json").write_text(json.dumps(answer), encoding="utf-8")


class Answer:
    """The hooks that report to the parent, in the process that gathers the results."""

    def __init__(self, observer: Observer, results: ResultsPlugin) -> None:
        self._observer = observer
        self._results = results
        # Opened now, because a test may replace the file system.
        self._progress = (observer.folder / "progress").open("ab", buffering=0)

    def pytest_runtest_logfinish(self) -> None:
        self._progress.write(b".")

    def pytest_sessionfinish(self) -> None:
        self._progress.close()
        results = self._results
        order = [nodeid for order in results.orders.values() for nodeid in order]
        self._observer.answer(results.records(), results.passed(), order, results.skipped_files)
