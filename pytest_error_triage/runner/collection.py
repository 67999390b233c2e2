"""Failures before any test runs: a file that cannot be imported, or a bad marker."""

from __future__ import annotations

from collections.abc import Generator

import pytest

from pytest_error_triage.runner.run import Run

#: The attribute of a report on which a worker tells the controller of a usage error.
MISTAKE = "error_triage_mistake"


class Collection:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._busy = False
        #: The node ids of the collectors that worked.
        self.collected: set[str] = set()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if report.failed and not self._busy:
            self._busy = True
            try:
                with self._run.faults.guard("collecting again"):
                    with self._run.unpatched():
                        from pytest_error_triage.runner.imports import collect_again

                    report = collect_again(self._run, collector, report)
            finally:
                self._busy = False
        if report.passed:
            self.collected.add(collector.nodeid or ".")
        return report

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        if not (marked := _marked(items)):
            return
        with self._run.unpatched():
            from pytest_error_triage.runner.marker import first_mistake

        mistake = first_mistake(marked)
        if mistake and not hasattr(config, "workerinput"):
            raise pytest.UsageError(mistake)
        if mistake:
            # A worker that raised would look to xdist like one that crashed.
            report = pytest.CollectReport("", "failed", mistake, [], **{MISTAKE: mistake})  # type: ignore[arg-type]
            config.hook.pytest_collectreport(report=report)
            items.clear()


def _marked(items: list[pytest.Item]) -> list[pytest.Item]:
    """The tests with a triage marker. Most have no marker at all, and share their parent."""
    # By identity, because a node's hash is slow.
    parents = {id(item.parent): item.parent for item in items}
    marked = {key for key, node in parents.items() if node and node.get_closest_marker("triage")}
    return [
        item
        for item in items
        if id(item.parent) in marked or (item.own_markers and item.get_closest_marker("triage"))
    ]
