"""Fold a run's events into its results. Each `on_` method takes one kind of event."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from pytest_error_triage.model import Invocation, Kind, Record, RunIdentity, RunResults


class Beginning(NamedTuple):
    """All that another process needs in order to end a run in its place. Paths are absolute."""

    invocation: Invocation = Invocation()
    identity: RunIdentity | None = None
    #: The ref that it is compared with.
    base: str = ""
    #: Empty where there is none.
    store: str = ""
    junit: str = ""
    report: str = ""
    verbosity: int = 0
    brief: bool = False
    pid: int = 0


class Running(NamedTuple):
    """What a process is in the middle of."""

    nodeid: str
    kind: Kind
    #: "collect", "setup", "call" or "teardown"; or "wait" before a rerun, or "debugger".
    phase: str
    #: The limit in seconds, once pytest-timeout has set out to end the process.
    timed_out: float = 0.0


class Tally:
    def __init__(self) -> None:
        self.beginning = Beginning()
        self.running: Running | None = None
        #: The exit status, once the run has ended.
        self.status: int | None = None
        self.records: dict[str, Record] = {}
        #: How many tests were selected.
        self.selected = 0
        #: The changed lines, names and files that each test touched, and their baselines' ids.
        self.marks: dict[str, Sequence[Sequence[Any]]] = {}
        self.traced: Sequence[str] = ()
        #: The modules of which it imports an outdated copy.
        self.stale: tuple[str, ...] = ()
        #: What an experiment has asked its child for.
        self.details: dict[str, Any] = {}
        self._mark_sets: list[Sequence[Sequence[Any]]] = []
        self._orders: dict[str, list[str]] = defaultdict(list)
        self._outcomes: dict[str, list[str]] = defaultdict(list)
        self._seconds: dict[str, float] = defaultdict(float)
        self._passed: set[str] = set()
        self._skipped: set[str] = set()
        self._notes: list[str] = []
        self._cut_short = False

    def on_began(self, beginning: Beginning) -> None:
        self.beginning = beginning

    def on_invocation(self, invocation: Invocation) -> None:
        """The command line can be read only once the conftests have added their options."""
        self.beginning = self.beginning._replace(invocation=invocation)

    def on_stale(self, modules: Sequence[str]) -> None:
        """Which copy of the project the tests import is known only once they are collected."""
        self.stale = tuple(modules)
        if identity := self.beginning.identity:
            self.beginning = self.beginning._replace(identity=identity._replace(stale=self.stale))

    def on_verbosity(self, verbosity: int) -> None:
        """Until the conftests are loaded, pytest 8 counts each -q and -v twice."""
        self.beginning = self.beginning._replace(verbosity=verbosity)

    def on_selected(self, tests: int) -> None:
        self.selected = tests

    def on_start(self, nodeid: str, kind: Kind) -> None:
        self.running = Running(nodeid, kind, "setup" if kind == "test" else "collect")

    def on_phase(self, phase: str) -> None:
        if running := self.running:
            self.running = Running(running.nodeid, running.kind, phase)

    def on_timeout(self, seconds: float) -> None:
        if self.running:
            self.running = self.running._replace(timed_out=seconds)

    def on_idle(self) -> None:
        self.running = None

    def on_result(self, nodeid: str, outcome: str, seconds: float, worker: str) -> None:
        """`outcome` is "passed", "failed", "skipped", or "rerun" for a pass on another plugin's."""
        self.running = None
        self._orders[worker].append(nodeid)
        self._outcomes[nodeid].append("failed" if outcome == "rerun" else outcome)
        self._seconds[nodeid] += seconds
        if outcome == "skipped":
            self._skipped.add(nodeid)
        elif outcome != "failed":
            self._passed.add(nodeid)

    def on_record(self, record: Record) -> None:
        # A test can run twice, as under --dist=each. A pass never replaces a failure.
        if record.outcome != "recovered" or record.nodeid not in self.records:
            self.records[record.nodeid] = record

    def on_passed(self, names: Sequence[str]) -> None:
        """These are no tests: files that could be imported, and the run's own checks."""
        self._passed.update(names)

    def on_skipped(self, path: str) -> None:
        self._skipped.add(path)

    def on_marks(self, marks: Sequence[Sequence[Any]]) -> None:
        """Many tests touch the same changes, so each set is written once, and then numbered."""
        self._mark_sets.append(marks)

    def on_touched(self, nodeid: str, mark_set: int) -> None:
        self.marks[nodeid] = self._mark_sets[mark_set]

    def on_traced(self, baselines: Sequence[str]) -> None:
        self.traced = baselines

    def on_note(self, text: str) -> None:
        self._notes.append(text)

    def on_detail(self, name: str, value: object) -> None:
        self.details[name] = value

    def on_end(self, status: int, cut_short: bool) -> None:
        self.status, self._cut_short, self.running = status, cut_short, None

    @property
    def unrun(self) -> int:
        return max(0, self.selected - len(self._outcomes))

    def results(self) -> RunResults:
        failed = {name for name, record in self.records.items() if record.outcome != "recovered"}
        unfinished = self._cut_short or self.status is None
        return RunResults(
            identity=self.beginning.identity,
            invocation=self.beginning.invocation,
            records=list(self.records.values()),
            passed=self._passed - failed,
            skipped=self._skipped - self._passed - failed,
            orders=dict(self._orders),
            outcomes=dict(self._outcomes),
            seconds=dict(self._seconds),
            status=self.status,
            unfinished=unfinished,
            unrun=self.unrun if unfinished else 0,
            notes=list(self._notes),
            base=self.beginning.base,
        )
