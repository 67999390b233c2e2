"""Tell from a test's stored results whether it is flaky."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pytest_error_triage.model import History
from pytest_error_triage.store.results import RunResult
from pytest_error_triage.store.runs import RunRow

#: How many results `History.recent` holds.
RECENT = 20


class Entry(NamedTuple):
    """One run in the history of a test."""

    time: float
    #: "passed", "skipped", or the outcome of its record.
    outcome: str
    attempts: int = 1
    #: Seconds spent on waits and on the attempts that were thrown away.
    lost: float = 0.0
    summary: str = ""
    #: It failed here, and also passed on the same code, Python and packages.
    flaky: bool = False


def history_of(results: Sequence[tuple[RunRow, RunResult]]) -> History:
    failures, runs = _flaky_counts(results)
    recent = tuple(result.outcome for _, result in results[-RECENT:])
    return History(recent, failures.total(), sum(runs[key] for key in failures))


def entries_of(results: Sequence[tuple[RunRow, RunResult]]) -> list[Entry]:
    failures, _ = _flaky_counts(results)
    return [
        Entry(
            run.time,
            result.outcome,
            result.attempts,
            result.lost,
            result.summary,
            flaky=_counts_as_failure(result) and run.subject in failures,
        )
        for run, result in results
    ]


def _flaky_counts(
    results: Sequence[tuple[RunRow, RunResult]],
) -> tuple[Counter[object], Counter[object]]:
    """Count the failures on each code that the test also passed on, and the runs of that code."""
    passed = {run.subject for run, r in results if r.outcome in ("passed", "recovered")}
    ran = [(key, r) for run, r in results if (key := run.subject) in passed] if passed else []
    failures = Counter(key for key, result in ran if _counts_as_failure(result))
    runs = Counter(key for key, r in ran if r.outcome == "passed" or _counts_as_failure(r))
    return failures, runs


def _counts_as_failure(result: RunResult) -> bool:
    # A test that passes once its key has been set was never flaky.
    if result.permanent:
        return result.outcome == "recovered"
    return result.outcome not in ("passed", "skipped")
