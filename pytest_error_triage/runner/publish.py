"""End a run: send its report to the store, the files, the hooks and the terminal.

The planner and the views are imported where they are needed. No test is running by then, and
a green run needs few of them.
"""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from pytest_error_triage.config.load import load_settings
from pytest_error_triage.config.settings import Settings, SettingsError
from pytest_error_triage.model import Failure, History, Invocation, Record, Report
from pytest_error_triage.runner import private
from pytest_error_triage.runner.changes import findings_of
from pytest_error_triage.runner.invocation import invocation_of
from pytest_error_triage.runner.quarantine import QuarantinePlugin
from pytest_error_triage.runner.results import ResultsPlugin
from pytest_error_triage.runner.run import Run, flag_path
from pytest_error_triage.store.database import SetAside
from pytest_error_triage.store.store import Store
from pytest_error_triage.text.phrases import count

_CARDS = "keeping the cards"


class Tested(NamedTuple):
    """The tests of a run that have no record, and the order of all of them."""

    passed: Collection[str] = ()
    skipped: Collection[str] = ()
    orders: Mapping[str, Sequence[str]] = {}

    @property
    def ran(self) -> set[str]:
        return {nodeid for order in self.orders.values() for nodeid in order}


def remove_stale_reports(config: pytest.Config, options: argparse.Namespace) -> None:
    """Remove the files that this run is to replace, so that it leaves no old one if it dies."""
    for name in filter(None, (options.triage_report, getattr(options, "xmlpath", None))):
        with suppress(OSError, RuntimeError):  # writing the file will say what is wrong
            path = flag_path(config, name)
            # /dev/stdout may lead to a regular file too, but it has no suffix.
            if path.suffix and path.is_file():
                path.resolve().unlink()


class Publisher:
    def __init__(
        self,
        run: Run,
        records: Sequence[Record],
        tested: Tested,
        notes: Sequence[str] = (),
        *,
        unfinished: bool = False,
    ) -> None:
        self._run = run
        self._tested = tested
        self._guard = run.faults.guard
        self._store = Store(folder) if (folder := run.store_folder) else None
        self._invocation = Invocation(rootdir=str(run.root))
        with self._guard("reading the command line"):
            self._invocation = invocation_of(run)
        self._cards = None
        if self._store and records:
            with self._guard(_CARDS):
                self._cards = self._store.open_cards(record.id for record in records)
        found = findings_of(run, records, tested.passed, self._invocation, self._cards)
        self._found = found
        report = self._build_report(found.records, len(tested.ran), [*notes, *found.notes])
        self._report = report._replace(
            run=found.identity, baseline=found.baseline, base=found.base, unfinished=unfinished
        )

    def _build_report(self, records: Sequence[Record], tests: int, notes: Sequence[str]) -> Report:
        if not records:
            return Report(tests=tests, notes=tuple(notes), invocation=self._invocation)
        from pytest_error_triage.plan import build_report

        run = self._run
        report = build_report(
            records,
            root=run.root,
            settings=self._repair_settings(),
            invocation=self._invocation,
            tests=tests,
            notes=notes,
            cards=self._cards,
            suspects=self._found.suspects,
            repairs=self._repairs,
            on_fault=partial(run.faults.note, "a fixer"),
        )
        # The records are masked already, but a step may quote the source.
        causes = (
            cause._replace(step=cause.step._replace(text=run.mask(cause.step.text)))
            if cause.step
            else cause
            for cause in report.causes
        )
        return report._replace(causes=tuple(causes))

    def _repair_settings(self) -> Settings:
        """Read the harness file too, so that the plan promises only what `fix` may do."""
        try:
            return load_settings(self._run.root, self._run.settings_file, harness=True)
        except SettingsError:
            return self._run.settings  # a bad harness file stops only `fix`

    def _repairs(self, failure: Failure) -> Iterator[Any]:
        hook = self._run.config.hook.pytest_error_triage_repairs
        for candidates in hook(failure=failure, root=self._run.root):
            yield from candidates

    def store(self) -> None:
        if self._store is None:
            return
        record = partial(
            self._store.record,
            self._report,
            self._invocation,
            contents=self._found.contents,
            **self._tested._asdict(),
        )
        with self._guard(_CARDS):
            try:
                record()
            except SetAside as corrupt:
                self._run.faults.note(_CARDS, corrupt)
                record()

    def write(self, *, session: bool = True) -> None:
        """Write the files, and call the hook. Without a `session`, pytest has written no JUnit."""
        run = self._run
        if getattr(run.options, "xmlpath", None):
            with self._guard("adding to the JUnit file"):
                self._write_junit(session=session)
        if run.options.triage_report:
            with self._guard("writing --triage-report"):
                from pytest_error_triage.report.files import write_report

                histories = self._store.histories if self._store else None
                write_report(run.path(run.options.triage_report), self._report, histories)
        with self._guard("the pytest_error_triage_report hook"):
            run.config.hook.pytest_error_triage_report(report=self._report, config=run.config)

    def _write_junit(self, *, session: bool) -> None:
        from pytest_error_triage.junit import write as junit

        run = self._run
        strict = run.settings.junit.strict
        if session and (writer := private.junit_writer(run.config)):
            path, tested = Path(writer.logfile), self._tested._asdict()
            junit.annotate(path, self._report, run.mask, strict=strict, **tested)
        else:
            path = run.path(run.options.xmlpath)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(junit.render(self._report, strict=strict), encoding="utf-8")

    def show(self, writer: Any, verbosity: int) -> None:
        """Print the report with pytest's TerminalWriter, which knows the width and the colours."""
        report = self._report
        with self._guard("the terminal report"):
            if report.records or report.notes or (report.unfinished and report.tests):
                from pytest_error_triage.report.console import console_for
                from pytest_error_triage.report.terminal import render

                console = console_for(sys.stdout, colour=writer.hasmarkup, width=writer.fullwidth)
                writer.write(render(report, console, verbosity))
            elif report.tests and verbosity >= 0:
                writer.line("triage: nothing failed")
        if os.environ.get("GITHUB_ACTIONS", os.environ.get("GITHUB_STEP_SUMMARY")):
            with self._guard("the GitHub summary"):
                from pytest_error_triage.report.github import publish

                publish(report, os.environ, writer.write, self._run.root)


