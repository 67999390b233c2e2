"""Trace "the connection is closed" to the outage that closed this very connection.

Tests often share one connection, as those of a Django TestCase do. After a restart of the
database each of them fails at another line, with an error that says nothing of the restart.
"""

from __future__ import annotations

from collections import deque
from contextlib import suppress

from pytest_error_triage.classify import meanings
from pytest_error_triage.classify.frames import is_library
from pytest_error_triage.classify.masked_errors import chain
from pytest_error_triage.classify.objects import stack_of
from pytest_error_triage.classify.unpatched import re, weakref
from pytest_error_triage.hidden.objects import reachable
from pytest_error_triage.model import ErrorType, Failure, Frame

_DEAD = re.compile(
    r"(?i)(?:connection|cursor) (?:is|already|was) (?:closed|lost)|server has gone away"
    r"|until invalid transaction is rolled back"
)
#: SQLAlchemy says this after any failed flush, and quotes the error, which may be a bug.
_NOT_ROLLED_BACK = "rolled back due to a previous exception"
_CONNECTION = re.compile(r"(?i)\w*connection|(?:async)?session")
_NEXT_STEP = (
    "Run these tests again: they share a connection that was lost in an outage and never "
    "reopened. To survive one, give each test a connection of its own."
)


class LostConnections:
    def __init__(self) -> None:
        self._lost: deque[tuple[weakref.ref[object], Failure]] = deque(maxlen=20)

    def traced(self, failure: Failure, error: BaseException, test_file: str) -> Failure:
        """Give the failure with the outage as its cause, if it only met what an outage left."""
        verdict = failure.verdict
        transient = verdict.category is ErrorType.TRANSIENT
        stuck = transient and _NOT_ROLLED_BACK in verdict.message
        if self._lost and (stuck or _DEAD.search(verdict.message)):
            in_use = _connections(error)
            for connection, outage in self._lost:
                if any(connection() is each for each in in_use):
                    return failure._replace(
                        verdict=outage.verdict._replace(next_step=_NEXT_STEP),
                        frames=outage.frames,
                        found_in="an earlier failure on the same connection",
                        symptom=failure.symptom or verdict.cause,
                    )
        # A socket's own errors leave no connection of a database driver behind.
        by_driver = not isinstance(error, OSError)
        if by_driver and transient and meanings.is_outage(verdict):
            # All the tests that it takes down need the same place, to be one cause.
            outage = failure._replace(text="", frames=failure.frames or (Frame(test_file, 0),))
            for each in _connections(error):
                with suppress(TypeError):
                    self._lost.append((weakref.ref(each), outage))
        return failure


def _connections(error: BaseException) -> list[object]:
    """List the connections and sessions that libraries were using when they raised."""
    frames = (frame for link in chain(error) for frame in stack_of(link))
    owners = [f.f_locals.get("self") for f in frames if is_library(f.f_code.co_filename)]
    found = reachable(reversed(owners), 1)
    named = (each for each in found if _CONNECTION.fullmatch(type(each).__name__))
    return [each for each in named if not type(each).__module__.startswith("_pytest")]
