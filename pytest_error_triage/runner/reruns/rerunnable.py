"""Hold the reports and the fixtures of one test, through all its attempts.

An attempt's reports are held for as long as it may still be thrown away, and its wider
fixtures are kept. From the first failure that rules out a rerun, pytest has its way.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import pytest

from pytest_error_triage.runner import private
from pytest_error_triage.runner.reruns import service_activity
from pytest_error_triage.runner.reruns.attempts import Attempts
from pytest_error_triage.runner.reruns.parameters import ParameterSnapshot
from pytest_error_triage.runner.results import attach_record
from pytest_error_triage.runner.run import Run
from pytest_error_triage.runner.verdicts import captured_output


class RerunnableTest:
    def __init__(
        self,
        run: Run,
        item: pytest.Item,
        hooks: Any,
        tear_down: Callable[[Any], None],
    ) -> None:
        """`hooks` and `tear_down` are pytest's own."""
        self.item = item
        #: The wait before the next attempt, once one has been decided on.
        self.delay: float | None = None
        #: This attempt is the last, so its reports go straight through.
        self.last = not run.reruns
        #: The reports of the attempt that was thrown away last.
        self.earlier: list[pytest.TestReport] = []
        self._run = run
        self._hooks = hooks
        self._log: Callable[..., None] = hooks.pytest_runtest_logreport
        self._tear_down = tear_down
        self._snapshot = private.ItemSnapshot(item)
        self._parameters: ParameterSnapshot | None = None
        if run.reruns and hasattr(item, "callspec"):
            self._parameters = ParameterSnapshot(*private.parameter_values(item))
        self._attempts: Attempts | None = None
        self._held: list[pytest.TestReport] = []
        self._begin()

    def _begin(self) -> None:
        self._seconds = 0.0
        self._failed_reports = 0
        #: The held failures that editors and debuggers have yet to be told of.
        self._pending_interactions: list[tuple[pytest.CallInfo[Any], pytest.TestReport]] = []
        #: While wider fixtures are being kept: the item that pytest wanted to tear down to.
        self._kept_for: tuple[Any, ...] = ()
        self._left_function_scope = False

    def record_failure(self, report: pytest.TestReport, error: BaseException | None) -> None:
        self._attempts = self._attempts or Attempts(self._run, self.item, self._parameters)
        self._attempts.record_failure(error, report.when, report.longreprtext)
        self._attempts.output = captured_output(report)

    def tear_down(self, nextitem: Any) -> None:
        if not self.last:
            self._kept_for = (nextitem,)
            self._tear_down(self.item.parent)
            if self._attempts and (self._attempts.failures or self._rerun_was_skipped()):
                return
            self._kept_for, self._left_function_scope = (), True
            if nextitem is not None and nextitem.parent is self.item.parent:
                return  # there is nothing more to tear down
        self._tear_down(nextitem)

    def log(self, report: pytest.TestReport) -> None:
        failed = report.outcome == "failed"
        self._failed_reports += failed
        self._seconds += report.duration
        if report.when == "teardown":
            self._conclude(report)
        elif self.last:
            self._log(report=report)
        else:
            self._held.append(report)
            if failed and self._decide() is None:
                self._release()

    def interact(self, call: pytest.CallInfo[Any], report: pytest.TestReport) -> None:
        """Call `pytest_exception_interact`, but only for the attempt that counts."""
        if self.last:
            self._hooks.pytest_exception_interact(node=self.item, call=call, report=report)
        elif self.delay is None:
            self._pending_interactions.append((call, report))

    def rerun(self, nextitem: pytest.Item | None) -> None:
        delay, self.delay = self.delay or 0.0, None
        if self._attempts:
            self._attempts.wait(delay)
        self._begin()
        try:
            self._snapshot.restore()
            if self._parameters:
                self._parameters.restore()
        except Exception as error:
            self._run.faults.note("preparing a rerun", error)
            return  # `close` reports the failure as it stands
        self.item.config.hook.pytest_runtest_protocol(item=self.item, nextitem=nextitem)

    def close(self) -> None:
        """Log what is still held when an attempt or a wait was cut short."""
        if self.last:
            return
        self._pending_interactions = []  # no debugger opens on the way out
        if any(report.failed for report in self._held):
            self._end_attempt()
        elif self.earlier:
            self._held = self.earlier
        elif all(report.when == "setup" and report.passed for report in self._held):
            self._held = []  # alone, this would put a nameless passing testcase into JUnit
        if self._held and self._attempts:
            self._attempts.interrupted()
            self._attach_record(self._attempts, self._held[-1])
        self._release()

    def _decide(self) -> float | None:
        attempts = self._attempts
        # A failure that did not pass through `record_failure` is unknown, and so not transient.
        if attempts and self._left_function_scope:
            attempts.failed_in_shared_teardown()
        elif attempts and self._failed_reports == len(attempts.failures):
            with self._run.faults.guard("the decision to rerun"):
                return attempts.decide()
        return None

    def _conclude(self, report: pytest.TestReport) -> None:
        """Take the report of an attempt's teardown: prepare a rerun, or log the result."""
        if attempts := self._attempts:
            if self._failed_reports and not self.last:
                report = self._prepare_rerun(attempts, report)
            if self.delay is not None:
                self._end_attempt()
                self._discard([*self._held, report])
                return
            if not self._failed_reports and self._rerun_was_skipped(report):
                *self._held, report = self.earlier
                attempts.rerun_was_skipped()
                self._failed_reports = len(attempts.failures)
            elif self.earlier and not self._failed_reports and _passed(self._held):
                # pytest-html, -rP and editors show a report's sections.
                with self._run.faults.guard("the report"):
                    self._held[-1].sections.append(("triage", attempts.recovery()))
        breaker = self._run.policy.breaker
        if breaker.tripped and not self._failed_reports and _passed(self._held):
            breaker.passed(service_activity.of_pass(self.item))
        self._release()
        if self._kept_for:
            session = self.item.session
            target = None if session.shouldfail or session.shouldstop else self._kept_for[0]
            report = self._tear_down_more(report, partial(self._tear_down, target))
        if self._attempts:
            self._end_attempt()
            self._attach_record(self._attempts, report)
        self._log(report=report)

    def _prepare_rerun(self, attempts: Attempts, report: pytest.TestReport) -> pytest.TestReport:
        """Set `delay` if there is to be one, and give the teardown's report as it is then."""
        undo: list[Callable[[], None]] = []
        with self._run.faults.guard("preparing a rerun"):
            for error in private.unreported_errors(self.item):
                attempts.record_failure(error, "teardown")
                self._failed_reports += 1
            undo = private.undo_failed_setups(self.item, attempts.fixtures, self._tear_down)
            attempts.function_scope_ended()
            self.delay = self._decide()
        for step in undo if self.delay is not None else ():
            report = self._tear_down_more(report, step)
        return report

    def _tear_down_more(
        self, report: pytest.TestReport, work: Callable[[], None]
    ) -> pytest.TestReport:
        """Do more of the teardown, and give the one report that covers all of it."""
        call = private.teardown_call(self.item, work)
        if call.excinfo is None:
            return report
        self.delay = None
        late: pytest.TestReport = self.item.ihook.pytest_runtest_makereport(
            item=self.item, call=call
        )
        if self._attempts:
            self._attempts.failed_in_shared_teardown()
        self._failed_reports += late.failed
        if report.failed:
            report.longrepr = f"{report.longreprtext}\n\n{late.longreprtext}"
            return report
        return late

    def _rerun_was_skipped(self, *more: pytest.TestReport) -> bool:
        """Tell whether the rerun newly skipped or xfailed the test, or a subtest that failed."""
        if not self.earlier:
            return False
        new = _skips([*self._held, *more]) - self._usual_skips
        return any(subtest in self._failed_subtests for _, subtest in new)

    def _discard(self, reports: list[pytest.TestReport]) -> None:
        if not self.earlier:
            self._usual_skips: Counter[tuple[object, str | None]] = _skips(reports)
            self._failed_subtests: set[str | None] = {None}
        self._usual_skips &= _skips(reports)
        self._failed_subtests.update(_subtest(report) for report in reports if report.failed)
        self.earlier, self._held, self._pending_interactions = reports, [], []

    def _end_attempt(self) -> None:
        if self._attempts:
            self._attempts.end(self._seconds, failed=bool(self._failed_reports))

    def _attach_record(self, attempts: Attempts, report: pytest.TestReport) -> None:
        # A failure that comes with no record is classified from its text.
        if (attempts.failures or not self._failed_reports) and (record := attempts.record()):
            attach_record(self._run, report, record)

    def _release(self) -> None:
        held, self._held, self.last = self._held, [], True
        for report in held:
            self._log(report=report)
        while self._pending_interactions:
            call, report = self._pending_interactions.pop(0)
            if report.failed:  # unless it was quarantined
                self.interact(call, report)


def _passed(reports: list[pytest.TestReport]) -> bool:
    return bool(reports) and reports[-1].when == "call" and reports[-1].passed


def _skips(reports: list[pytest.TestReport]) -> Counter[tuple[object, str | None]]:
    return Counter((report.when, _subtest(report)) for report in reports if report.skipped)


def _subtest(report: pytest.TestReport) -> str | None:
    context = getattr(report, "context", None)
    return None if context is None else repr(context)
