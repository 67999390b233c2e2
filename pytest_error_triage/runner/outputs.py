"""Send a run's report to its files and to the terminal.

The views are imported where they are needed. No test is running by then, and a green run needs
few of them.
"""

from __future__ import annotations

import linecache
import os
import sys
from collections.abc import Callable
from pathlib import Path

from pytest_error_triage.journal.tally import Beginning
from pytest_error_triage.model import Frame, Report, RunResults
from pytest_error_triage.recording.recorder import Guard
from pytest_error_triage.store.store import Store
from pytest_error_triage.text.masking import Masker


class Outputs:
    def __init__(self, beginning: Beginning, mask: Masker, guard: Guard) -> None:
        self._beginning, self._mask, self._guard = beginning, mask, guard
        #: pytest's own JUnit file, kept while another report may have to be added to it.
        self._plain_junit: bytes | None = None
        #: pytest wrote none, so the file is ours alone.
        self._own_junit = False
        self._brief = ""

    def write(
        self, report: Report, results: RunResults, *, strict: bool, final: bool = True
    ) -> None:
        """Write the files that the run was asked for. Unless `final`, they can be written again."""
        if self._beginning.junit:
            with self._guard("adding to the JUnit file"):
                self._write_junit(report, results, strict=strict, final=final)
        if self._beginning.report:
            with self._guard("writing --triage-report"):
                from pytest_error_triage.report.files import write_report

                folder = self._beginning.store
                histories = Store(Path(folder)).histories if folder else None
                write_report(Path(self._beginning.report), report, histories)

    def _write_junit(
        self, report: Report, results: RunResults, *, strict: bool, final: bool
    ) -> None:
        from pytest_error_triage.junit import write as junit
        from pytest_error_triage.system.files import replace_file

        path = Path(self._beginning.junit)
        if self._plain_junit:
            replace_file(path, self._plain_junit)
        # Any older file was removed when the run began.
        if (
            self._own_junit
            or not path.exists()
            or (results.status is None and not self._plain_junit)
        ):
            self._own_junit = True
            replace_file(path, junit.render(report, results, strict=strict).encode())
            return
        if not final and path.is_file():
            self._plain_junit = path.read_bytes()
        junit.annotate(path, report, results, self._mask, strict=strict)

    def prepare_brief(self, report: Report) -> bool:
        """Tell whether the brief report is wanted, and is ready to take the place of pytest's."""
        if self._beginning.brief:
            with self._guard("the brief report"):
                from pytest_error_triage.report import brief

                self._brief = brief.render(report, self._source, kept=bool(self._beginning.store))
        return bool(self._brief)

    def _source(self, frame: Frame) -> str:
        path = Path(self._beginning.invocation.rootdir, frame.path)
        return self._mask(linecache.getline(str(path), frame.line).strip())

    def show(
        self,
        report: Report,
        write: Callable[[str], object],
        *,
        colour: bool | None = None,
        width: int | None = None,
    ) -> None:
        verbosity = self._beginning.verbosity
        with self._guard("the terminal report"):
            moves = report.since_last
            has_news = report.records or report.notes or report.unfinished or moves.edits
            if has_news and (self._brief or self.prepare_brief(report)):
                write(self._brief)
            elif has_news:
                from pytest_error_triage.report.console import console_for
                from pytest_error_triage.report.terminal import render

                write(
                    render(report, console_for(sys.stdout, colour=colour, width=width), verbosity)
                )
            elif report.tests and verbosity >= 0:
                fixed = f"; {len(moves.fixed):,} fixed since the last run" if moves.fixed else ""
                write(f"triage: nothing failed{fixed}\n")
        self._brief = ""
        if os.environ.get("GITHUB_ACTIONS", os.environ.get("GITHUB_STEP_SUMMARY")):
            with self._guard("the GitHub summary"):
                from pytest_error_triage.report.github import publish

                publish(report, os.environ, write, Path(self._beginning.invocation.rootdir))
