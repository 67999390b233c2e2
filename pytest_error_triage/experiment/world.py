"""Describe one run of pytest: what is asked for, what was seen, and what can run it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple, Protocol

from pytest_error_triage.experiment.supervisor import GRACE
from pytest_error_triage.fixers.candidate import Candidate
from pytest_error_triage.model import Condition, Failure, Invocation, Record
from pytest_error_triage.model.nodeids import file_of
from pytest_error_triage.system.edits import Changes
from pytest_error_triage.text.phrases import duration, one_line


class Watch(NamedTuple):
    """What a run is asked to report besides its results."""

    #: A test. `Observation.state` names what the tests before it left changed.
    state_before: str = ""
    #: Fill in `Observation.loaded`, and `Observation.ran` for the files with these base names.
    lines_in: tuple[str, ...] | None = None
    #: A failure. `Observation.repairs` has what the project's plugins propose for it.
    repairs_for: Failure | None = None
    #: Is told a few times a second how many tests have finished.
    finished: Callable[[int], object] | None = None
    #: Is given the whole lines that the tests print, masked.
    output: Callable[[str], object] | None = None


class World(NamedTuple):
    """All that decides a run. Two worlds that are compared should differ in one field."""

    root: Path
    invocation: Invocation
    #: Node ids or files, which run in this order in one process, and may be named more than once.
    #: None runs what the invocation selects. No failure stops the run.
    tests: tuple[str, ...] | None = None
    #: How the files differ from the project's. A `Lab` applies them, to a copy.
    changes: Changes = MappingProxyType({})
    #: Environment variables, which are in capitals, and values for `--triage-with`.
    conditions: tuple[Condition, ...] = ()
    repeat: int = 1
    #: The interpreter. It must have pytest and this plugin.
    python: str = sys.executable
    #: A command that a `Lab` runs in the copy before the tests.
    build: tuple[str, ...] = ()
    #: Seconds until the tests are interrupted, and from then until they are killed.
    time_limit: float | None = None
    grace: float = GRACE
    watch: Watch = Watch()
    #: Added to this process's environment.
    env: Mapping[str, str] = {}
    #: Transient failures are rerun, as in an ordinary run.
    reruns: bool = False
    collect_only: bool = False
    #: It needs a newly started interpreter, because it confirms a proof.
    fresh: bool = False

    def with_seeds(self, number: int, *, hash_seed: bool = True) -> World:
        """Replace the hash seed and the random seeds, also those that the run had pinned.

        Another hash seed takes another interpreter, so a trial that may be a fork leaves it.
        """
        options = self.invocation.options
        unpinned = tuple(option for option in options if not option.startswith(_PINNED_SEEDS))
        return self._replace(
            invocation=self.invocation._replace(options=unpinned),
            conditions=(*self.conditions, *seeds(number)[0 if hash_seed else 1 :]),
        )


_PINNED_SEEDS = ("--randomly-seed=", "--hypothesis-seed=")


def seeds(number: int) -> tuple[Condition, ...]:
    """Give the conditions that hold the hash seed, and all unseeded randomness, still."""
    return Condition("PYTHONHASHSEED", str(number)), Condition("seed", str(number))


class Observation(NamedTuple):
    """What happened in a world. Tests go by the names under which they are recorded."""

    #: "passed", "failed" or "skipped", for each test that ran and each file that was collected.
    #: A test that is absent did not run: it is gone, or its file could not be collected.
    outcomes: Mapping[str, str] = {}
    records: Mapping[str, Record] = {}
    #: The tests that ran, in order.
    order: tuple[str, ...] = ()
    #: pytest's exit status, or None if it ran out of time.
    status: int | None = None
    #: The end of what pytest printed. It is not masked.
    output: str = ""
    seconds: float = 0.0
    #: pytest got to its end and reported. If not, `why_unfinished` says why.
    complete: bool = False
    #: The outcome of each time that a test ran, which is more than once under `repeat`.
    results: Mapping[str, tuple[str, ...]] = {}
    #: The flags of the original run, or of `addopts`, that were not applied.
    left_out: tuple[str, ...] = ()
    #: Where pytest did not get to its end: the test in which it died, or was stopped.
    last_started: str = ""
    #: Under `collect_only`: the tests that would have run.
    collected: tuple[str, ...] = ()
    #: The names of what the earlier tests left changed, the likeliest first.
    state: tuple[str, ...] = ()
    #: Options that a command needs to run tests as this did: in order, once, in one process.
    overrides: tuple[str, ...] = ()
    #: The part of `seconds` that was spent in the tests and their fixtures.
    busy: float = 0.0
    #: Why pytest was never started, such as a build that failed.
    obstacle: str = ""
    #: The real paths of the files that pytest's own process imported, read or ran.
    loaded: frozenset[str] = frozenset()
    #: By test and real path, the lines that ran in the test and in the fixtures that it set up.
    ran: Mapping[str, Mapping[str, Sequence[int]]] = {}
    repairs: tuple[Candidate, ...] = ()
    #: The project's modules of which it imported an outdated, installed copy.
    stale: tuple[str, ...] = ()

    def with_outcome(self, outcome: str) -> set[str]:
        return {name for name in self.outcomes if self.outcomes[name] == outcome}

    def why_unfinished(self) -> str:
        if self.obstacle:
            return self.obstacle
        if self.status is None:
            return f"pytest was stopped after {duration(self.seconds)}"
        last_words = " ".join(self.output.strip().splitlines()[-3:])
        return f"pytest ended with status {self.status}: {one_line(last_words, 300)}"

    def why_absent(self, nodeid: str) -> str:
        """Say what kept a test from running. Empty if nothing did, and so it does not exist."""
        if not self.complete:
            return self.why_unfinished()
        for name, record in self.records.items():
            scope = name.removesuffix("conftest.py").removesuffix(".")
            if record.kind == "collection" and nodeid.startswith(scope):
                return f"{name} cannot be imported: {record.verdict.cause}"
        if self.outcomes.get(file_of(nodeid)) == "skipped":
            return "its file is skipped"
        return ""


class Executor(Protocol):
    """Runs pytest in worlds whose files are in place: it ignores `changes` and `build`."""

    def run(self, world: World) -> Observation:
        """Run a world. However this call or its process ends, all that it started ends too."""

    def close(self) -> None:
        """End whatever was kept between runs."""
