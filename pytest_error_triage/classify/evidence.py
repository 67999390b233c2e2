"""What is known about one error, whether it was caught or only printed."""

from enum import IntEnum
from typing import NamedTuple

from pytest_error_triage.model import Frame


class Advice(IntEnum):
    """What a library or a server says about a retry. Of several, the highest counts."""

    #: A flag that is False, perhaps only by default.
    UNMARKED = 0
    #: It names a time to wait, or its class is named like `RetryableError`.
    WAIT = 1
    #: A flag or a label says that this error can be retried.
    RETRYABLE = 2
    #: The server says to repeat this very request.
    RETRY = 3
    NEVER = 4


class RetrySignal(NamedTuple):
    advice: Advice
    #: The signal, in words: "x-should-retry: false".
    reason: str


class Evidence(NamedTuple):
    """Plain facts. It holds no exception and no live frame."""

    #: The class name, as a report shows it.
    name: str = ""
    message: str = ""
    #: Dotted class names: an exception's class and bases, or those that a text mentions.
    types: tuple[str, ...] = ()
    #: What came with the error but is not its message, such as a response's body.
    detail: str = ""
    status: int | None = None
    #: "ECONNRESET", "insufficient_quota", or a number with its scheme: "SQLSTATE:40001".
    codes: tuple[str, ...] = ()
    subject: str = ""
    endpoint: str = ""
    #: An endpoint seen in the frames' variables, for an error that names none.
    nearby: str = ""
    retry_after: float | None = None
    signal: RetrySignal | None = None
    #: Outermost first, libraries included.
    frames: tuple[Frame, ...] = ()
    #: The error that this one wraps on purpose.
    cause: "Evidence | None" = None
    #: The error that was being handled when this one was raised.
    context: "Evidence | None" = None
    #: The errors of a group.
    members: tuple["Evidence", ...] = ()
    #: Tracebacks that the same program printed before, and went on from.
    earlier: tuple["Evidence", ...] = ()
    #: The types and codes were read from an exception, so they outrank its words.
    live: bool = False
    #: A `raise` statement made it outside any library, with no other error in hand.
    raised_by_project: bool = False

    @property
    def words(self) -> str:
        return f"{self.message}\n{self.detail}" if self.detail else self.message
