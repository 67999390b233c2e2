"""The private property in which a file keeps its verdicts and plans for a later merge."""

from __future__ import annotations

import json
from collections.abc import Callable
from enum import Enum
from functools import cache
from types import UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints
from xml.etree.ElementTree import Element

from pytest_error_triage.model import Cause, Record, digest
from pytest_error_triage.model.codec import decode, encode


class SavedRecord(NamedTuple):
    record: Record
    #: With a cause's first record: the cause without its records, and how many it had.
    plan: Cause | None = None
    tests: int = 0


def key_of(case: Element) -> str:
    """Name a testcase, for what a strict file has to keep on its suite."""
    return digest(case.get("classname", ""), case.get("name", ""))


def pack(saved: SavedRecord) -> str:
    """Leave out the tracebacks, which are in the file already."""
    attempts = (
        attempt._replace(failures=tuple(f._replace(text="") for f in attempt.failures))
        for attempt in saved.record.attempts
    )
    short = saved._replace(record=saved.record._replace(attempts=tuple(attempts)))
    return json.dumps(encode(short), separators=(",", ":"))


def unpack(packed: str) -> SavedRecord | None:
    """Return None for a property that is damaged."""
    try:
        saved = decode(SavedRecord, json.loads(packed))
    except (ValueError, TypeError, AttributeError, RecursionError):
        return None
    failed = _type_check(SavedRecord)(saved) and any(a.failures for a in saved.record.attempts)
    return saved if failed else None


def unpack_notes(packed: str) -> list[str]:
    try:
        notes = json.loads(packed)
    except (ValueError, RecursionError):
        return []
    return [note for note in notes if isinstance(note, str)] if isinstance(notes, list) else []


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
