"""End a run: record its results, and send the report to the files, the hooks and the terminal."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from pytest_error_triage.changes.identity import for_storage
from pytest_error_triage.config.load import load_settings
from pytest_error_triage.config.settings import Settings, SettingsError
from pytest_error_triage.model import Failure, History, Record, Report, RunResults
from pytest_error_triage.recording.moves import with_moves
from pytest_error_triage.recording.past import is_cut_off
from pytest_error_triage.recording.recorder import CARDS, Planned, Recorder
from pytest_error_triage.recording.suspects import with_suspects
from pytest_error_triage.runner import private
from pytest_error_triage.runner.beginning import Code
from pytest_error_triage.runner.outputs import Outputs
from pytest_error_triage.runner.quarantine import QuarantinePlugin
from pytest_error_triage.runner.run import Run
from pytest_error_triage.store.database import SetAside, StoreError
from pytest_error_triage.text.phrases import count, duration

CHANGES = "looking for what changed"
#: The options that name a file which the run writes.
_OUTPUTS = ("xmlpath", "triage_report", "htmlpath", "report_log")


class Publisher:
    def __init__(self, run: Run, code: Code | None) -> None:
        self._run, self._code = run, code
        self._guard = run.faults.guard
        self._outputs: Outputs | None = None
        self._results = RunResults()
        self._shown = False
        self._environ = dict(os.environ) if run.options.triage_why else {}
        self.quarantine: QuarantinePlugin | None = None
        #: None until the run has been published.
        self.report: Report | None = None
        #: The run has a report, but there was too little memory left to store it.
        self.lacked_memory = False

    def add_notes(self, session: pytest.Session) -> bool:
        """Add triage's own remarks. Tell whether they have turned the run red."""
        run, quarantine = self._run, self.quarantine
        results = run.journal.tally.results()
        if quarantine:
            with self._guard("the quarantine"):
                for note in quarantine.notes(results.ran, results.passed, self._histories):
                    run.journal.add("note", run.mask(note))
        flaky = [record.nodeid for record in results.records if record.outcome == "recovered"]
        flaky = [nodeid for nodeid in flaky if not (quarantine and quarantine.in_force(nodeid))]
        if not (flaky and run.options.triage_fail_on_flaky):
            return False
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
        needed = f"{count(len(flaky), 'test')} needed a rerun"
        run.journal.add("note", f"--triage-fail-on-flaky: {needed}.")
        return True

    def _histories(self, nodeids: Sequence[str]) -> Mapping[str, History]:
        if self._run.store:
            with self._guard(CARDS):
                return self._run.store.histories(nodeids)
        return {}

    def publish(self) -> None:
        """Record the journal, which has ended, and write the files."""
        run = self._run
        results = run.journal.tally.results()
        invocation = results.invocation._replace(seconds=run.seconds())
        results = results._replace(records=run.masked_again(results.records), invocation=invocation)
        recorder = self._recorder(results)
        if self._code:
            with self._guard(CHANGES):
                results = self._with_code(results, self._code)
                results = self._with_suspects(results, self._code, recorder)
        if run.store and run.runs_tests:
            with self._guard("comparing with the last run"), suppress(StoreError):
                results = with_moves(results, run.store)  # storing will say what is wrong
        planned = recorder.plan([results])
        self._results = results
        # --collect-only or --setup-plan is not a run to remember.
        if results.records or (results.orders and run.runs_tests):
            self._store(recorder, planned)
        self._send(self._proven(planned))

    def _proven(self, planned: Planned) -> Report:
        run, seconds = self._run, self._run.options.triage_why
        # Whoever has interrupted a run does not want to wait for experiments on it.
        was_stopped = any(map(is_cut_off, planned.report.records))
        if seconds and planned.report.causes and run.runs_tests and not was_stopped:
            with self._guard("--triage-why"):
                from pytest_error_triage.runner.proving import proven

                # The job may be killed meanwhile, and pytest's own JUnit file is not masked yet.
                self._write(planned.report, final=False)
                run.say(f"triage: proving the causes, for {duration(seconds)} at most")
                return proven(
                    planned, run.store, run.root, run.settings_file, self._environ, seconds
                )
        return planned.report

    def amend(self, record: Record, status: int) -> None:
        """Publish again, since a run that was green has turned red on its way out."""
        results, record = self._results._replace(status=status), self._run.masked(record)
        self._shown = False
        self._send(self._recorder(results).amend(results, record))

    def _recorder(self, results: RunResults) -> Recorder:
        run = self._run
        settings = self._repair_settings() if results.records else run.settings
        return Recorder(
            run.root, run.store, settings, mask=run.mask, repairs=self._repairs, guard=self._guard
        )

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

    def _with_code(self, results: RunResults, code: Code) -> RunResults:
        run = self._run
        named = filter(None, (getattr(run.options, name, None) for name in _OUTPUTS))
        outputs = [run.path(str(name)) for name in named]
        snapshot = code.snapshot.with_stale(run.journal.tally.stale)
        identity, contents = for_storage(snapshot, run.root, run.mask, outputs)
        return results._replace(identity=identity, contents=contents)

    def _with_suspects(self, results: RunResults, code: Code, recorder: Recorder) -> RunResults:
        run, tally = self._run, self._run.journal.tally
        red = any(record.outcome in ("failed", "escalated") for record in results.records)
        if not red and code.baselines.problem and run.options.triage_base:
            run.faults.warnings["base"] = code.baselines.problem
        if not (results.records and results.identity):
            return results
        return with_suspects(
            results,
            recorder.past(results),
            code.baselines,
            marks=tally.marks,
            traced=tally.traced,
            written=dict(set(code.snapshot.identity.edits) - set(results.identity.edits)),
            mask=run.mask,
        )

    def _store(self, recorder: Recorder, planned: Planned) -> None:
        with self._guard(CARDS):
            try:
                recorder.store([planned])
            except SetAside as corrupt:
                self._run.faults.note(CARDS, corrupt)
                recorder.store([planned])
            except MemoryError:
                self.lacked_memory = True
                raise

    def _send(self, report: Report) -> None:
        run, self.report = self._run, report
        self._write(report, final=report.result != "success")  # it may yet turn red
        with self._guard("the pytest_error_triage_report hook"):
            run.config.hook.pytest_error_triage_report(report=report, config=run.config)

    def _write(self, report: Report, *, final: bool) -> None:
        run = self._run
        if self._outputs is None:
            beginning = run.journal.tally.beginning
            if writer := private.junit_writer(run.config):  # a conftest may have named the file
                beginning = beginning._replace(junit=str(Path(writer.logfile)))
            if named := run.options.triage_report:
                beginning = beginning._replace(report=str(run.path(named)))
            verbosity, brief = getattr(run.options, "verbose", 0), run.options.triage_brief
            beginning = beginning._replace(verbosity=verbosity, brief=brief)
            self._outputs = Outputs(beginning, run.mask, self._guard)
        self._outputs.write(report, self._results, strict=run.settings.junit.strict, final=final)

    def show(self, writer: Any) -> None:
        """Print the report once, with pytest's TerminalWriter, which knows width and colours."""
        if self.report and self._outputs and not self._shown:
            self._shown = True
            self._outputs.show(
                self.report, writer.write, colour=writer.hasmarkup, width=writer.fullwidth
            )

    def show_without_summary(self) -> None:
        """Print what pytest's summary has not carried, as after an error in a hook."""
        run = self._run
        if self.report and self.report.causes and self.report.status != pytest.ExitCode.USAGE_ERROR:
            with suppress(OSError, ValueError), private.uncaptured(run.config):
                writer = private.early_writer(run.options, sys.stdout)
                self.show(writer)
                writer.flush()
        run.print_warnings()

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # after pytest's list of failures
    def pytest_terminal_summary(self, config: pytest.Config) -> Generator[None, object, object]:
        if self._outputs and self.report and self._outputs.prepare_brief(self.report):
            private.silence_summary(config)
        result = yield
        self.show(config.get_terminal_writer())
        self._run.print_warnings()
        return result
