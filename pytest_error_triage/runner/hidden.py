"""Hand what pytest has captured of a failing attempt to the search for hidden errors."""

from __future__ import annotations

from logging import LogRecord

import pytest

from pytest_error_triage.classify import Classifier, findings, meanings
from pytest_error_triage.config.settings import Settings
from pytest_error_triage.hidden import process, swallowed, waiting
from pytest_error_triage.hidden.choice import Explanation
from pytest_error_triage.hidden.search import Captured, HiddenErrorSearch
from pytest_error_triage.hidden.swallowed import ErrorSource, SwallowedError
from pytest_error_triage.model import ErrorType, Failure
from pytest_error_triage.model.nodeids import file_of
from pytest_error_triage.retry.clock import REAL
from pytest_error_triage.runner import private
from pytest_error_triage.runner.leaks import LeakWatch, in_shared_teardown

#: A server may answer first, and print the traceback afterwards. These bound the wait for it.
_POLL_SECONDS, _POLLS, _WAITS_IN_VAIN = 0.02, 15, 3


class HiddenErrors:
    """Installs no hook and no handler, so a test sees the interpreter as pytest leaves it."""

    def __init__(self, config: pytest.Config, classifier: Classifier, settings: Settings) -> None:
        self._config = config
        self.leaks = LeakWatch()
        self._search = HiddenErrorSearch(classifier, config.rootpath, settings.rules)
        self._sections: list[tuple[str, str]] = []
        self._setup_records: list[LogRecord] = []
        #: What was logged since the report before this one, which may be a subtest's.
        self._records: list[LogRecord] = []
        self._logged_in_call = 0
        self._waits_left = _WAITS_IN_VAIN

    def phase_ended(self, item: pytest.Item, report: pytest.TestReport) -> None:
        """Keep what pytest would drop before a later phase fails. Every test pays for this."""
        self._sections = report.sections
        self._records = records = private.log_records(self._config)
        if report.when == "call":
            self._records, self._logged_in_call = records[self._logged_in_call :], len(records)
        elif report.when == "setup":
            self._setup_records, self._logged_in_call = records, 0
            if report.sections and swallowed.has_traceback(stderr := self._stderr("setup")):
                self._search.note_setup(stderr, private.wider_fixtures(item))
        else:
            self._setup_records = []

    def explain(self, item: pytest.Item, failure: Failure, error: BaseException) -> Explanation:
        """Give the failure with the hidden error that explains it, if there is one."""
        found = self._from_captured(item, failure, error)
        if found.failure.verdict.category is ErrorType.TRANSIENT and not found.failure.found_in:
            kept = private.fixture_variables(item)
            found = found._replace(failure=self._search.dead_server(found.failure, error, kept))
        if meanings.is_hang(found.failure.verdict) and not _hung_on_a_service(error):
            verdict = findings.hung_inside(found.failure.verdict, found.failure.where)
            found = found._replace(failure=found.failure._replace(verdict=verdict))
        failure = self.leaks.traced(item, found.failure, error)
        return found._replace(failure=in_shared_teardown(item, failure, error))

    def _from_captured(
        self, item: pytest.Item, failure: Failure, error: BaseException
    ) -> Explanation:
        stderr = self._stderr(failure.phase)
        found = self._search.explain(failure, error, self._captured(item, failure.phase, stderr))
        may_wait = self._waits_left and not found.failure.found_in and process.has_child()
        if may_wait and self._search.expects_error(failure, error):
            if late := self._wait_for_traceback():
                captured = self._captured(item, failure.phase, stderr + late)
                return self._search.explain(failure, error, captured)
            self._waits_left -= 1
        return found

    def _captured(self, item: pytest.Item, phase: str, stderr: str) -> Captured:
        errors: list[SwallowedError] = []
        if phase == "call":
            errors += swallowed.in_log(self._setup_records, earlier=True)
            errors += swallowed.in_text(self._stderr("setup"), ErrorSource.STDERR, earlier=True)
        errors += swallowed.in_text(stderr, ErrorSource.STDERR)
        errors += swallowed.in_log(self._records)
        for text, exception in private.uncaught_errors(self._config):
            errors += swallowed.uncaught(text, exception)
        fixtures = getattr(item, "funcargs", None) or {}
        return Captured(file_of(item.nodeid), errors, stderr, fixtures)

    def _stderr(self, phase: str) -> str:
        return "".join(text for name, text in self._sections if name == f"Captured stderr {phase}")

    def _wait_for_traceback(self) -> str:
        """Give what children print after the phase, once it holds a traceback and has stopped."""
        printed = ""
        for _ in range(_POLLS):
            before, printed = printed, private.late_stderr(self._config)
            if printed == before and swallowed.has_traceback(printed):
                return printed
            REAL.sleep(_POLL_SECONDS)
        return ""


def _hung_on_a_service(error: BaseException) -> bool:
    """Tell whether a hang is a slow answer. One from the suite's own server is still not rerun."""
    return waiting.hung_outside(error) or waiting.hung_on_own_server(error)
