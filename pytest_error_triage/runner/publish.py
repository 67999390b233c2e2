"""The end of a run: its report goes to the store, the files, the hooks and the terminal."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_error_triage.runner import private
from pytest_error_triage.runner.ledger import Ledger
from pytest_error_triage.runner.run import Run
from pytest_error_triage.store.folder import keep_green_run
from pytest_error_triage.text.phrases import count

if TYPE_CHECKING:
    from pytest_error_triage.model import Failure, Invocation, Record, Report

_CARDS = "keeping the cards"


class Publisher:
    """Modules are imported where they are needed, since a green run needs few of them."""

    def __init__(
        self, run: Run, records: Sequence[Record], tests: int = 0, notes: Sequence[str] = ()
    ) -> None:
        self._run = run
        self._guard = run.faults.guard
        self._records = records
        self._tests = tests
        self._planned = self._plan(notes) if records else None

    @property
    def _report(self) -> Report:
        from pytest_error_triage.model import Report

        return self._planned or Report(tests=self._tests)

    @cached_property
    def _invocation(self) -> Invocation:
        from pytest_error_triage.model import Invocation

        if self._records:
            with self._guard("reading the command line"):
                from pytest_error_triage.runner.invocation import invocation_of

                return invocation_of(self._run)
        return Invocation(rootdir=str(self._run.root))

    def _plan(self, notes: Sequence[str]) -> Report:
        from pytest_error_triage.plan import build_report

        run, cards = self._run, None
        with self._guard(_CARDS):
            from pytest_error_triage.store.store import Store

            if folder := self._folder():
                cards = Store(folder).earlier(record.id for record in self._records)
        report = build_report(
            self._records,
            root=run.root,
            settings=run.engine.repair_settings(),
            invocation=self._invocation,
            tests=self._tests,
            notes=notes,
            cards=cards,
            repairs=self._repairs,
            on_fault=lambda error: run.faults.note("a fixer", error),
        )
        # The records are masked already, but a step may quote the source.
        causes = (
            cause._replace(step=cause.step._replace(text=run.mask(cause.step.text)))
            if cause.step
            else cause
            for cause in report.causes
        )
        return report._replace(causes=tuple(causes))

    def _repairs(self, failure: Failure) -> Iterator[Any]:
        hook = self._run.config.hook.pytest_error_triage_repairs
        for candidates in hook(failure=failure, root=self._run.root):
            yield from candidates

    def keep(
        self, passed: Callable[[], Collection[str]], orders: Mapping[str, Sequence[str]]
    ) -> None:
        with self._guard(_CARDS):
            folder, rootdir = self._folder(), str(self._run.root)
            if folder is None:
                return
            if not self._records and keep_green_run(folder, rootdir, self._tests, orders):
                return
            from pytest_error_triage.store.database import SetAside
            from pytest_error_triage.store.store import Store

            report, invocation = self._report, self._invocation
            try:
                Store(folder).record(report, invocation, passed=passed(), orders=orders)
            except SetAside as corrupt:
                self._run.faults.note(_CARDS, corrupt)
                Store(folder).record(report, invocation, passed=passed(), orders=orders)

    def _folder(self) -> Path | None:
        named = self._run.options.triage_state
        if named and named.lower() == "off":
            return None
        return self._path(named) if named else self._run.root / ".triage"

    def _path(self, name: str) -> Path:
        return self._run.config.invocation_params.dir / Path(os.path.expandvars(name)).expanduser()

    def write(self, *, session: bool = True) -> None:
        """Without a `session`, pytest has written no JUnit file."""
        run = self._run
        if getattr(run.options, "xmlpath", None):
            with self._guard("adding to the JUnit file"):
                self._write_junit(session=session)
        if run.options.triage_report:
            with self._guard("writing --triage-report"):
                from pytest_error_triage.report.files import write_report

                write_report(self._path(run.options.triage_report), self._report)
        with self._guard("the pytest_error_triage_report hook"):
            if (hook := run.config.hook.pytest_error_triage_report).get_hookimpls():
                hook(report=self._report, config=run.config)

    def _write_junit(self, *, session: bool) -> None:
        run = self._run
        strict = run.loaded is not None and run.loaded.settings.junit.strict
        writer = private.junit_writer(run.config) if session else None
        path = Path(writer.logfile) if writer else self._path(run.options.xmlpath)
        if writer and not (self._records or strict):
            from pytest_error_triage.junit.green import annotate_green

            if annotate_green(path, self._tests, run.mask):
                return
        from pytest_error_triage.junit import write as junit

        if writer:
            junit.annotate(path, self._report, run.mask, strict=strict)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(junit.render(self._report, strict=strict), encoding="utf-8")

    def show(self, writer: Any, verbosity: int) -> None:
        """`writer` is pytest's TerminalWriter, which knows the width and the colours."""
        with self._guard("the terminal report"), _no_collections():
            if self._records:
                from pytest_error_triage.report.console import console_for
                from pytest_error_triage.report.terminal import render

                console = console_for(sys.stdout, colour=writer.hasmarkup, width=writer.fullwidth)
                writer.write(render(self._report, console, verbosity))
            elif self._tests and verbosity >= 0:
                writer.line("triage: nothing failed")
        if os.environ.get("GITHUB_ACTIONS", os.environ.get("GITHUB_STEP_SUMMARY")):
            with self._guard("the GitHub summary"):
                from pytest_error_triage.report.github import publish

                publish(self._report, os.environ, writer.write, self._run.root)


@contextmanager
def _no_collections() -> Iterator[None]:
    """Writing a report makes many objects and no garbage, and a suite's heap is slow to scan."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class Finish:
    """The hooks that end a session."""

    def __init__(self, run: Run, ledger: Ledger) -> None:
        self._run = run
        self._ledger = ledger
        self._publisher: Publisher | None = None

    @pytest.hookimpl(trylast=True)  # after pytest has written its JUnit file
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        run, ledger, notes = self._run, self._ledger, []
        with run.faults.guard("the report"), _no_collections():
            run.unpatched.restore_ours()
            records = ledger.records()
            flaky = sum(record.outcome == "recovered" for record in records)
            if flaky and run.options.triage_fail_on_flaky:
                notes.append(f"--triage-fail-on-flaky: {count(flaky, 'test')} needed a rerun.")
                session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
            self._publisher = Publisher(run, records, ledger.count_tests(), notes)
            # --collect-only, --setup-plan or an empty selection is not a run to remember.
            if records or (ledger.orders and not getattr(session.config.option, "setuponly", 0)):
                self._publisher.keep(ledger.passed, ledger.orders)
            self._publisher.write()

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # after pytest's list of failures
    def pytest_terminal_summary(self, config: pytest.Config) -> Generator[None, object, object]:
        result = yield
        publisher, self._publisher = self._publisher, None
        if publisher:
            publisher.show(config.get_terminal_writer(), config.option.verbose)
        self._run.warn()
        return result

    def pytest_unconfigure(self) -> None:
        self._run.warn()  # there was no summary to carry them
