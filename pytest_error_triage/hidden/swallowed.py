"""Read errors out of log records, printed tracebacks and pytest's notes on dead threads."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from logging import ERROR, LogRecord
from types import FrameType

from pytest_error_triage.classify.live import message_of
from pytest_error_triage.classify.objects import places_of, stack_of
from pytest_error_triage.classify.source_code import source_of
from pytest_error_triage.classify.text import parse, tracebacks_in, undecorated
from pytest_error_triage.classify.unpatched import re
from pytest_error_triage.model import Frame

#: Only the end of a longer output is read.
OUTPUT_READ = 300_000
_FRAMES_PRINTED = 40
#: An error in a log line that has no traceback, as `repr` or a format prints it.
_NAMED_ERROR = r"\b([A-Z]\w+Error)(?:\(|: )"


class ErrorSource(Enum):
    """Where an error was found, in the words of the report."""

    LOG = "the log"
    THREAD = "a thread"
    TASK = "a task"
    FUTURE = "a future"
    PROCESS = "a child process"
    CALLBACK = "a callback"
    STDERR = "stderr"
    COMMAND = "the command's stderr"
    RESULT = "the command's result"
    RESPONSE = "the response"
    BLOCK = "a block that expected something else"
    SOFT_CHECK = "a soft assertion"


#: How Python announces an error that nothing caught, above its traceback.
_ANNOUNCED = {
    ErrorSource.THREAD: r"Exception in thread ",
    ErrorSource.TASK: r"(?:Task|Future) exception was never retrieved|future: <Task finished",
    ErrorSource.PROCESS: r"Process \S+:$",
    ErrorSource.CALLBACK: r"Exception (?:ignored|in callback)|handle: <",
}


@dataclass(eq=False)
class SwallowedError:
    """An error that the test did not raise: the live exception, its printed traceback, or both."""

    source: ErrorSource
    exception: BaseException | None = None
    text: str = ""
    #: The log message, or the line above the traceback.
    heading: str = ""
    #: What was printed after the traceback.
    after: str = ""
    #: It happened before the phase that failed.
    earlier: bool = False
    #: It has no traceback: a command reported it and exited, or a log line names it.
    reported: bool = False
    #: All that its command printed, where no other command wrote to the same stream.
    output: str = ""

    @cached_property
    def stack(self) -> list[FrameType]:
        """List the live frames, from the one that caught the error to the one that raised it."""
        return [] if self.exception is None else stack_of(self.exception)

    @cached_property
    def frames(self) -> tuple[Frame, ...]:
        """List the places of the traceback, outermost first, libraries included."""
        if self.exception is None:
            return parse(self.text).frames
        return tuple(places_of(self.exception.__traceback__))

    def printed(self) -> str:
        """Give the traceback as text. The `traceback` module would go through a test's mocks."""
        if self.text or self.exception is None:
            return self.text
        lines = ["Traceback (most recent call last):"]
        for path, line, function in self.frames[-_FRAMES_PRINTED:]:
            lines.append(f'  File "{path}", line {line}, in {function}')
            for source in source_of(path).splitlines()[line - 1 : line]:
                lines.append(f"    {source.decode(errors='replace').strip()}")
        lines.append(f"{type(self.exception).__name__}: {message_of(self.exception)}")
        return "\n".join(lines) + "\n"


def in_log(records: Iterable[LogRecord], *, earlier: bool = False) -> Iterator[SwallowedError]:
    """Yield the exceptions that were logged, also as a message or inside one."""
    for record in records:
        attached = record.exc_info[1] if isinstance(record.exc_info, tuple) else None
        given = record.args if isinstance(record.args, tuple) else ()
        # structlog hands over its whole event as the message.
        event = record.msg.values() if type(record.msg) is dict else ()
        raised = (each for each in (attached, record.msg, *given, *event) if was_raised(each))
        message = str(vars(record).get("message", ""))
        if (exception := next(raised, None)) is not None:
            source = _announced(message) or ErrorSource.LOG
            text = (record.exc_text or "") if attached else ""
            yield SwallowedError(source, exception, text, message, earlier=earlier)  # type: ignore[arg-type]
        elif "Traceback (most" in message:
            yield from in_text(
                message.replace("Traceback (", "\nTraceback (", 1), ErrorSource.LOG, earlier
            )
        elif record.levelno >= ERROR and (named := re.search(_NAMED_ERROR, message)):
            text = f"{named[1]}: {message[named.end() :].removesuffix(')')}"
            yield SwallowedError(ErrorSource.LOG, None, text, earlier=earlier, reported=True)


def in_text(text: str, source: ErrorSource, earlier: bool = False) -> Iterator[SwallowedError]:
    """Yield each Python traceback of an output, together with those that it is chained to."""
    if not has_traceback(text := text[-OUTPUT_READ:]):
        return
    for heading, printed, after in tracebacks_in(undecorated(text)):
        yield SwallowedError(_announced(heading) or source, None, printed, heading, after, earlier)


def uncaught(text: str, exception: BaseException | None) -> Iterator[SwallowedError]:
    """Yield the error of pytest's note on a dead thread or an unraisable error."""
    source = _announced(text) or ErrorSource.CALLBACK
    printed = [error.text for error in in_text(text, source)]
    if printed or exception is not None:
        yield SwallowedError(source, exception, "".join(printed[-1:]))


def has_traceback(text: str) -> bool:
    return '  File "' in text or '| File "' in text


def _announced(heading: str) -> ErrorSource | None:
    return next((source for source, words in _ANNOUNCED.items() if re.match(words, heading)), None)


def was_raised(value: object) -> bool:
    return issubclass(type(value), Exception) and value.__traceback__ is not None  # type: ignore[attr-defined]
