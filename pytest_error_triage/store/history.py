"""Tell from a test's stored results whether it is flaky."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pytest_error_triage.model import History
from pytest_error_triage.store.packing import from_blob
from pytest_error_triage.store.results import Result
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
    #: It failed here, and also passed on the same code in the same environment.
    flaky: bool = False
    commit: str = ""
    environment: str = ""


def history_of(
    results: Sequence[tuple[RunRow, Result]], failing_on: object = None, *, recovered: bool = False
) -> History:
    """Sum up a test's results. `failing_on` is the code key of a failure that is not stored yet.

    If that failure `recovered`, it shows by itself that the test can pass on that code.
    """
    recent = tuple(result.outcome for _, result in results[-RECENT:])
    # Code on which it never passed is broken, and says nothing about how often it flakes.
    passed = _passed_on(results)
    if recovered and failing_on is not None:
        passed.add(failing_on)
    counted = [result for run, result in results if run.code_key in passed] if passed else []
    unstored = int(failing_on in passed)
    stored = list(filter(_counts_as_failure, counted))
    failures = len(stored) + unstored
    passes = sum(result.outcome == "passed" for result in counted)
    only_transient = bool(stored) and not unstored and all(result.transient for result in stored)
    return History(recent, failures, failures + passes if failures else 0, only_transient)


def entries_of(results: Sequence[tuple[RunRow, Result]]) -> list[Entry]:
    passed = _passed_on(results)
    return [
        Entry(
            run.time,
            result.outcome,
            result.attempts,
            result.lost,
            result.summary,
            flaky=_counts_as_failure(result) and run.code_key in passed,
            commit=from_blob(run.revision),
            environment=run.environment,
        )
        for run, result in results
    ]


def _passed_on(results: Sequence[tuple[RunRow, Result]]) -> set[object]:
    """Find the code on which a test passed, in what is known to be one environment."""
    passed: set[object] = set()
    jobs: dict[tuple[object, str], set[bool]] = {}
    for run, result in results:
        if result.passed:
            passed.add(run.code_key)
        if run.pipeline and result.outcome != "skipped":
            jobs.setdefault((run.code_key, run.pipeline), set()).add(result.passed)
    # Two jobs of one CI run that disagree may differ in something that cannot be seen.
    return passed - {code for (code, _), seen in jobs.items() if len(seen) > 1}


def _counts_as_failure(result: Result) -> bool:
    # A test that passes once its key has been set, or its database started, was never flaky.
    if result.external:
        return result.outcome == "recovered"
    return result.outcome not in ("passed", "skipped")
