"""Keep the verdicts on a test that has failed, and decide whether it gets another attempt."""

from __future__ import annotations

from typing import Any

import pytest

from pytest_error_triage.classify.masked_errors import chain
from pytest_error_triage.config.settings import Retry
from pytest_error_triage.model import Attempt, ErrorType, Failure, Record, Stop
from pytest_error_triage.runner import fixture, private
from pytest_error_triage.runner.marker import marker_of
from pytest_error_triage.runner.reruns import service_activity
from pytest_error_triage.runner.reruns.flaky_marker import FlakyMarker, flaky_marker_of
from pytest_error_triage.runner.reruns.parameters import ParameterSnapshot
from pytest_error_triage.runner.run import Run
from pytest_error_triage.runner.verdicts import examine_failure
from pytest_error_triage.runner.vetoes import Veto
from pytest_error_triage.text.phrases import one_line

#: The failures that another attempt may cure.
_CURABLE = (ErrorType.TRANSIENT, ErrorType.CONTEXT)


class Attempts:
    def __init__(self, run: Run, item: pytest.Item, parameters: ParameterSnapshot | None) -> None:
        self._run = run
        self._item = item
        self._parameters = parameters
        self._ended: list[Attempt] = []
        self._stop: Stop | None = None
        #: What the last attempt that failed had printed.
        self.output = ""
        self._begin(0.0)

    def _begin(self, waited: float, note: str = "") -> None:
        #: The failures of the current attempt, and the fixtures that they came from.
        self.failures: list[Failure] = []
        self.fixtures: dict[Any, Any] = {}
        self._waited = waited
        self._note = note
        self._limit: int | None = None
        self._vetoes: list[Veto] = []
        self._torn_down = False
        #: The test's flaky marker, if its condition holds, and whether it takes every failure.
        self._flaky: FlakyMarker | None = None
        self._flaky_accepts = True

    def record_failure(self, error: BaseException | None, phase: str, text: str = "") -> None:
        """Classify a failure while its exception is alive."""
        failure, veto = examine_failure(self._run, error, phase, self._item, text)
        self.failures.append(failure)
        if veto:
            self._vetoes.append(veto)
        with self._run.faults.guard("a flaky marker"):
            if marker := flaky_marker_of(self._item):
                self._flaky_accepts &= marker.accepts(error)
                self._flaky = marker if marker.applies(self._item, error) else self._flaky
        for link in chain(error):
            self.fixtures.update(private.fixtures_at_work(link, "execute"))
        # A wider fixture also ends in a test's set-up, when it moves to its next parameter.
        if any(map(private.ended_shared_fixture, chain(error))):
            self.failed_in_shared_teardown()

    def function_scope_ended(self) -> None:
        """Note that only what a rerun would keep is still there."""
        self._torn_down = True

    def failed_in_shared_teardown(self) -> None:
        self._stop = self._stop or Stop.SHARED_TEARDOWN

    def interrupted(self) -> None:
        self._stop = Stop.INTERRUPTED

    def rerun_was_skipped(self) -> None:
        """Let the earlier failures stand: a skip or an xfail proves nothing."""
        self.failures, self._stop = list(self._ended[-1].failures), Stop.SKIPPED

    def decide(self) -> float | None:
        """Give the wait before another attempt, if the failures so far allow one."""
        if self._stop:
            return None
        decision = self._by_flaky_marker(self._flaky) if self._flaky else self._by_category()
        session = self._item.session
        if decision is None or isinstance(decision, Stop):
            self._stop = decision
        elif session.shouldfail or session.shouldstop:
            self.interrupted()
        elif self._parameters and not self._parameters.can_restore():
            self._stop = Stop.PARAMETERS
        else:
            return decision
        return None

    def _by_flaky_marker(self, marker: FlakyMarker) -> float | Stop | None:
        used = len(self._ended)
        if not self._flaky_accepts or used >= marker.reruns:
            return None
        delay = marker.delay(used)
        return self._run.policy.refuse_wait(delay) or delay

    def _by_category(self) -> float | Stop | None:
        if any(f.verdict.category not in _CURABLE for f in self.failures):
            return None
        for veto in self._vetoes:
            if veto.holds(self._torn_down):
                return veto.stop
        marker = marker_of(self._item)
        retry = self._run.settings.retry.overridden(marker.retries, marker.delay)
        if all(f.verdict.category is ErrorType.CONTEXT for f in self.failures):
            return self._with_shorter_prompt(retry)
        attempts = [*self._ended, Attempt(tuple(self.failures))]
        decision = self._run.policy.decide(attempts, retry)
        if isinstance(decision, int | float) and len(attempts) == retry.max_retries:
            service_activity.watch()
        return decision

    def _with_shorter_prompt(self, retry: Retry) -> float | None:
        if len(self._ended) < retry.max_retries:
            self._limit = fixture.next_limit(self._item, self.failures[0].verdict)
        return 0.0 if self._limit else None

    def end(self, seconds: float, *, failed: bool) -> None:
        """End the current attempt."""
        note = fixture.end_attempt(self._item, self._limit, self._run.faults) or self._note
        if self._stop is Stop.SKIPPED:
            note = "skipped or xfailed, so the earlier failure stands"
        failures = tuple(self.failures) if failed else ()
        self._ended.append(Attempt(failures, seconds, self._waited, note))

    def wait(self, seconds: float) -> None:
        """Wait, and begin the next attempt."""
        self._run.wait(seconds, self._item.nodeid, self._ended[-1])
        self._begin(seconds, "rerun for its flaky marker" if self._flaky else "")
        fixture.Triage.of(self._item).attempt = len(self._ended) + 1

    def record(self) -> Record | None:
        """Give the record of the attempts, if any of them failed, and tell the breaker."""
        if not any(attempt.failures for attempt in self._ended):
            return None
        record = Record(self._item.nodeid, tuple(self._ended), output=self.output)
        record = record._replace(needs=record.failure.needs)
        if not self._ended[-1].failures:
            self._run.policy.tell_breaker(record)
        elif record.verdict.category is ErrorType.TRANSIENT:
            record = record._replace(stop=self._stop)
            self._run.policy.tell_breaker(record, service_activity.of_failure(record.failure))
        return record

    def recovery(self) -> str:
        """Tell, for pytest's own report of an attempt that passed, how the earlier ones failed."""
        lines = [f"Passed on attempt {len(self._ended) + 1}."]
        for number, attempt in enumerate(self._ended, 1):
            if failure := attempt.failure:
                place = f" at {failure.where}" if failure.where else ""
                error = self._run.mask(failure.verdict.error or failure.verdict.cause)
                lines.append(f"Attempt {number} failed{place}: {one_line(error, 300)}")
        return "\n".join(lines)
