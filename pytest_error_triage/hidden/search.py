"""Gather the swallowed errors of a failing attempt, and make the one that explains it the cause."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.classify import Classifier
from pytest_error_triage.classify.evidence import clipped_line
from pytest_error_triage.classify.masked_errors import chain
from pytest_error_triage.hidden import objects, soft_checks, swallowed
from pytest_error_triage.hidden.responses import FailedResponse
from pytest_error_triage.hidden.swallowed import Source, SwallowedError
from pytest_error_triage.hidden.symptom import Symptom
from pytest_error_triage.hidden.ties import Tie, carried_errors, ended_a_process, ties
from pytest_error_triage.model import Attempt, ErrorType, Failure, HiddenError

_MOST_READ = 50
_MOST_SHOWN = 3
#: A failure by these rules is the test's own mistake, whatever else went wrong.
_OWN_MISTAKES = ("name-undefined", "syntax-error", "module-missing", "import-error")


class Captured(NamedTuple):
    """What the test runner holds of a failing attempt."""

    #: The test's file, for the user's rules.
    path: str
    errors: Sequence[SwallowedError]
    #: What was written to stderr in the phase that failed.
    stderr: str
    fixtures: Mapping[str, object]


class Explanation(NamedTuple):
    failure: Failure
    #: The swallowed exception on which the verdict now is, if it is alive.
    exception: BaseException | None = None


class HiddenErrorSearch:
    """Serves a whole run, because a server that has crashed fails the tests that follow too."""

    def __init__(self, classifier: Classifier, root: Path, user_rules: Collection[str]) -> None:
        self._classifier = classifier
        self._root = root
        self._user_rules = user_rules
        #: The last crash on stderr, by the name of a wider fixture or by an endpoint.
        self._crashes: dict[str, SwallowedError] = {}
        #: asyncio logs these errors whenever their tasks are collected, maybe in a later test.
        self._seen_tasks: deque[str] = deque(maxlen=200)

    def note_setup(self, stderr: str, wider_fixtures: Iterable[str]) -> None:
        """Remember a program that crashed while fixtures were set up which later tests share."""
        crashes = list(filter(ended_a_process, swallowed.in_text(stderr, Source.STDERR, True)))
        if crashes:
            self._crashes.update(dict.fromkeys(wider_fixtures, crashes[-1]))

    def expects_error(self, failure: Failure, error: BaseException) -> bool:
        """Tell whether a server of the test's own has answered 5xx, and may yet print why."""
        symptom = Symptom(failure, error, self._root, {})
        return symptom.is_local and (symptom.disconnected or bool(FailedResponse.of(symptom)))

    def explain(self, failure: Failure, error: BaseException, captured: Captured) -> Explanation:
        """Give the failure with its real cause, and with the other errors that were swallowed."""
        verdicts = _Verdicts(self._classifier, self._root, failure.phase, captured.path)
        if failure.verdict.rule in self._user_rules:
            return Explanation(failure)
        checks = soft_checks.failed_checks(error)
        if parts := checks or carried_errors(error):
            # Each of these has failed the test, so a rerun needs all of them to be transient.
            cause = next((part for part in parts if verdicts.is_lasting(part)), parts[0])
            if not (checks and verdicts.of(cause).verdict.rule == "assertion"):
                return verdicts.with_cause(failure, Tie(cause, True), parts)
            failure = verdicts.of(cause)._replace(text=failure.text)
            parts.remove(cause)
        symptom = Symptom(failure, error, self._root, captured.fixtures)
        errors = self._gather(symptom, captured)
        complete = len(errors) <= _MOST_READ and len(captured.stderr) <= swallowed.OUTPUT_READ
        errors = verdicts.without_copies(errors[-_MOST_READ:], failure)
        tied = (
            [] if failure.verdict.rule in _OWN_MISTAKES else ties(symptom, errors, captured.stderr)
        )
        # A hang keeps its single rerun, and a library's word against a retry stands.
        settled = failure.hung or failure.verdict.category is ErrorType.PERMANENT
        tie = verdicts.choose(list(tied), may_rerun=complete and not checks and not settled)
        if tie and (endpoint := failure.verdict.endpoint) and ended_a_process(tie.error):
            self._crashes[endpoint] = tie.error
        return verdicts.with_cause(failure, tie, [*parts, *errors])

    def _gather(self, symptom: Symptom, captured: Captured) -> list[SwallowedError]:
        errors = [error for error in captured.errors if not self._is_from_earlier_test(error)]
        if symptom.timed_out or symptom.refused or symptom.disconnected:
            held = objects.reachable([*symptom.locals, *captured.fixtures.values()], 3)
        else:
            held = objects.reachable(symptom.locals, 1)
        for error in objects.failed_futures(held):
            errors.append(error)
            if error.heading:
                self._seen_tasks.append(f"name='{error.heading}'")
        if symptom.refused and self._crashes and not any(map(ended_a_process, errors)):
            keys = [symptom.failure.verdict.endpoint, *sorted(symptom.statement.names)]
            errors += [self._crashes[key] for key in keys if key in self._crashes][:1]
        raised = set(map(id, chain(symptom.error))) if errors else set()
        return [error for error in errors if id(error.exception) not in raised]

    def _is_from_earlier_test(self, error: SwallowedError) -> bool:
        seen = [name for name in self._seen_tasks if name in error.heading]
        if seen:
            self._seen_tasks.remove(seen[0])
        return bool(seen)


class _Verdicts:
    """Classifies the swallowed errors of one failure, each of them once."""

    def __init__(self, classifier: Classifier, root: Path, phase: str, path: str) -> None:
        self._classifier, self._root, self._phase, self._path = classifier, root, phase, path
        self._known: dict[SwallowedError, Failure] = {}

    def of(self, error: SwallowedError) -> Failure:
        if error not in self._known:
            evidence = error.text if error.exception is None else error.exception
            if error.source is Source.COMMAND:
                found = self._classifier.output_failures(error.text, root=self._root)
                failure = Attempt(found).failure or found[0]
            else:
                failure = self._classifier.failure(evidence, root=self._root, path=self._path)
            self._known[error] = failure._replace(phase=self._phase)
        return self._known[error]

    def is_lasting(self, error: SwallowedError) -> bool:
        return self.of(error).verdict.category is not ErrorType.TRANSIENT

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
        return bool(error.frames) or failure.verdict.rule not in ("unrecognised", "complaint")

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
