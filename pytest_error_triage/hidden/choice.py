"""Classify the swallowed errors of one failure, and choose its cause among them."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.classify import Classifier, meanings
from pytest_error_triage.hidden.swallowed import ErrorSource, SwallowedError
from pytest_error_triage.hidden.ties import Tie
from pytest_error_triage.model import Attempt, ErrorType, Failure, HiddenError
from pytest_error_triage.text.clipping import clipped_line

_MOST_SHOWN = 3


class Explanation(NamedTuple):
    failure: Failure
    #: The swallowed exception on which the verdict now is, if it is alive.
    exception: BaseException | None = None
    #: The failure is a timeout, and the attempt also met a bug, which may be why.
    bug_beside: bool = False


class CauseChooser:
    """Serves one failure, and classifies each of its errors once."""

    def __init__(self, classifier: Classifier, root: Path, phase: str, path: str) -> None:
        self._classifier, self._root, self._phase, self._path = classifier, root, phase, path
        self._known: dict[SwallowedError, Failure] = {}

    def of(self, error: SwallowedError) -> Failure:
        if error not in self._known:
            evidence = error.text if error.exception is None else error.exception
            if error.source is ErrorSource.COMMAND:
                found = self._classifier.output_failures(error.text, root=self._root)
                failure = Attempt(found).failure or found[0]
                if error.output and failure.verdict.category is ErrorType.TRANSIENT:
                    # A bug may have come first, as in a thread that the command then waited for.
                    found = self._classifier.output_failures(
                        error.output, root=self._root, ranked=False
                    )
                    failure = Attempt(found).failure or failure
            else:
                failure = self._classifier.failure(evidence, root=self._root, path=self._path)
            self._known[error] = failure._replace(phase=self._phase)
        return self._known[error]

    def is_lasting(self, error: SwallowedError) -> bool:
        return self.of(error).verdict.category is not ErrorType.TRANSIENT

    def is_bug(self, error: SwallowedError) -> bool:
        is_mistake = self.of(error).verdict.category is ErrorType.VALIDATION
        return is_mistake and self._says_something(error)

    def without_copies(self, errors: list[SwallowedError], raised: Failure) -> list[SwallowedError]:
        """Drop the printed forms of errors that are at hand as exceptions."""
        live = {_identity(self.of(error)) for error in errors if error.exception is not None}
        live.add(_identity(raised))
        return [e for e in errors if e.exception is not None or _identity(self.of(e)) not in live]

    def choose(self, tied: list[Tie], *, may_rerun: bool) -> Tie | None:
        """Choose the cause. An error that a rerun would not cure beats any transient one."""
        tied = [tie for tie in tied if self._says_something(tie.error)]
        lasting = (tie for tie in tied if self.is_lasting(tie.error))
        firm = (tie for tie in tied if tie.firm and may_rerun)
        return next(lasting, None) or next(firm, None)

    def with_cause(
        self, failure: Failure, tie: Tie | None, errors: Iterable[SwallowedError]
    ) -> Explanation:
        exception = None
        if tie and not _is_printed_mock(tie.error, self.of(tie.error)):
            cause, source, exception = self.of(tie.error), tie.error.source, tie.error.exception
            failure = cause._replace(
                frames=cause.frames or failure.frames,
                text=f"{failure.text}\n\nFound in {source.value}:\n{tie.error.printed()}".strip(),
                found_in=source.value,
                symptom=failure.verdict.cause,
            )
        others = {_identity(self.of(error)): error for error in errors}
        others.pop(_identity(self.of(tie.error) if tie and failure.found_in else failure), None)
        shown = sorted(others.values(), key=self.is_lasting, reverse=True)[:_MOST_SHOWN]
        return Explanation(failure._replace(hidden=tuple(map(self._shown, shown))), exception)

    def _says_something(self, error: SwallowedError) -> bool:
        """Tell whether an error is more use than the symptom: stray output is not."""
        failure = self.of(error)
        return bool(error.frames) or not meanings.says_nothing(failure.verdict)

    def _shown(self, error: SwallowedError) -> HiddenError:
        failure = self.of(error)
        return HiddenError(
            error.source.value, clipped_line(failure.verdict.error, 200), failure.where
        )


def _identity(failure: Failure) -> tuple[object, ...]:
    return failure.verdict.error_type, failure.verdict.category, failure.where


def _is_printed_mock(error: SwallowedError, failure: Failure) -> bool:
    """Tell whether a mock made up a transient error, of which there is only the text."""
    printed = error.exception is None and failure.verdict.category is ErrorType.TRANSIENT
    return printed and any(frame.path.endswith("mock.py") for frame in error.frames[-1:])
