"""The recovery report, and its parts."""

from typing import Literal, NamedTuple

from pytest_error_triage.model.environments import Environments
from pytest_error_triage.model.failures import ErrorType, Record
from pytest_error_triage.model.runs import Invocation, RunIdentity

Result = Literal["success", "partial", "failed"]
Risk = Literal["low", "medium", "high"]
#: Where to look for a cause: what differs from a world in which its tests pass.
Origin = Literal["change", "base", "dependency", "environment", "flaky"]


class Step(NamedTuple):
    """One line of the fix plan."""

    text: str
    risk: Risk = "medium"
    automatic: bool = False


class Escalation(NamedTuple):
    """What a person needs in order to take a failure over."""

    category: ErrorType
    #: How many attempts or repairs failed.
    failures: int
    error: str
    #: What was tried, each with its result.
    tried: tuple[str, ...]
    probable_cause: str
    actions: tuple[str, ...]
    #: How many of the first lines of `tried` are the test's own attempts.
    attempts: int = 0
    #: The command that the last of `actions` asks for, if it asks for one.
    command: str = ""

    @property
    def remedies(self) -> tuple[str, ...]:
        """The actions that come before the command."""
        return self.actions[:-1] if self.command else self.actions


class Suspect(NamedTuple):
    """A changed line or an upgraded package that may have caused a failure."""

    kind: Literal["code", "dependency"]
    #: For code: the file, from the root, and the line as the file is now.
    path: str = ""
    line: int = 0
    #: For a dependency: its name, and its version in the baseline and now.
    name: str = ""
    was: str = ""
    now: str = ""
    #: `error-triage blame` undid it, and the tests passed.
    proven: bool = False
    #: The change's lines, each beginning with "-" or "+", bounded.
    diff: tuple[str, ...] = ()
    #: Why it is suspected: "all 82 ran it".
    reason: str = ""
    #: False where nothing in the run showed that the failing tests ran it.
    likely: bool = True
    #: It is the failing test's own expectation, new or changed.
    new_test: bool = False
    #: The id of its hunk, which stays the same when the lines move.
    change: str = ""
    #: The last line of that hunk.
    end_line: int = 0
    #: The commit that brought the line, and its author, once it is committed.
    commit: str = ""
    author: str = ""
    #: It is uncommitted, and nothing else has changed since the test passed.
    just_typed: bool = False
    #: For a proven package: the line that has to adapt, and the pin to paste.
    step: str = ""
    #: It is new code that goes with a proven change. Undoing that change takes this out of play
    #: too, so the slip may be in either.
    used_by_proof: bool = False

    @property
    def certainty(self) -> str:
        return "proven" if self.proven else "likely" if self.likely else "possibly"

    @property
    def awaits_proof(self) -> bool:
        """Tell whether `blame` could prove it. That never undoes an expectation."""
        return self.kind == "code" and not (self.proven or self.new_test)

    def __str__(self) -> str:
        if self.kind == "code":
            return f"{self.path}:{self.line}"
        return f"{self.name} {self.was or 'absent'} → {self.now or 'absent'}"


class Cause(NamedTuple):
    """One reason for failing, with every test that it took down."""

    id: str
    category: ErrorType
    #: "shop/cart.py:31", or the endpoint of a service.
    where: str
    summary: str
    records: tuple[Record, ...]
    #: A plain, quoted command that reproduces it.
    command: str
    step: Step | None = None
    escalation: Escalation | None = None
    #: "new" or "since 2026-03-01, 4 runs". Empty where there is no history.
    age: str = ""
    #: Best first, three at most.
    suspects: tuple[Suspect, ...] = ()
    #: From CODEOWNERS.
    owners: tuple[str, ...] = ()
    #: How many of its tests were not failing before. None where there is no history.
    new: int | None = None
    #: Its step and its command come from `error-triage diagnose`.
    diagnosed: bool = False
    #: None where it could not be told.
    origin: Origin | None = None
    #: What an experiment could not try or could not show, in sentences.
    not_tried: tuple[str, ...] = ()
    #: Empty where only one environment is known.
    environments: Environments = Environments()
    #: The flags of the run that its command lacks.
    left_out: tuple[str, ...] = ()
    #: What to type, in the root, for `error-triage` in the environment where it failed.
    program: str = "error-triage"


class Moves(NamedTuple):
    """What has become of the tests since their last run in the same environment, by node id."""

    fixed: tuple[str, ...] = ()
    failing: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    #: They no longer fail because they were deleted, skipped, xfailed or weakened.
    silenced: tuple[str, ...] = ()
    #: What was done to those, and to a fixed test whose expectation was changed.
    edits: tuple[str, ...] = ()


class Report(NamedTuple):
    """The recovery report, of which the terminal, JUnit, Markdown and JSON are views."""

    #: What is still failing, in the order in which it is numbered.
    causes: tuple[Cause, ...] = ()
    recovered: tuple[Record, ...] = ()
    #: How many tests ran, passing ones included.
    tests: int = 0
    #: Sentences about the run as a whole.
    notes: tuple[str, ...] = ()
    #: Failures that did not fail the run.
    quarantined: tuple[Record, ...] = ()
    run: RunIdentity | None = None
    invocation: Invocation | None = None
    #: The commit on which the new failures last passed, or the base.
    baseline: str = ""
    #: The ref that --triage-base or a pull request named.
    base: str = ""
    #: The run was cut short, so the lack of failures is no success.
    unfinished: bool = False
    #: How many tests it left unrun, of those that had been collected.
    unrun: int = 0
    #: pytest's exit status, where the run got as far as one.
    status: int = 0
    since_last: Moves = Moves()

    @property
    def records(self) -> list[Record]:
        failing = (record for cause in self.causes for record in cause.records)
        return [*failing, *self.recovered, *self.quarantined]

    @property
    def failing(self) -> int:
        return sum(len(cause.records) for cause in self.causes)

    @property
    def waited(self) -> float:
        return sum(record.waited for record in self.records)

    @property
    def result(self) -> Result:
        if not (self.causes or self.unfinished or self.status):
            return "success"
        return "partial" if self.causes and self.recovered else "failed"
