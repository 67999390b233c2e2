"""Keep the verdicts on a test that has failed, and decide whether it gets another attempt."""

from __future__ import annotations

from typing import Any

import pytest

from pytest_error_triage.classify.masked_errors import chain
from pytest_error_triage.model import Attempt, ErrorType, Failure, Record, Stop
from pytest_error_triage.runner import fixture, private, service_activity
from pytest_error_triage.runner.marker import marker_of
from pytest_error_triage.runner.run import Run
from pytest_error_triage.runner.verdicts import classify_failure

#: The failures that another attempt may cure.
_CURABLE = (ErrorType.TRANSIENT, ErrorType.CONTEXT)


class Attempts:
    def __init__(self, run: Run, item: pytest.Item) -> None:
        self._run = run
        self._item = item
        self._ended: list[Attempt] = []
        self._stop: Stop | None = None
        #: What the last attempt that failed had printed.
        self.output = ""
        self._begin(0.0)

    def _begin(self, waited: float) -> None:
        #: The failures of the current attempt, and the fixtures that they came from.
        self.failures: list[Failure] = []
        self.fixtures: dict[Any, Any] = {}
        self._waited = waited
        self._limit: int | None = None

    def record_failure(self, error: BaseException | None, phase: str, text: str = "") -> None:
        """Classify a failure while its exception is alive."""
        failure = classify_failure(self._run, error, phase, self._item, text)
        self.failures.append(failure)
        for link in chain(error) if failure.verdict.category in _CURABLE else ():
            self.fixtures.update(private.fixtures_at_work(link, "execute"))
            # A wider fixture also ends in a test's set-up, when it moves to its next parameter.
            if any(f.scope != "function" for f, _ in private.fixtures_at_work(link, "finish")):
                self.failed_in_shared_teardown()

    def failed_in_shared_teardown(self) -> None:
        self._stop = self._stop or Stop.SHARED_TEARDOWN

    def interrupted(self) -> None:
        self._stop = Stop.INTERRUPTED

    def rerun_was_skipped(self) -> None:
        """Let the earlier failures stand: a skip or an xfail proves nothing."""
        self.failures, self._stop = list(self._ended[-1].failures), Stop.SKIPPED

    def decide(self) -> float | None:
        """Give the wait before another attempt, if the failures so far allow one."""
        if self._stop or any(f.verdict.category not in _CURABLE for f in self.failures):
            return None
        marker = marker_of(self._item)
        retry = self._run.settings.retry.overridden(marker.retries, marker.delay)
        attempts = [*self._ended, Attempt(tuple(self.failures))]
        decision = self._run.policy.decide(attempts, retry)
        refused = all(f.verdict.category is ErrorType.CONTEXT for f in self.failures)
        if refused and len(self._ended) < retry.max_retries:
            self._limit = fixture.next_limit(self._item, self.failures[0].verdict)
            decision = 0.0 if self._limit else None
        session = self._item.session
        if isinstance(decision, Stop):
            self._stop = decision
        elif session.shouldfail or session.shouldstop:
            self.interrupted()
        elif decision is not None:
            if len(attempts) == retry.max_retries:
                service_activity.watch()
            return decision
        return None

    def end(self, seconds: float, *, failed: bool) -> None:
        """End the current attempt."""
        note = fixture.end_attempt(self._item, self._limit, self._run.faults)
        if self._stop is Stop.SKIPPED:
            note = "skipped or xfailed, so the earlier failure stands"
        failures = tuple(self.failures) if failed else ()
        self._ended.append(Attempt(failures, seconds, self._waited, note))

    def wait(self, seconds: float) -> None:
        """Wait, and begin the next attempt."""
        self._run.wait(seconds, self._item.nodeid, self._ended[-1])
        self._begin(seconds)

    def record(self) -> Record | None:
        """Give the record of the attempts, if any of them failed, and tell the breaker."""
        if not any(attempt.failures for attempt in self._ended):
            return None
        record = Record(self._item.nodeid, tuple(self._ended), output=self.output)
        if not self._ended[-1].failures:
            self._run.policy.settle(record)
        elif record.verdict.category is ErrorType.TRANSIENT:
            record = record._replace(stop=self._stop)
            self._run.policy.settle(record, service_activity.of_failure(record.failure))
        return record
