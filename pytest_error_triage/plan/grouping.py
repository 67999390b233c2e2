"""Decide which failures share a cause, by their errors."""

from __future__ import annotations

import linecache
import re
from pathlib import Path

from pytest_error_triage.classify import endings, meanings
from pytest_error_triage.model import ErrorType, Failure, Frame, Record, Stop, digest
from pytest_error_triage.model.nodeids import file_of, without_parameters
from pytest_error_triage.system.layout import is_test_code

#: What differs between two runs of the same failure: ids, addresses, ports, scratch folders.
_VOLATILE = r"0x[0-9a-fA-F]+|[0-9a-f]{8}-[0-9a-f-]{27}|:[3-6]\d{4}\b|\d+\.\d{3,}|pytest-\d+\S*"
#: What differs between two inputs that meet the same bug.
_VALUES = r"""'[^'\n]*'|"[^"\n]*"|0x[0-9a-fA-F]+|-?\d[\d.,]*"""
_IN_BRACES = r"(?<=\{)[^{}]*(?=\})"
_IN_PARENTHESES = r"(?<=\()[^()]*(?=\))"
#: Errors that name the same absent thing from every place that asks for it.
_ABSENT = r"cannot import name '\w+' from '[\w.]+'|module '[\w.]+' has no attribute '\w+'"


def cause_id(record: Record, root: Path | None = None) -> str:
    """Name a record's cause. Given the project's `root`, the name stays when lines move."""
    if record.cause:
        return record.cause
    key = _key(record)
    parts = (_by_text(part, root) if root and isinstance(part, Frame) else part for part in key)
    return digest(record.verdict.category, *parts)


def _by_text(frame: Frame, root: Path) -> object:
    """Know a line by its function, its text, and how many like it come before it there."""
    lines = linecache.getlines(str(root / frame.path))
    if not 0 < frame.line <= len(lines):
        return frame
    text, start = lines[frame.line - 1].strip(), frame.line - 1
    heading = f"def {frame.function.rpartition('.')[2]}("
    while start and heading not in lines[start]:
        start -= 1
    twins = sum(line.strip() == text for line in lines[start : frame.line - 1])
    # Two classes of one file may have a method of the same name.
    namesakes = sum(heading in line for line in lines[:start]) if lines[start][:1].isspace() else 0
    return frame.path, frame.function, namesakes, text, twins


def _key(record: Record) -> tuple[object, ...]:
    failure = record.failure
    verdict, where = failure.verdict, failure.where
    if meanings.is_package_warning(verdict):
        return verdict.rule, verdict.subject, verdict.error_type
    if record.kind == "run":
        return (record.nodeid,)
    if meanings.is_dead_server(verdict):
        return verdict.rule, verdict.subject
    if verdict.category is ErrorType.TRANSIENT and record.stop is not Stop.STAND_IN:
        return failure.service
    # One missing thing is one cause, wherever it is missed.
    if verdict.subject and meanings.is_missing_thing(verdict):
        return verdict.rule, verdict.subject
    if verdict.category is ErrorType.PERMANENT and (verdict.subject or verdict.endpoint):
        return verdict.rule, verdict.subject, verdict.endpoint
    if absent := re.match(_ABSENT, verdict.message):
        return (absent[0],)
    if where is None:
        # Nothing shows that two such failures have more in common than their words.
        return (without_parameters(record.nodeid),)
    if verdict.error_type == "NameError":
        return where.path, verdict.subject or verdict.message
    if meanings.is_assertion(verdict):
        return where, place(failure)
    # One `raise` may serve several bugs. Its first words tell them apart; the rest is detail.
    words = re.findall(r"\w+", re.sub(_VALUES, "", verdict.message.partition("\n")[0]))
    return where, verdict.error_type, words[:2]


def place(failure: Failure) -> Frame | None:
    """Say where to look. A suite's shared check fails for as many reasons as it has callers."""
    where = failure.where
    in_suite = where and (is_test_code(where.path) or "testing" in where.path.split("/"))
    return failure.frames[0] if in_suite and meanings.is_assertion(failure.verdict) else where


def where_to_look(record: Record) -> str:
    """Name the service that a person has to see to, or else the place in the code."""
    if record.outcome == "escalated" and record.verdict.endpoint:
        return record.verdict.endpoint
    return str(
        place(record.failure) or ("the run" if record.kind == "run" else file_of(record.nodeid))
    )


def same_error(one: Failure, other: Failure) -> bool:
    """Tell whether an error is the same, though its line moved or a port was drawn anew."""
    return one == other or _essence(_with_sorted_sets(one)) == _essence(_with_sorted_sets(other))


def _with_sorted_sets(failure: Failure) -> Failure:
    """Sort what a cause lists in brackets, since each process prints a set in its own order."""
    verdict = failure.verdict
    # In an assertion, the order of a tuple or of arguments may be the very thing that is wrong.
    listing = _IN_BRACES if meanings.is_assertion(verdict) else f"{_IN_BRACES}|{_IN_PARENTHESES}"
    cause = re.sub(listing, lambda found: ", ".join(sorted(found[0].split(", "))), verdict.cause)
    return failure._replace(verdict=verdict._replace(cause=cause))


def signature(failure: Failure) -> str:
    """Give a short text that two failures share if they have the same error."""
    return digest(*_essence(failure))


def _essence(failure: Failure) -> tuple[object, ...]:
    verdict, where = failure.verdict, failure.where
    if endings.is_death(verdict):
        # How much is known of a death depends on who watched it: a parent sees the signal.
        return verdict.rule, endings.is_crash(verdict)
    code = (where.path, where.function) if where else ()
    words = re.sub(_VOLATILE, "", verdict.cause)
    return verdict.category, verdict.rule, verdict.error_type, words, code
