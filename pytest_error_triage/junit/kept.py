"""Verdicts that triage has written into a file before, which a merge must not lose."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from pytest_error_triage.junit.document import Kept
from pytest_error_triage.model import Attempt, Cause, ErrorType, Record, Report, Step
from pytest_error_triage.model.codec import decode, masked
from pytest_error_triage.plan import cause_id

#: More attempts than this in a property are not believed.
_MOST_ATTEMPTS = 1000


def load(packed: str, mask: Callable[[str], str]) -> Kept | None:
    """A `triage.record` property, or None if it is damaged or missing."""
    try:
        kept = decode(Kept, json.loads(packed))
    except (ValueError, TypeError, AttributeError, RecursionError):
        return None
    if not _fits(Kept)(kept) or not any(attempt.failures for attempt in kept.record.attempts):
        return None
    return masked(kept, mask)


def load_notes(packed: str) -> list[str]:
    try:
        notes = json.loads(packed)
    except (ValueError, RecursionError):
        return []
    return [note for note in notes if isinstance(note, str)] if isinstance(notes, list) else []


@cache
def _fits(kind: Any) -> Callable[[Any], bool]:
    """A test of a value's type. The codec trusts its input, which a file has not earned."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (UnionType, Union):
        return lambda value: value is None or _fits(arguments[0])(value)
    if origin is Literal:
        return lambda value: value in arguments
    if origin is tuple:
        return lambda value: all(map(_fits(arguments[0]), value))
    if kind is float:
        return lambda value: type(value) in (int, float) and math.fabs(min(value, 1e15)) < 1e15
    if hasattr(kind, "_fields") and not issubclass(kind, Enum):
        tests = [_fits(hint) for hint in get_type_hints(kind).values()]
        return lambda value: all(fits(field) for fits, field in zip(tests, value, strict=True))
    return lambda value: isinstance(value, kind)


def from_properties(record: Record, properties: Mapping[str, str]) -> Kept:
    """Put the readable properties over a fresh verdict, where `triage.record` is gone."""
    category = ErrorType.__members__.get(properties.get("category", "").strip().upper())
    if category is None:
        return Kept(record)
    words = {key: properties[key] for key in ("rule", "evidence") if properties.get(key)}
    attempts = [
        attempt._replace(
            failures=tuple(
                f._replace(verdict=f.verdict._replace(category=category, **words))  # type: ignore[arg-type]
                for f in attempt.failures
            )
        )
        for attempt in record.attempts
    ]
    stated = properties.get("attempts", "")
    total = min(int(stated), _MOST_ATTEMPTS) if stated.isdecimal() and len(stated) < 9 else 0
    unseen = [Attempt(attempts[0].failures)] * (total - len(attempts))
    record = record._replace(
        attempts=(*unseen, *attempts),
        stop=record.stop if category is ErrorType.TRANSIENT and not unseen else None,
        cause=properties.get("cause", ""),
    )
    if text := properties.get("fix_plan", "").partition(" (risk: ")[0]:
        return Kept(record, Cause(cause_id(record), category, "", "", (), "", Step(text)))
    return Kept(record)


def with_plans(report: Report, kept: Iterable[Kept]) -> Report:
    """Restore the plans that were made beside the source and the history, which a merge lacks."""
    earlier: dict[str, tuple[Cause, int]] = {}
    for entry in kept:
        if entry.plan:
            earlier.setdefault(entry.plan.id, (entry.plan, entry.tests))
    causes = (_restored(c, *earlier[c.id]) if c.id in earlier else c for c in report.causes)
    return report._replace(causes=tuple(causes))


def _restored(cause: Cause, earlier: Cause, tests: int) -> Cause:
    if tests == len(cause.records):
        return earlier._replace(records=cause.records)
    # A new escalation is preferred, because it counts the tests of every shard.
    return cause._replace(
        step=earlier.step or cause.step,
        escalation=cause.escalation or earlier.escalation,
        command=earlier.command or cause.command,
        age=earlier.age,
    )
