"""Suspect what an earlier attempt left behind, when a rerun fails in another way."""

from __future__ import annotations

from pytest_error_triage.model import ErrorType, Failure, Record, Step
from pytest_error_triage.text.phrases import one_line

#: No file, row or global explains these: the transient failure had only put them off.
_MISTAKES = {"NameError", "UnboundLocalError", "ImportError", "ModuleNotFoundError"}
_MISTAKES |= {"SyntaxError", "IndentationError", "TypeError", "AttributeError"}
_PHASES = ("collect", "setup", "call", "teardown")


def earlier_failure(record: Record) -> Failure | None:
    """Give the transient failure that was rerun, if the test then failed in another way."""
    first = record.attempts[0].failure
    if first is None or record.outcome == "recovered":
        return None
    transient = first.verdict.category is ErrorType.TRANSIENT
    return first if transient and record.verdict.category is not ErrorType.TRANSIENT else None


def earlier_error(record: Record) -> str:
    """Say how the first attempt failed, if the last failed in another way. Else give ""."""
    first = earlier_failure(record)
    return f"attempt 1 had failed differently: {_described(first)}" if first else ""


def leftovers_step(record: Record) -> Step | None:
    """Give the step that names both errors, where leftovers could explain the second."""
    first, last = earlier_failure(record), record.failure
    if first is None:
        return None
    if _got_further(first, last):
        guess = "Attempt 1 got past this point, so it likely left something behind"
    elif last.verdict.category is ErrorType.VALIDATION and not _is_mistake(last):
        guess = "Attempt 1 may have left something behind"
    else:
        return None
    return Step(
        f"{guess}: it failed on {_described(first)}, and the rerun on {_described(last)}."
        " Run the test from a clean state before you change the code"
    )


def _is_mistake(failure: Failure) -> bool:
    return failure.verdict.error_type.rpartition(".")[2] in _MISTAKES


def _got_further(first: Failure, last: Failure) -> bool:
    """Tell whether `first` happened after the place of `last`, in a function that both ran."""
    if first.phase != last.phase:
        return _PHASES.index(first.phase) > _PHASES.index(last.phase)
    for one, other in zip(first.frames, last.frames, strict=False):
        if one != other:
            same_function = (one.path, one.function) == (other.path, other.function)
            return same_function and one.line > other.line
    return False


def _described(failure: Failure) -> str:
    cause = f'"{one_line(failure.verdict.cause, 70)}"'
    return f"{cause} at {failure.where}" if failure.where else cause
