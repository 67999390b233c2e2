"""Keep the result of each test in each run, and the order in which the tests ran."""

from __future__ import annotations

import itertools
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pytest_error_triage.model import ErrorType, Record, Report, Stop
from pytest_error_triage.store.packing import (
    compress,
    decompress,
    from_blob,
    pack,
    rows_of,
    to_blob,
    unpack,
)
from pytest_error_triage.store.runs import RunRow
from pytest_error_triage.text.phrases import one_line

#: A result is stored as its place in this tuple, so a new one goes last. 0 means "did not run".
_OUTCOMES = ("", "passed", "skipped", "recovered", "failed", "escalated", "quarantined")
_EXTERNAL, _TRANSIENT = 0x80, 0x40


class RunResult(NamedTuple):
    """How one test fared in one run."""

    #: "passed", "skipped", or the outcome of its record.
    outcome: str
    #: It failed for want of access or a setting, or in an outage. That is no sign of flakiness.
    external: bool = False
    transient: bool = False
    attempts: int = 1
    #: Seconds spent on waits and on the attempts that were thrown away.
    lost: float = 0.0
    summary: str = ""


PASSED, SKIPPED = RunResult("passed"), RunResult("skipped")
_BY_BYTE = {
    place | external | transient: RunResult(outcome, bool(external), bool(transient))
    for place, outcome in enumerate(_OUTCOMES)
    for external in (0, _EXTERNAL)
    for transient in (0, _TRANSIENT)
    if outcome
}
_BYTES = {result[:3]: byte for byte, result in _BY_BYTE.items()}


def results_of(report: Report) -> dict[str, RunResult]:
    """Give the result of each test that failed at least once."""
    # A service that stayed down for one test's reruns, and went on to fail others, had an outage.
    down = {record.failure.service for record in report.records if record.stop is Stop.BREAKER}
    return {record.nodeid: _result_of(record, down) for record in report.records}


def _result_of(record: Record, down: Collection[tuple[str, str]]) -> RunResult:
    verdict, attempts = record.verdict, record.attempts
    lost = record.waited + sum(attempt.seconds for attempt in attempts[:-1])
    external = verdict.category is ErrorType.PERMANENT or record.failure.service in down
    transient, summary = verdict.category is ErrorType.TRANSIENT, one_line(verdict.cause)
    return RunResult(record.outcome, external, transient, len(attempts), lost, summary)


def numbers(db: sqlite3.Connection, nodeids: Iterable[str]) -> dict[str, int]:
    """Look up the number of each of these tests that the store knows."""
    rows = rows_of(db, "SELECT nodeid, number FROM tests", nodeids)
    return {from_blob(name): number for name, number in rows}


def names(db: sqlite3.Connection, tests: Iterable[int]) -> Iterator[str]:
    for number in tests:
        for [name] in db.execute("SELECT nodeid FROM tests WHERE number = ?", (number,)):
            yield from_blob(name)


def _numbered(db: sqlite3.Connection, nodeids: Collection[str]) -> dict[str, int]:
    """Return the number of each test, and give one to those that have none."""
    found = numbers(db, nodeids)
    [[last]] = db.execute("SELECT coalesce(max(number), 0) FROM tests")
    new = list(enumerate(sorted(name for name in nodeids if name not in found), last + 1))
    rows = ((number, to_blob(name)) for number, name in new)
    db.executemany("INSERT INTO tests (number, nodeid) VALUES (?, ?)", rows)
    found.update((name, number) for number, name in new)
    return found


def add(
    db: sqlite3.Connection, run: RunRow, results: Mapping[str, RunResult], *, baseline: bool
) -> None:
    """Store a run's results. Its passes serve as a `baseline` only if it knew what it ran."""
    number = _numbered(db, results)
    first = min(number.values(), default=0)
    outcomes = bytearray(max(number.values(), default=0) - first + 1)
    failures, passes = {}, []
    for nodeid, result in results.items():
        outcomes[number[nodeid] - first] = _BYTES[result[:3]]
        if result.outcome in ("passed", "recovered"):
            passes.append(number[nodeid])
        if result.outcome not in ("passed", "skipped"):
            failures[number[nodeid]] = (result.attempts, round(result.lost, 3), result.summary)
    row = (run.id, first, compress(bytes(outcomes)), pack(failures))
    db.execute("INSERT INTO results VALUES (?, ?, ?, ?)", row)
    later = "SELECT id FROM runs WHERE time > ?"
    spans = [(run.id, run.time, *span) for span in _spans(passes)]
    for column in ("last_pass", "baseline") if baseline else ("last_pass",):
        query = f"""UPDATE tests SET {column} = ?
            WHERE coalesce({column}, 0) NOT IN ({later}) AND number BETWEEN ? AND ?"""
        db.executemany(query, spans)


def _spans(numbers: Iterable[int]) -> Iterator[tuple[int, int]]:
    """Give the first and last of each unbroken stretch of numbers. A green run has just one."""
    members = set(numbers)
    firsts = sorted(number for number in members if number - 1 not in members)
    lasts = sorted(number for number in members if number + 1 not in members)
    return zip(firsts, lasts, strict=True)


def add_orders(db: sqlite3.Connection, run: int, orders: Mapping[str, Sequence[str]]) -> None:
    number = _numbered(db, set().union(*orders.values()))
    numbered = {worker: [number[nodeid] for nodeid in order] for worker, order in orders.items()}
    db.execute("INSERT INTO orders VALUES (?, ?)", (run, pack(numbered)))


def order(db: sqlite3.Connection, run: int, worker: str) -> list[str]:
    [data] = db.execute("SELECT data FROM orders WHERE run = ?", (run,)).fetchone() or [None]
    return list(names(db, unpack(data, {}).get(worker, ())))


def failed_tests(db: sqlite3.Connection) -> Iterator[str]:
    """Name the tests that failed at least once in the kept runs."""
    rows = db.execute("SELECT failures FROM results")
    return names(db, sorted({int(number) for [data] in rows for number in unpack(data, ())}))


def read(
    db: sqlite3.Connection, nodeids: Iterable[str], *, details: bool
) -> dict[str, list[tuple[RunRow, RunResult]]]:
    """Read the kept results of these tests, oldest first.

    Without `details`, a result has only its outcome and its two flags, which is much quicker.
    """
    wanted = numbers(db, nodeids)
    found: dict[str, list[tuple[RunRow, RunResult]]] = {}
    query = f"""SELECT first, outcomes, {"failures" if details else "NULL"},
        {", ".join(RunRow._fields)} FROM results JOIN runs ON id = run ORDER BY time, id"""
    for first, packed, packed_failures, *fields in db.execute(query) if wanted else ():
        run, outcomes = RunRow(*fields), decompress(packed) or b""
        failures, end = unpack(packed_failures, {}), first + len(outcomes)
        for nodeid, number in wanted.items():
            if first <= number < end and (result := _BY_BYTE.get(outcomes[number - first])):
                if failures and (rest := failures.get(str(number))):
                    result = RunResult(result.outcome, result.external, result.transient, *rest)
                found.setdefault(nodeid, []).append((run, result))
    return found


def tests_in_use(db: sqlite3.Connection) -> set[int]:
    """Find the numbers of the tests that a kept result or order names."""
    used: set[int] = set()
    for first, packed in db.execute("SELECT first, outcomes FROM results"):
        used.update(itertools.compress(itertools.count(first), decompress(packed) or b""))
    for [data] in db.execute("SELECT data FROM orders"):
        used.update(*unpack(data, {}).values())
    return used
