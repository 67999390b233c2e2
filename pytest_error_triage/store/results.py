"""Keep the result of each test in each run, and the order in which the tests ran."""

from __future__ import annotations

import itertools
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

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

#: A result is stored as its place in this tuple, so a new one goes last. 0 means "did not run".
_OUTCOMES = ("", "passed", "skipped", "recovered", "failed", "escalated", "quarantined")
_EXTERNAL, _TRANSIENT = 0x80, 0x40


class Result(NamedTuple):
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
    #: The same for two failures with the same error.
    signature: str = ""

    @property
    def passed(self) -> bool:
        return self.outcome in ("passed", "recovered")


PASSED, SKIPPED = Result("passed"), Result("skipped")
_BY_BYTE = {
    place | external | transient: Result(outcome, bool(external), bool(transient))
    for place, outcome in enumerate(_OUTCOMES)
    for external in (0, _EXTERNAL)
    for transient in (0, _TRANSIENT)
    if outcome
}
_BYTES = {result[:3]: byte for byte, result in _BY_BYTE.items()}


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
    db: sqlite3.Connection, run: RunRow, results: Mapping[str, Result], *, baseline: bool
) -> None:
    """Store a run's results. Its passes serve as a `baseline` only if it knew what it ran."""
    number = _numbered(db, results)
    first = min(number.values(), default=0)
    outcomes = bytearray(max(number.values(), default=0) - first + 1)
    failures, passes = {}, []
    for nodeid, result in results.items():
        outcomes[number[nodeid] - first] = _BYTES[result[:3]]
        if result.passed:
            passes.append(number[nodeid])
        if result.outcome not in ("passed", "skipped"):
            details = result._replace(lost=round(result.lost, 3))
            failures[number[nodeid]] = details[3:]
    row = (run.id, first, compress(bytes(outcomes)), pack(failures))
    db.execute("INSERT INTO results VALUES (?, ?, ?, ?)", row)
    if baseline:
        _move_baselines(db, run, passes)


def _move_baselines(db: sqlite3.Connection, run: RunRow, tests: Iterable[int]) -> None:
    """Make a run the baseline of these tests, unless they have passed in a later one."""
    query = """INSERT INTO baselines SELECT ?, number, ? FROM tests WHERE number BETWEEN ? AND ?
        ON CONFLICT (environment, test) DO UPDATE SET run = excluded.run
        WHERE run NOT IN (SELECT id FROM runs WHERE time > ?)"""
    db.executemany(query, [(run.environment, run.id, *span, run.time) for span in _spans(tests)])


def last_passes(db: sqlite3.Connection, environment: str) -> dict[int, set[str]]:
    """Sort the tests by their baselines.

    That is a test's last pass in this environment, or else its last pass anywhere.
    """
    query = """SELECT nodeid, run FROM baselines JOIN tests ON number = test JOIN runs ON id = run
        ORDER BY baselines.environment = ?, time, id"""
    tests: dict[int, set[str]] = {}
    for nodeid, run in dict(db.execute(query, (environment,))).items():
        tests.setdefault(run, set()).add(from_blob(nodeid))
    return tests


def _spans(numbers: Iterable[int]) -> Iterator[tuple[int, int]]:
    """Give the first and last of each unbroken stretch of numbers. A green run has just one."""
    members = set(numbers)
    firsts = sorted(number for number in members if number - 1 not in members)
    lasts = sorted(number for number in members if number + 1 not in members)
    return zip(firsts, lasts, strict=True)


def add_orders(db: sqlite3.Connection, run: int, ran: Mapping[str, Sequence[str]]) -> None:
    number = _numbered(db, set().union(*ran.values()))
    numbered = {worker: [number[nodeid] for nodeid in order] for worker, order in ran.items()}
    db.execute("INSERT INTO orders VALUES (?, ?)", (run, pack(numbered)))


def orders(db: sqlite3.Connection, run: int) -> dict[str, list[str]]:
    [data] = db.execute("SELECT data FROM orders WHERE run = ?", (run,)).fetchone() or [None]
    return {worker: list(names(db, tests)) for worker, tests in unpack(data, {}).items()}


def outcomes(db: sqlite3.Connection, run: int) -> dict[str, str]:
    """Read the outcome of every test of one run."""
    found = {}
    for first, packed in db.execute("SELECT first, outcomes FROM results WHERE run = ?", (run,)):
        codes = decompress(packed) or b""
        query = "SELECT number, nodeid FROM tests WHERE number >= ? AND number < ?"
        for number, nodeid in db.execute(query, (first, first + len(codes))):
            if result := _BY_BYTE.get(codes[number - first]):
                found[from_blob(nodeid)] = result.outcome
    return found


def failed_tests(db: sqlite3.Connection) -> Iterator[str]:
    """Name the tests that failed at least once in the kept runs."""
    rows = db.execute("SELECT failures FROM results")
    return names(db, sorted({int(number) for [data] in rows for number in unpack(data, ())}))


def read(
    db: sqlite3.Connection, nodeids: Iterable[str], *, details: bool
) -> dict[str, list[tuple[RunRow, Result]]]:
    """Read the kept results of these tests, oldest first.

    Without `details`, a result has only its outcome and its two flags, which is much quicker.
    """
    wanted = numbers(db, nodeids)
    found: dict[str, list[tuple[RunRow, Result]]] = {}
    query = f"""SELECT first, outcomes, {"failures" if details else "NULL"},
        {", ".join(RunRow._fields)} FROM results JOIN runs ON id = run ORDER BY time, id"""
    for first, packed, packed_failures, *fields in db.execute(query) if wanted else ():
        run, outcomes = RunRow(*fields), decompress(packed) or b""
        failures, end = unpack(packed_failures, {}), first + len(outcomes)
        for nodeid, number in wanted.items():
            if first <= number < end and (result := _BY_BYTE.get(outcomes[number - first])):
                if failures and (rest := failures.get(str(number))):
                    result = Result(result.outcome, result.external, result.transient, *rest)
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
