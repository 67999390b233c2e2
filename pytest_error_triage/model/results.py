"""The results of one run, whether they come from its journal or from a JUnit file."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from pytest_error_triage.model.failures import Record
from pytest_error_triage.model.report import Cause, Moves, Suspect
from pytest_error_triage.model.runs import Invocation, RunIdentity


class SavedPlan(NamedTuple):
    """A cause as a shard planned it, beside the source and the history."""

    #: Without its records.
    cause: Cause
    #: How many it had.
    tests: int


class RunResults(NamedTuple):
    identity: RunIdentity | None = None
    invocation: Invocation = Invocation()
    #: One for each test or file that failed at least once, and for each failure of the whole run.
    records: Sequence[Record] = ()
    #: The tests that passed, the files that could be imported, and the run's own checks that held.
    passed: Collection[str] = frozenset()
    skipped: Collection[str] = frozenset()
    #: The node ids that each worker ran, in order. Without xdist, the one worker is "".
    orders: Mapping[str, Sequence[str]] = {}
    #: "passed", "failed" or "skipped", for each time that a test ran.
    outcomes: Mapping[str, Sequence[str]] = {}
    #: The seconds that each test took, with its fixtures.
    seconds: Mapping[str, float] = {}
    #: pytest's exit status. None if the process died.
    status: int | None = 0
    #: It was cut short, and `unrun` tests never began, as far as they had been collected.
    unfinished: bool = False
    unrun: int = 0
    #: Sentences about the run as a whole.
    notes: Sequence[str] = ()
    #: The ref that it was compared with, and the commit on which its new failures last passed.
    base: str = ""
    baseline: str = ""
    #: By node id. None where none were looked for, so that a card keeps its own.
    suspects: Mapping[str, Sequence[Suspect]] | None = None
    #: The uncommitted files that a later run may be compared with, by digest.
    contents: Mapping[str, bytes] = {}
    plans: Sequence[SavedPlan] = ()
    moves: Moves = Moves()
    #: It was read from a JUnit file, and may be of another machine.
    from_file: bool = False

    @property
    def ran(self) -> set[str]:
        return {nodeid for order in self.orders.values() for nodeid in order}
