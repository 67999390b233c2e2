"""Convert values to and from the bytes that the store's columns hold."""

from __future__ import annotations

import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from pytest_error_triage.model import Cause, Record, Report
from pytest_error_triage.model.codec import encode

_VALUES_PER_QUERY = 900


def to_blob(text: str) -> bytes:
    """Encode a node id or a path. It may hold lone surrogates, which SQLite's text cannot."""
    return text.encode("utf-8", "surrogatepass")


def from_blob(data: bytes) -> str:
    try:
        return data.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:  # it is damaged
        return data.decode("utf-8", "replace")


def rows_of(db: sqlite3.Connection, select: str, nodeids: Iterable[str]) -> Iterator[Any]:
    """Run a SELECT for the rows of these node ids, as many at a time as one query may take."""
    wanted = list(map(to_blob, nodeids))
    for start in range(0, len(wanted), _VALUES_PER_QUERY):
        some = wanted[start : start + _VALUES_PER_QUERY]
        yield from db.execute(f"{select} WHERE nodeid IN ({','.join('?' * len(some))})", some)


def compress(data: bytes) -> bytes:
    return zlib.compress(data, 1)


def decompress(data: bytes | None) -> bytes | None:
    """Return None for a missing or damaged value, so that it costs nothing but itself."""
    try:
        return zlib.decompress(data or b"")
    except (zlib.error, TypeError):
        return None


def pack(value: object) -> bytes:
    return compress(json.dumps(value, separators=(",", ":")).encode())


def pack_report(report: Report) -> bytes:
    """Pack it a record at a time. As one piece of JSON, it would be the peak of a run's memory."""
    compressor, packed = zlib.compressobj(1), bytearray()
    for piece in _json_pieces(report):
        packed += compressor.compress(piece.encode())
    return bytes(packed + compressor.flush())


def _json_pieces(value: Report | Cause | Record) -> Iterator[str]:
    if isinstance(value, Record):
        yield json.dumps(encode(value), separators=(",", ":"))
        return
    name = "causes" if isinstance(value, Report) else "records"
    without: dict[str, Any] = {name: ()}
    rest = encode(value._replace(**without))
    rest.pop(name, None)
    # The list comes last, and is left open.
    yield json.dumps(rest | {name: []}, separators=(",", ":")).removesuffix("]}")
    for number, member in enumerate(getattr(value, name)):
        if number:
            yield ","
        yield from _json_pieces(member)
    yield "]}"


def unpack(data: bytes | None, default: Any) -> Any:
    text = decompress(data)
    return json.loads(text) if text else default
