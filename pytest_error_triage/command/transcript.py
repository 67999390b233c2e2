"""The end of what a command printed, in bounded memory, and the failures that it shows."""

from __future__ import annotations

import re
import time
from pathlib import Path

from pytest_error_triage.classify import Classifier
from pytest_error_triage.classify.output import reported_bug
from pytest_error_triage.classify.rulebook import UNRECOGNISED
from pytest_error_triage.model import ErrorType, Failure

STDOUT, STDERR = 1, 2
#: How much of each stream's end is kept.
KEPT_BYTES = 256 * 1024
#: Two pipes do not show which of two writes came first, unless they are this far apart.
_APART_SECONDS = 0.05
_OVERLAP = 1024
_STATES_AN_ERROR = r"(?im)^\W{0,8}(?:[\w.]{0,80}(?:error|exception)|fatal|panic|fail)"
_WARNS = r"(?i)warn|deprecat|notice"


class _Stream:
    def __init__(self) -> None:
        self.end = bytearray()
        self.last_write = 0.0
        #: The first failed assertion or compile error in what was dropped.
        self.bug = ""

    def add(self, chunk: bytes) -> None:
        self.last_write = time.monotonic()
        self.end += chunk
        if (excess := len(self.end) - KEPT_BYTES) > KEPT_BYTES:
            if not self.bug and (found := reported_bug(_text(self.end[: excess + _OVERLAP]))):
                self.bug = found[1][: 4 * _OVERLAP] + "\n\n"
            del self.end[:excess]

    def text(self) -> str:
        return self.bug + _text(self.end)


class Transcript:
    def __init__(self) -> None:
        self._streams = {STDOUT: _Stream(), STDERR: _Stream()}

    def add(self, stream: int, chunk: bytes) -> None:
        self._streams[stream].add(chunk)

    def failures(self, classifier: Classifier, root: Path) -> tuple[Failure, ...]:
        """Judge by the final error, in whichever stream it is. Empty if nothing was printed."""
        out, err = self._streams[STDOUT].text().rstrip(), self._streams[STDERR].text().rstrip()

        def judged(*texts: str) -> tuple[Failure, ...]:
            return classifier.output_failures("\n".join(filter(None, texts)), root=root)

        if not (out and err):
            return judged(out, err) if out or err else ()
        lag = self._streams[STDOUT].last_write - self._streams[STDERR].last_write
        if abs(lag) > _APART_SECONDS:
            return judged(err, out) if lag > 0 else judged(out, err)
        usual, other = judged(out, err), judged(err, out)
        if _transient(usual):
            # If standard output may have ended on a lasting error, a rerun could hide it.
            return other if _states_an_error(other) and not _transient(other) else usual
        if usual[0].verdict.rule == UNRECOGNISED.id and not _states_an_error(usual):
            # Standard error said nothing known. Only a mere warning may be overruled by a rerun.
            harmless = not _transient(other) or re.search(_WARNS, usual[0].text)
            return other if harmless and other[0].verdict.rule != UNRECOGNISED.id else usual
        return usual


def _text(data: bytearray) -> str:
    return data.decode("utf-8", "replace")


def _transient(failures: tuple[Failure, ...]) -> bool:
    return all(failure.verdict.category is ErrorType.TRANSIENT for failure in failures)


def _states_an_error(failures: tuple[Failure, ...]) -> bool:
    verdict = failures[0].verdict
    is_bug = verdict.category is ErrorType.VALIDATION and verdict.rule != UNRECOGNISED.id
    return is_bug or bool(re.search(_STATES_AN_ERROR, failures[0].text))
