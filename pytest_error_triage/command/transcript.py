"""What a command printed on its two streams, and the failures that it shows."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pytest_error_triage.classify import Classifier, meanings
from pytest_error_triage.classify.output import lines_around
from pytest_error_triage.classify.places import Locate, as_printed
from pytest_error_triage.classify.rulebook import UNRECOGNISED
from pytest_error_triage.classify.text import undecorated
from pytest_error_triage.command.long_output import LongOutput
from pytest_error_triage.command.pytest_output import PytestOutput
from pytest_error_triage.model import ErrorType, Failure, Verdict

STDOUT, STDERR = 1, 2
#: Two pipes do not show which of two writes came first, unless they are this far apart.
_APART_SECONDS = 0.05
_STATES_AN_ERROR = r"(?im)^\W{0,8}(?:[\w.]{0,80}(?:error|exception)|fatal|panic|fail)"
_WARNS = r"(?i)warn|deprecat|notice"
#: More than a report shows.
_MOST_EXCERPTS = 10
_UNREAD = Failure(
    "call",
    Verdict(
        UNRECOGNISED.category,
        UNRECOGNISED.id,
        evidence="unread error lines",
        cause="the output has too many error lines to read",
        next_step="Search the output for a bug. One may be among them, so it was not rerun.",
    ),
)


class Transcript:
    def __init__(self) -> None:
        self._streams = {STDOUT: LongOutput(), STDERR: LongOutput()}
        self._last_write = {STDOUT: 0.0, STDERR: 0.0}

    def add(self, stream: int, chunk: bytes) -> None:
        self._last_write[stream] = time.monotonic()
        self._streams[stream].add(chunk)

    def failures(
        self,
        classifier: Classifier,
        root: Path,
        locate: Locate = as_printed,
        argv: Sequence[str] = (),
    ) -> tuple[Failure, ...]:
        """Classify the errors of both streams. Return none if nothing was printed."""
        streams = self._streams.values()
        text = "\n".join(filter(None, self._in_order(classifier, root)))
        earlier = "".join(stream.earlier for stream in streams)
        if not (text or earlier):
            return ()
        found = classifier.output_failures(text, root=root, earlier=earlier, locate=locate)
        out, err = (undecorated(stream.end) for stream in streams)
        pytest_output = PytestOutput(out, err, argv)
        ending = pytest_output.ending(partial(classifier.failure, root=root, locate=locate))
        if ending:
            found = (*found, ending) if pytest_output.lists_failures else (ending,)
        if _transient(found) and any(stream.has_unread_errors for stream in streams):
            found += (_UNREAD,)
        shown = [
            failure._replace(excerpt=lines_around(failure.text, earlier + text))
            for failure in found[:_MOST_EXCERPTS]
        ]
        return (*shown, *found[_MOST_EXCERPTS:])

    def _in_order(self, classifier: Classifier, root: Path) -> tuple[str, str]:
        """Return the ends of the two streams, the one that holds the final error last."""
        out, err = self._streams[STDOUT].end, self._streams[STDERR].end
        lag = self._last_write[STDOUT] - self._last_write[STDERR]
        if not (out and err) or abs(lag) > _APART_SECONDS:
            return (err, out) if lag > 0 else (out, err)
        usual = classifier.output_failures(f"{out}\n{err}", root=root, ranked=False)
        other = classifier.output_failures(f"{err}\n{out}", root=root, ranked=False)
        return (err, out) if _ends_on_stdout(usual, other) else (out, err)


def _ends_on_stdout(err_last: tuple[Failure, ...], out_last: tuple[Failure, ...]) -> bool:
    """Choose between the failures that the two orders of the streams give."""
    if _transient(err_last):
        # If standard output may have ended on a lasting error, a rerun could hide it.
        return _states_an_error(out_last) and not _transient(out_last)
    if not meanings.is_unrecognised(err_last[0].verdict) or _states_an_error(err_last):
        return False
    # Standard error said nothing known. Only a mere warning may be overruled by a rerun.
    harmless = not _transient(out_last) or re.search(_WARNS, err_last[0].text)
    return bool(harmless) and not meanings.is_unrecognised(out_last[0].verdict)


def _transient(failures: tuple[Failure, ...]) -> bool:
    return all(failure.verdict.category is ErrorType.TRANSIENT for failure in failures)


def _states_an_error(failures: tuple[Failure, ...]) -> bool:
    verdict = failures[0].verdict
    is_bug = verdict.category is ErrorType.VALIDATION and not meanings.is_unrecognised(verdict)
    return is_bug or bool(re.search(_STATES_AN_ERROR, failures[0].text))
