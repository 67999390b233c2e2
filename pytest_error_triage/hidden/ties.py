"""Decide which swallowed errors can account for what a test saw, and how surely."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytest_error_triage.classify import meanings
from pytest_error_triage.classify.frames import is_library
from pytest_error_triage.classify.masked_errors import chain
from pytest_error_triage.classify.objects import attributes, entries_of
from pytest_error_triage.classify.unpatched import sys
from pytest_error_triage.hidden import swallowed
from pytest_error_triage.hidden.commands import ended_a_process, errors_of_commands
from pytest_error_triage.hidden.objects import reachable
from pytest_error_triage.hidden.responses import FailedResponse, ended_a_request
from pytest_error_triage.hidden.swallowed import ErrorSource, SwallowedError
from pytest_error_triage.hidden.symptom import Symptom
from pytest_error_triage.model import ErrorType

#: An error from these has ended the work that was running beside the test.
_BACKGROUND = (ErrorSource.THREAD, ErrorSource.TASK, ErrorSource.FUTURE, ErrorSource.PROCESS)
_ESCALATED = ("PytestUnhandledThreadExceptionWarning", "PytestUnraisableExceptionWarning")


class Tie(NamedTuple):
    """A swallowed error that can account for a failure."""

    error: SwallowedError
    #: The evidence is good enough for a rerun, should the error be transient.
    firm: bool


def carried_errors(error: BaseException) -> list[SwallowedError]:
    """List the errors for which pytest raised this one: a dead thread's, or a block's."""
    warnings = getattr(error, "exceptions", ()) if "Group" in type(error).__name__ else [error]
    if warnings and all(type(warning).__name__ in _ESCALATED for warning in warnings):
        carried = [list(swallowed.uncaught(str(each), each.__cause__)) for each in warnings]
        return [each[0] for each in carried] if all(carried) else []
    if type(error).__name__ == "Failed" and str(error).startswith("DID NOT WARN"):
        cut_short = error.__context__
        top = cut_short.__traceback__ if cut_short is not None else None
        # Its traceback ends at the `with`, unless the block stands in a handler of it.
        if top and top.tb_lineno >= _line_in(error, top.tb_frame):
            return [SwallowedError(ErrorSource.BLOCK, cut_short)]
    return []


def ties(symptom: Symptom, errors: Sequence[SwallowedError], stderr: str) -> Iterator[Tie]:
    """Yield the errors that can account for the symptom, the likeliest first."""
    for error, had_to_succeed in errors_of_commands(symptom, stderr):
        yield Tie(error, had_to_succeed)
    if not errors and not any(attributes(value).get("exc_info") for value in symptom.locals):
        return
    if response := FailedResponse.of(symptom):
        if own := response.own_error():
            logged = (error for error in errors if error.exception is own.exception)
            yield Tie(next(logged, own), True)
            return
        for error in response.errors_of_request(errors):
            yield Tie(error, response.is_from(error))
    transient = symptom.failure.verdict.category is ErrorType.TRANSIENT
    for error in errors:
        if symptom.waited and _is_shared(symptom, error):
            yield Tie(error, error.source in _BACKGROUND)
        elif _left_unanswered(symptom, error):
            yield Tie(error, transient)  # a transient symptom is rerun in any case
        elif error.source is not ErrorSource.LOG and _left_undone(symptom, error):
            yield Tie(error, False)


def _left_unanswered(symptom: Symptom, error: SwallowedError) -> bool:
    """Tell whether the test waited for, or connected to, something that the error has ended."""
    if not (symptom.waited or symptom.refused or symptom.disconnected):
        return False
    if error.source in _BACKGROUND or ended_a_process(error):
        return True
    return not (symptom.refused or error.earlier) and ended_a_request(error)


def _left_undone(symptom: Symptom, error: SwallowedError) -> bool:
    """Tell whether an assertion is about an object on which the error cut some work short."""
    if not meanings.is_assertion(symptom.failure.verdict) or error.earlier:
        return False
    if error.source is ErrorSource.PROCESS:
        return "exitcode" in symptom.statement.names
    if error.stack:
        return _is_shared(symptom, error)
    # A text has no objects, but it names the file and the method.
    cut_short = error.frames[1:] if error.source is ErrorSource.STDERR else error.frames
    own = [frame for frame in cut_short if not is_library(frame.path)]
    return not ended_a_request(error) and any(
        frame.function in vars(kind)
        and getattr(sys.modules.get(kind.__module__), "__file__", None) == frame.path
        for value in symptom.looks_at
        for kind in type(value).__mro__
        for frame in own
    )


def _is_shared(symptom: Symptom, error: SwallowedError) -> bool:
    """Tell whether the code that raised had in hand an object of the failing statement."""
    links = (SwallowedError(error.source, link) for link in chain(error.exception))
    frames = [frame for link in links for frame in link.stack if frame not in symptom.stack]
    held: list[object] = []
    for frame in frames:
        if not is_library(frame.f_code.co_filename):
            held += frame.f_locals.values()
            held += (frame.f_globals.get(name) for name in frame.f_code.co_names)
    wanted = set(map(id, symptom.looks_at))
    return any(id(value) in wanted for value in reachable(held, 1))


def _line_in(error: BaseException, frame: object) -> float:
    entries = entries_of(error.__traceback__)
    return next((entry.tb_lineno for entry in entries if entry.tb_frame is frame), float("inf"))