def _was_cut_short(session: pytest.Session) -> bool:
    if session.exitstatus == pytest.ExitCode.TESTS_FAILED:
        return not session.testsfailed  # as when --session-timeout has ended it
    return session.exitstatus not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)


class PublishPlugin:
    """Publishes the report when the session ends."""

    def __init__(
        self, run: Run, results: ResultsPlugin, quarantine: QuarantinePlugin | None
    ) -> None:
        self._run = run
        self._results = results
        self._quarantine = quarantine
        self._publisher: Publisher | None = None

    @pytest.hookimpl(trylast=True)  # after pytest has written its JUnit file
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        try:
            with self._run.faults.guard("the report"):
                self._publish(session)
        except KeyboardInterrupt:
            # The tests have ended, so their exit status stands.
            self._run.faults.warnings["the report"] = "interrupted while writing the report"

    def _publish(self, session: pytest.Session) -> None:
        run, results = self._run, self._results
        records = results.records()
        tested = Tested(results.passed(), results.skipped(), results.orders)
        unfinished = _was_cut_short(session)
        notes = [*self._fail_on_flaky(session, records), *self._quarantine_notes(tested)]
        self._publisher = Publisher(run, records, tested, notes, unfinished=unfinished)
        # --collect-only, --setup-plan or an empty selection is not a run to remember.
        if records or (results.orders and not getattr(run.options, "setuponly", False)):
            self._publisher.store()
        self._publisher.write()

    def _fail_on_flaky(self, session: pytest.Session, records: Sequence[Record]) -> Iterator[str]:
        flaky = [record.nodeid for record in records if record.outcome == "recovered"]
        if self._quarantine:
            flaky = [nodeid for nodeid in flaky if not self._quarantine.in_force(nodeid)]
        if flaky and self._run.options.triage_fail_on_flaky:
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
            yield f"--triage-fail-on-flaky: {count(len(flaky), 'test')} needed a rerun."

    def _quarantine_notes(self, tested: Tested) -> list[str]:
        if self._quarantine:
            with self._run.faults.guard("the quarantine"):
                notes = self._quarantine.notes(tested.ran, tested.passed, self._histories)
                return [self._run.mask(note) for note in notes]
        return []

    def _histories(self, nodeids: Sequence[str]) -> Mapping[str, History]:
        if folder := self._run.store_folder:
            with self._run.faults.guard(_CARDS):
                return Store(folder).histories(nodeids)
        return {}

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # after pytest's list of failures
    def pytest_terminal_summary(self, config: pytest.Config) -> Generator[None, object, object]:
        result = yield
        publisher, self._publisher = self._publisher, None
        if publisher:
            publisher.show(config.get_terminal_writer(), config.option.verbose)
        self._run.print_warnings()
        return result

    def pytest_unconfigure(self) -> None:
        self._run.print_warnings()  # there was no summary to carry them
