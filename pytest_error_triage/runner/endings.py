"""Find why a run is red, or was cut short, where no test's own error says so."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Generator, Iterable
from types import FrameType
from typing import Any

import pytest

from pytest_error_triage.classify import endings
from pytest_error_triage.journal.deaths import DURING
from pytest_error_triage.journal.stacks import as_text, own_frames
from pytest_error_triage.junit import ID_PROPERTY
from pytest_error_triage.model import Attempt, Failure, Frame, Record, Stop, Verdict
from pytest_error_triage.model.nodeids import (
    RUN_COLLECTION,
    RUN_COVERAGE,
    RUN_END,
    RUN_START,
    file_of,
)
from pytest_error_triage.runner import private
from pytest_error_triage.runner.run import Run
from pytest_error_triage.runner.verdicts import classify_failure
from pytest_error_triage.text.phrases import command_line, count, duration, one_line

_PART = "reading how the run ended"
#: These set the exit status as a matter of course.
_NO_GATES = ("_pytest", "xdist", "pytest_error_triage")


class EndingPlugin:
    def __init__(self, run: Run) -> None:
        self._run, self._journal = run, run.journal
        self._session: pytest.Session | None = None
        #: The checks of plugins and conftests that have turned the run red.
        self._gates: list[Record] = []
        self._interrupted = self._by_signal = False

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if session.items and self._run.runs_tests:
            self._journal.add("selected", len({item.nodeid for item in session.items}))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        __tracebackhide__ = True
        try:
            return (yield)
        finally:
            with self._run.faults.guard(_PART):
                private.watch_status(session, self._status_set)

    def _status_set(self, status: int, frame: FrameType) -> None:
        """Note who has turned the run red, now that the tests are over."""
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package in _NO_GATES:
            return
        with self._run.faults.guard(_PART):
            config, code = self._run.config, frame.f_code
            place = self._own([Frame(code.co_filename, frame.f_lineno, code.co_name)])
            if package == "pytest_cov":
                total, wanted = private.coverage(config)
                verdict = endings.coverage_missed(
                    total, wanted, beside_failures=self._has_failures()
                )
                self._gates.append(_run_record(RUN_COVERAGE, verdict))
            elif package == "syrupy":
                unused = count(private.unused_snapshots(config), "snapshot")
                self._gates.append(_run_record(RUN_END, endings.snapshots_unused(unused)))
            elif not self._has_failures():
                verdict = endings.status_set(place[0].path if place else package, status)
                self._gates.append(_run_record(RUN_END, verdict, place))

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._interrupted = True
        self._by_signal = excinfo.type is KeyboardInterrupt
        # pytest and xdist stop a run with subclasses of KeyboardInterrupt, and have said why.
        if self._by_signal or isinstance(excinfo.value, pytest.exit.Exception):
            self.note_error(excinfo.value)

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if not self._interrupted and not self._run.is_worker:  # later ones only follow from it
            self._interrupted = True
            record = self.note_error(excinfo.value)
            if record and (junit := private.junit_writer(self._run.config)):
                private.stamp(junit, "internal", ID_PROPERTY, record.id)

    def note_error(self, error: BaseException) -> Record | None:
        """Record an exception that has ended the run."""
        with self._run.faults.guard(_PART):
            record = self.record_of(error)
            if (
                isinstance(error, KeyboardInterrupt)
                and record.kind == "run"
                and self._has_failures()
            ):
                self._journal.add("note", "SIGINT ended the run.")
            # A test that had failed already keeps its own error.
            elif record.nodeid not in self._journal.tally.records:
                self._run.add_record(record)
                if record.kind == "test":
                    self._journal.add("result", record.nodeid, "failed", 0.0, "")
            return record
        return None

    def record_of(self, error: BaseException) -> Record:
        walked = traceback.walk_tb(error.__traceback__)
        stack = [Frame(f.f_code.co_filename, line, f.f_code.co_name) for f, line in walked]
        name = RUN_END if self._journal.tally.selected else RUN_START
        if isinstance(error, pytest.exit.Exception):
            return _run_record(name, endings.exit_called(one_line(error.msg)), self._own(stack))
        if isinstance(error, KeyboardInterrupt):
            return self._interruption(name, stack)
        if isinstance(error, pytest.UsageError):
            said = " ".join(map(str, error.args)).strip()
            # argparse begins with the usage, and pytest ends with its settings.
            message = said.partition("error: ")[2].partition("\n")[0] or said
            return _run_record(RUN_START, endings.bad_usage(one_line(message)))
        if stack and stack[-1].function == "worker_internal_error":
            # xdist passes a worker's error on as the text of an assertion.
            text = str(error).removesuffix("\nassert False")  # added by pytest's rewriting
            failure = classify_failure(self._run, None, "call", None, text)
        else:
            text = "".join(traceback.format_exception(error))
            failure = classify_failure(self._run, error, "call", None, text)
        return Record(name, (Attempt((failure,)),), kind="run")

    def _interruption(self, name: str, stack: list[Frame]) -> Record:
        running, lasted = self._journal.tally.running, self._journal.seconds_since_event()
        during = DURING[running.phase] if running else "outside any test"
        hung = 0 < self._run.settings.hangs.slow_after <= lasted
        in_test = running is not None and running.kind == "test"
        verdict = endings.stopped("SIGINT", during, duration(lasted), hung=hung, in_test=in_test)
        if running is None:
            return _run_record(name, verdict, self._own(stack))
        frames = self._own(stack) or (Frame(file_of(running.nodeid), 0),)
        phase = running.phase if running.phase in ("collect", "setup", "teardown") else "call"
        text = f"{as_text(stack, self._run.root)}\n{verdict.cause}"
        attempt = Attempt((Failure(phase, verdict, frames, text),), lasted)
        return Record(running.nodeid, (attempt,), None if hung else Stop.INTERRUPTED, running.kind)

    def _own(self, frames: Iterable[Frame]) -> tuple[Frame, ...]:
        return own_frames(list(frames), self._run.root)

    def _has_failures(self) -> bool:
        records = self._journal.tally.records.values()
        return any(record.outcome in ("failed", "escalated") for record in records)

    def end(self, status: int, *, explained: bool = False) -> None:
        """End the journal. A red run gets a cause, unless our own notes have `explained` it."""
        tally, session = self._journal.tally, self._session
        reason = session and (session.shouldfail or session.shouldstop)
        stopped = status or reason or self._interrupted
        cut_short = self._by_signal or bool(tally.unrun and stopped)
        with self._run.faults.guard(_PART):
            if isinstance(error := sys.exc_info()[1], pytest.UsageError):
                self.note_error(error)
            for record in self._gates if status else ():
                self._run.add_record(record)
            self._gates.clear()
            if status and not explained and not self._has_failures():
                self._run.add_record(self.record_of_status(status))
            self._journal.add("passed", self._checks_passed(status))
        self._journal.add("end", int(status), cut_short)

    def record_of_status(self, status: int) -> Record:
        """Explain a red exit status for which no test and no exception accounts."""
        tally, session = self._journal.tally, self._session
        reason = session and (session.shouldfail or session.shouldstop)
        if self._gates:
            return self._gates[-1]
        if status == pytest.ExitCode.NO_TESTS_COLLECTED:
            options = self._run.options
            choice = [*(("-k", options.keyword) if options.keyword else ())]
            choice += ("-m", options.markexpr) if options.markexpr else ()
            return _run_record(RUN_START, endings.nothing_selected(command_line(choice)))
        if status == getattr(pytest.ExitCode, "MAX_WARNINGS_ERROR", None):
            return _run_record(RUN_END, endings.too_many_warnings())
        if isinstance(reason, str) and reason:
            return _run_record(RUN_END, endings.stopped_early(one_line(reason)))
        if tally.unrun:
            unrun = f"{count(tally.unrun, 'test')} never ran"
            return _run_record(RUN_END, endings.stopped_early(unrun))
        return _run_record(RUN_END, endings.unexplained(status))

    def _checks_passed(self, status: int) -> list[str]:
        """Name the ways of failing as a whole that this run has got past, for their cards."""
        config = self._run.config
        if not self._journal.tally.selected:
            return []
        passed = [RUN_START]
        if config.pluginmanager.has_plugin("dsession"):
            passed.append(RUN_COLLECTION)
        if not status:
            passed.append(RUN_END)
            passed += [RUN_COVERAGE] if private.coverage(config)[1] else []
        return passed


def _run_record(name: str, verdict: Verdict, frames: tuple[Frame, ...] = ()) -> Record:
    failure = Failure("call", verdict, frames, verdict.cause)
    return Record(name, (Attempt((failure,)),), kind="run")


def status_of(error: BaseException) -> Any:
    """Give the exit status with which an exception that leaves pytest ends the process."""
    if isinstance(error, pytest.exit.Exception):
        return error.returncode
    if isinstance(error, SystemExit):
        return error.code if isinstance(error.code, int) else int(error.code is not None)
    if isinstance(error, pytest.UsageError):
        return pytest.ExitCode.USAGE_ERROR
    return pytest.ExitCode.TESTS_FAILED
