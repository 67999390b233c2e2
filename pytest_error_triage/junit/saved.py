"""The private properties in which a file keeps its verdicts and its run, for a merge or an import.

Each is JSON, compressed and in base64: the failures of one run are much alike, and written out
they would make the file several times as large as pytest's own.
"""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Callable, Sequence
from enum import Enum
from functools import cache
from types import UnionType
from typing import Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin, get_type_hints
from xml.etree.ElementTree import Element

from pytest_error_triage.model import (
    Cause,
    Invocation,
    Record,
    Report,
    RunIdentity,
    RunResults,
    digest,
)
from pytest_error_triage.model.codec import decode, encode

T = TypeVar("T")

#: A longer value is spread over several properties. libxml2 refuses a start tag of over 10 MB.
PART_SIZE = 1_000_000
#: A value that unpacks to more bytes counts as damaged.
MOST_UNPACKED = 128 << 20


class SavedRecord(NamedTuple):
    record: Record
    #: With a cause's first record: the cause without its records, and how many it had.
    plan: Cause | None = None
    tests: int = 0
    #: The key of its testcase.
    key: str = ""

    def renamed(self, rename: Callable[[str], str]) -> SavedRecord:
        """Give the same entry, with each node id passed through `rename`."""
        record = self.record
        attempts = []
        for attempt in record.attempts:
            failures = [f._replace(needs=tuple(map(rename, f.needs))) for f in attempt.failures]
            attempts.append(attempt._replace(failures=tuple(failures)))
        needs = tuple(map(rename, record.needs))
        record = record._replace(
            nodeid=rename(record.nodeid), attempts=tuple(attempts), needs=needs
        )
        return self._replace(record=record)


class SavedRecords(NamedTuple):
    """The value of a suite's `triage.records`."""

    entries: tuple[SavedRecord, ...] = ()


class Worker(NamedTuple):
    name: str
    #: The node ids that it ran, in order.
    order: tuple[str, ...]


class SavedRun(NamedTuple):
    """The value of a suite's `triage.run`. A testcase's names do not give its exact node id."""

    identity: RunIdentity | None = None
    invocation: Invocation | None = None
    base: str = ""
    baseline: str = ""
    workers: tuple[Worker, ...] = ()
    #: The tests that were started and did not pass. This is shorter than a list of the passes.
    not_passed: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    #: The files that could be imported.
    collected: tuple[str, ...] = ()
    unfinished: bool = False
    unrun: int = 0
    status: int = 0

    @property
    def passed(self) -> set[str]:
        started = {nodeid for worker in self.workers for nodeid in worker.order}
        return started.difference(self.not_passed).union(self.collected)

    def renamed(self, rename: Callable[[str], str]) -> SavedRun:
        """Give the same run, with the node id of each test passed through `rename`."""
        workers = [Worker(name, tuple(map(rename, order))) for name, order in self.workers]
        return self._replace(
            workers=tuple(workers),
            not_passed=tuple(map(rename, self.not_passed)),
            skipped=tuple(map(rename, self.skipped)),
        )


def run_of(report: Report, results: RunResults) -> SavedRun:
    started = results.ran
    return SavedRun(
        report.run and report.run._replace(dotenv=""),  # a guess at a password could be checked
        report.invocation,
        report.base,
        report.baseline,
        workers=tuple(Worker(name, tuple(order)) for name, order in results.orders.items()),
        not_passed=tuple(sorted(started.difference(results.passed))),
        skipped=tuple(sorted(results.skipped)),
        collected=tuple(sorted(set(results.passed) - started)),
        unfinished=report.unfinished,
        unrun=report.unrun,
        status=report.status,
    )


def key_of(case: Element) -> str:
    return digest(case.get("classname", ""), case.get("name", ""))


def without_texts(record: Record) -> Record:
    """Leave out the tracebacks, which the file has, and the output, which is pytest's to add."""
    attempts = (
        attempt._replace(failures=tuple(f._replace(text="") for f in attempt.failures))
        for attempt in record.attempts
    )
    return record._replace(attempts=tuple(attempts), output="")


def pack(run: SavedRun) -> list[str]:
    """Return the values of the properties that hold a run."""
    return _parts(zlib.compress(_to_json(run)))


class RecordPacker:
    """Packs a `SavedRecords` one entry at a time, since thousands take much memory as JSON."""

    def __init__(self) -> None:
        self._compressor = zlib.compressobj()
        self._packed = bytearray()
        self._is_empty = True

    def add(self, entry: SavedRecord) -> None:
        before = b'{"entries":[' if self._is_empty else b","
        self._packed += self._compressor.compress(before + _to_json(entry))
        self._is_empty = False

    def close(self) -> list[str]:
        """Return the values of the properties that hold the entries. For none, there are none."""
        if self._is_empty:
            return []
        return _parts(self._packed + self._compressor.compress(b"]}") + self._compressor.flush())


def _to_json(value: SavedRecord | SavedRun) -> bytes:
    return json.dumps(encode(value), separators=(",", ":")).encode()


def _parts(packed: bytes | bytearray) -> list[str]:
    text = base64.b64encode(packed).decode()
    return [text[start : start + PART_SIZE] for start in range(0, len(text), PART_SIZE)]


def unpack(kind: type[T], parts: Sequence[str]) -> T | None:
    """Return None for properties that are missing or damaged."""
    try:
        data = zlib.decompressobj().decompress(base64.b64decode("".join(parts)), MOST_UNPACKED)
    except (ValueError, zlib.error):
        return None
    return from_json(kind, data)


def from_json(kind: type[T], text: str | bytes) -> T | None:
    """Return None for a text that is not a `kind`."""
    try:
        value = decode(kind, json.loads(text))
    except (ValueError, TypeError, AttributeError, RecursionError):
        return None
    return value if _type_check(kind)(value) else None  # type: ignore[arg-type]


@cache
def _type_check(kind: Any) -> Callable[[Any], bool]:
    """Make a check of a value's type. The codec trusts its input, and a file may hold anything."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (UnionType, Union):
        return lambda value: value is None or _type_check(arguments[0])(value)
    if origin is Literal:
        return lambda value: value in arguments
    if origin is tuple:
        return lambda value: all(map(_type_check(arguments[0]), value))
    if kind in (int, float):
        return lambda value: isinstance(value, (int, kind)) and abs(value) < 1e15
    if hasattr(kind, "_fields") and not issubclass(kind, Enum):
        checks = [_type_check(hint) for hint in get_type_hints(kind).values()]
        return lambda value: all(check(field) for check, field in zip(checks, value, strict=True))
    return lambda value: isinstance(value, kind)
