"""A failure that is kept until it is resolved."""

from typing import Literal, NamedTuple

from pytest_error_triage.model.diagnosis import Diagnosis
from pytest_error_triage.model.failures import Record
from pytest_error_triage.model.report import Escalation, Origin, Step, Suspect
from pytest_error_triage.model.runs import Invocation

Status = Literal["failed", "escalated", "retrying", "skipped", "resolved"]


class Try(NamedTuple):
    """One try at repairing a failure."""

    what: str
    result: str


class Card(NamedTuple):
    """A failure that outlives its run."""

    record: Record
    status: Status
    #: The id of the cause that it shares with other cards.
    cause: str
    command: str
    invocation: Invocation = Invocation()
    step: Step | None = None
    escalation: Escalation | None = None
    #: The run in which it last failed, which knows the order of the tests.
    run: int = 0
    first_seen: float = 0.0
    #: How many runs it has failed in.
    runs: int = 1
    #: Repairs that failed since its code or error last changed, and a digest of both then.
    tries: tuple[Try, ...] = ()
    tried_on: str = ""
    #: The tries are used up.
    struck_out: bool = False
    diagnosis: Diagnosis | None = None
    #: Those of its cause.
    suspects: tuple[Suspect, ...] = ()
    owners: tuple[str, ...] = ()
    origin: Origin | None = None
    #: What the last experiment could not try or could not show, in sentences.
    not_tried: tuple[str, ...] = ()
    #: It was not failing before its last run. None where there was no history to tell.
    new: bool | None = None
    #: For a failure from CI: the code of this checkout when it was imported.
    imported_on: str = ""
    #: A report has said that its test was deleted or skipped.
    silenced: bool = False

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def nodeid(self) -> str:
        return self.record.nodeid
