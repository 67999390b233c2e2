"""The frozen values that flow from a failure to its report.

They are public, and stored: a field keeps its name and place, and a new one goes last, with a
default. They are named tuples because a frozen dataclass costs several times as much to define
and to make. Postponed annotations would double the cost of defining them.
"""

from pytest_error_triage.model.cards import Card, Status, Try
from pytest_error_triage.model.diagnosis import Diagnosis
from pytest_error_triage.model.failures import (
    Action,
    Attempt,
    ErrorType,
    Failure,
    Frame,
    HiddenError,
    Kind,
    Outcome,
    Quarantine,
    Record,
    Rule,
    Stop,
    Verdict,
)
from pytest_error_triage.model.nodeids import card_id, digest
from pytest_error_triage.model.report import (
    Cause,
    Escalation,
    Origin,
    Report,
    Result,
    Risk,
    Step,
    Suspect,
)
from pytest_error_triage.model.results import RunResults
from pytest_error_triage.model.runs import (
    Condition,
    EditedFile,
    History,
    Invocation,
    Package,
    RunIdentity,
    StaleBuild,
)

__all__ = [
    "Action",
    "Attempt",
    "Card",
    "Cause",
    "Condition",
    "Diagnosis",
    "EditedFile",
    "ErrorType",
    "Escalation",
    "Failure",
    "Frame",
    "HiddenError",
    "History",
    "Invocation",
    "Kind",
    "Origin",
    "Outcome",
    "Package",
    "Quarantine",
    "Record",
    "Report",
    "Result",
    "Risk",
    "Rule",
    "RunIdentity",
    "RunResults",
    "StaleBuild",
    "Status",
    "Step",
    "Stop",
    "Suspect",
    "Try",
    "Verdict",
    "card_id",
    "digest",
]
