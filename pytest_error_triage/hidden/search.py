"""Gather the swallowed errors of a failing attempt, and make the one that explains it the cause."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.classify import Classifier, meanings
from pytest_error_triage.classify.masked_errors import chain
from pytest_error_triage.hidden import objects, soft_checks, swallowed
from pytest_error_triage.hidden.choice import CauseChooser, Explanation
from pytest_error_triage.hidden.commands import ended_a_process
from pytest_error_triage.hidden.dead_servers import DeadServers
from pytest_error_triage.hidden.lost_connections import LostConnections
from pytest_error_triage.hidden.responses import FailedResponse
from pytest_error_triage.hidden.swallowed import ErrorSource, SwallowedError
from pytest_error_triage.hidden.symptom import Symptom
from pytest_error_triage.hidden.ties import Tie, carried_errors, ties
from pytest_error_triage.model import ErrorType, Failure, Rule

_MOST_READ = 50


class Captured(NamedTuple):
    """What the test runner holds of a failing attempt."""

    #: The test's file, for the user's rules.
    path: str
    errors: Sequence[SwallowedError]
    #: What was written to stderr in the phase that failed.
    stderr: str
    fixtures: Mapping[str, object]


class HiddenErrorSearch:
    """Serves a whole run, because a server that has crashed fails the tests that follow too."""

    def __init__(self, classifier: Classifier, root: Path, user_rules: Sequence[Rule]) -> None:
        self._classifier = classifier
        self._root = root
        self._user_rules = user_rules
        #: The last crash on stderr, by the name of a wider fixture or by an endpoint.
        self._crashes: dict[str, SwallowedError] = {}
        #: asyncio logs these errors whenever their tasks are collected, maybe in a later test.
        self._seen_tasks: deque[str] = deque(maxlen=200)
        self._lost = LostConnections()
        self._dead = DeadServers()

    def note_setup(self, stderr: str, wider_fixtures: Iterable[str]) -> None:
        """Remember a program that crashed while fixtures were set up which later tests share."""
        crashes = list(filter(ended_a_process, swallowed.in_text(stderr, ErrorSource.STDERR, True)))
        if crashes:
            self._crashes.update(dict.fromkeys(wider_fixtures, crashes[-1]))

    def expects_error(self, failure: Failure, error: BaseException) -> bool:
        """Tell whether a server of the test's own has answered 5xx, and may yet print why."""
        symptom = Symptom(failure, error, self._root, {})
        return symptom.is_local and (symptom.disconnected or bool(FailedResponse.of(symptom)))

    def explain(self, failure: Failure, error: BaseException, captured: Captured) -> Explanation:
        """Give the failure with its real cause, and with the other errors that were swallowed."""
        if meanings.is_from_rules(failure.verdict, self._user_rules):
            return Explanation(failure)
        found = self._in_this_attempt(failure, error, captured)
        decided_on = error if found.exception is None else found.exception
        return found._replace(failure=self._lost.traced(found.failure, decided_on, captured.path))

    def dead_server(self, failure: Failure, error: BaseException, kept: list[object]) -> Failure:
        """Trace a failure to a child's death. `kept` is what the test's fixtures hold."""
        if meanings.is_from_rules(failure.verdict, self._user_rules):
            return failure
        return self._dead.traced(Symptom(failure, error, self._root, {}), kept)

    def _in_this_attempt(
        self, failure: Failure, error: BaseException, captured: Captured
    ) -> Explanation:
        chooser = CauseChooser(self._classifier, self._root, failure.phase, captured.path)
        checks = soft_checks.failed_checks(error)
        if parts := checks or carried_errors(error):
            # Each of these has failed the test, so a rerun needs all of them to be transient.
            cause = next((part for part in parts if chooser.is_lasting(part)), parts[0])
            if not (checks and meanings.is_assertion(chooser.of(cause).verdict)):
                return chooser.with_cause(failure, Tie(cause, True), parts)
            failure = chooser.of(cause)._replace(text=failure.text)
            parts.remove(cause)
        symptom = Symptom(failure, error, self._root, captured.fixtures)
        errors = self._gather(symptom, captured)
        complete = len(errors) <= _MOST_READ and len(captured.stderr) <= swallowed.OUTPUT_READ
        errors = chooser.without_copies(errors[-_MOST_READ:], failure)
        own_mistake = meanings.is_own_mistake(failure.verdict)
        tied = [] if own_mistake else list(ties(symptom, errors, captured.stderr))
        # A hang keeps its single rerun, and a library's refusal of a retry stands.
        settled = (
            meanings.is_hang(failure.verdict) or failure.verdict.category is ErrorType.PERMANENT
        )
        tie = chooser.choose(tied, may_rerun=complete and not checks and not settled)
        if tie and (endpoint := failure.verdict.endpoint) and ended_a_process(tie.error):
            self._crashes[endpoint] = tie.error
        found = chooser.with_cause(failure, tie, [*parts, *errors])
        if meanings.is_timeout(found.failure.verdict):
            bugs = [error for error in errors if not error.earlier and chooser.is_bug(error)]
            return found._replace(bug_beside=bool(bugs))
        return found

    def _gather(self, symptom: Symptom, captured: Captured) -> list[SwallowedError]:
        errors = [error for error in captured.errors if not self._is_from_earlier_test(error)]
        if not symptom.timed_out:
            errors = [error for error in errors if not error.reported]
        if symptom.timed_out or symptom.refused or symptom.disconnected:
            held = objects.reachable([*symptom.locals, *captured.fixtures.values()], 3)
        else:
            held = objects.reachable(symptom.locals, 1, most=40)  # most failures come this way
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
