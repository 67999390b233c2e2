"""One record for each test or file that failed, from the reports that reach the ledger."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

from pytest_error_triage.model import Attempt, Frame, Kind, Record, digest
from pytest_error_triage.model.codec import decode, masked
from pytest_error_triage.runner import private
from pytest_error_triage.runner.run import RECORD, Run, worker_of

if TYPE_CHECKING:
    from pytest_error_triage.runner.run import Parcel


class Records:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._records: dict[str, Record] = {}
        self._junit = private.junit_writer(run.config)

    def note(self, report: Any, name: str) -> str:
        """Take a report's record, if it carries one, and mark its testcase in the JUnit file.

        Gives the record's name, which for a folder is that of its conftest.py.
        """
        if parcel := vars(report).pop(RECORD, None):
            record = _opened(parcel)
            name = record.nodeid if report.when == "collect" else name
            # A test can run twice, as under --dist=each. A pass never replaces a failure.
            if name not in self._records or record.outcome != "recovered":
                self._records[name] = record._replace(nodeid=name, worker=worker_of(report))
        if self._junit and report.when == "teardown":
            report.user_properties.append(("triage.id", digest(name)))
        elif self._junit:
            private.stamp(self._junit, report, "triage.id", digest(name))
        return name

    def note_recovered(self, parcel: Parcel) -> None:
        """Take a worker's record of a file that was imported on a rerun."""
        self._run.recovered.append(_opened(parcel))

    def masked(self, failed: dict[str, Any]) -> list[Record]:
        """All of them, also for the `failed` reports that carried none."""
        found = {record.nodeid: record for record in self._run.recovered} | self._records
        for name, report in failed.items():
            if name not in found or found[name].outcome == "recovered":
                found[name] = self._from_text(report, name)
        mask = cache(self._run.mask)
        return [masked(record, mask) for record in found.values()]

    def _from_text(self, report: Any, name: str) -> Record:
        """A crashed worker, or a plugin that runs tests in its own way, leaves only text."""
        kind: Kind = "collection" if report.when == "collect" else "test"
        phase = report.when if report.when in ("setup", "teardown", "collect") else "call"
        failure = self._run.engine.judge(None, phase, None, report.longreprtext)
        if not failure.frames:
            path, _, function = name.partition("[")[0].partition("::")
            failure = failure._replace(frames=(Frame(path, 0, function),))
        return Record(name, (Attempt((failure,)),), kind=kind, worker=worker_of(report))


def _opened(parcel: Parcel) -> Record:
    return parcel if isinstance(parcel, Record) else decode(Record, parcel)
