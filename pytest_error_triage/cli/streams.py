"""Let a command finish, and give its true status, when its output cannot be written."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

from pytest_error_triage.text.phrases import plain


class _ForgivingFile(io.FileIO):
    """Drops what a closed pipe or a full disk will not take."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            pass  # the reader, such as `head`, has seen enough
        except OSError as error:
            self.error = error
        return len(data)


@contextmanager
def forgiving_streams() -> Iterator[Callable[[], OSError | None]]:
    """Keep writes to standard output and standard error from raising.

    Give a function that returns the error, if output that somebody wanted has been lost.
    """
    with ExitStack() as stack:
        out = _forgiving(sys.stdout, sys.__stdout__, stack)
        stack.enter_context(redirect_stdout(out))
        stack.enter_context(redirect_stderr(_forgiving(sys.stderr, sys.__stderr__, stack)))

        def lost_output() -> OSError | None:
            out.flush()
            file = getattr(getattr(out, "buffer", None), "raw", None)
            return file.error if isinstance(file, _ForgivingFile) else None

        yield lost_output


def _forgiving(stream: TextIO | None, original: TextIO | None, stack: ExitStack) -> TextIO:
    if stream is None:  # it was closed from the start
        return stack.enter_context(open(os.devnull, "w", errors="ignore"))  # noqa: PTH123
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    stream.reconfigure(errors="backslashreplace")
    if stream is not original or stream.isatty():
        return stream
    file = io.BufferedWriter(_ForgivingFile(stream.fileno(), "w", closefd=False))
    by_line = bool(stream.line_buffering or stream.write_through)
    wrapper = io.TextIOWrapper(file, stream.encoding, stream.errors, line_buffering=by_line)
    return stack.enter_context(wrapper)


def warn(message: str) -> None:
    with suppress(OSError):  # the terminal has gone
        print(f"error-triage: {plain(message)}", file=sys.stderr, flush=True)
