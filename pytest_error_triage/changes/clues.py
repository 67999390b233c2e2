"""Read what a failure's own traceback and message say about a changed line."""

from __future__ import annotations

import keyword
import re
from pathlib import PurePosixPath
from typing import NamedTuple

from pytest_error_triage.changes.footprints import Footprint
from pytest_error_triage.changes.hunks import Hunk, is_code
from pytest_error_triage.classify import meanings
from pytest_error_triage.model import ErrorType, Record, Stop

#: The errors whose messages quote the name that is to blame.
_NAMING = r"NameError|AttributeError|Import|NotFound|KeyError|TypeError|FixtureLookup|NoReverse"
_QUOTED = r"""['"`]([\w./-]+)['"`]|(\w+)\(\)|\b(\w+)\.__\w+__\(\)"""
_LITERAL = r"""\d[\d.]*|"[^"\n]*"|'[^'\n]*'"""
#: Code that says where a service is, how long to wait for it, or who is asking.
_CONNECTION = (
    r"(?i)(?<![a-z])(port|host|url|uri|dsn|addr|address|endpoint|https?|timeout|deadline|proxy"
    r"|env|environ|getenv|key|token|auth|authorization|password|secret|headers?)(?![a-z])"
)
_EVERYWHERE = {
    *keyword.kwlist,
    *("self", "str", "int", "float", "bool", "bytes", "list", "dict", "tuple", "set", "object"),
    *("py", "127.0.0.1", ""),
}
#: A hunk with more new and lost words than this holds many by chance.
_MOST_WORDS = 16


class InTraceback(NamedTuple):
    #: The innermost of the hunk's lines that the traceback passes through, or 0.
    line: int = 0
    #: The error came from that very line.
    raised: bool = False
    #: The traceback passes through the changed function.
    near: bool = False


def is_from_outside(record: Record) -> bool:
    """Tell whether an error seems to come from outside the code: a service, a key, a package."""
    if record.verdict.error_type == "MemoryError":
        return False  # like a hang, it is as often the code's doing as the machine's
    outside = record.verdict.category in (ErrorType.TRANSIENT, ErrorType.PERMANENT)
    return outside and record.stop is not Stop.STAND_IN and not meanings.is_hang(record.verdict)


def is_local_wait(record: Record) -> bool:
    """Tell whether an error looks transient, though it names no service: a lock, or a timeout."""
    verdict = record.verdict
    is_transient = verdict.category is ErrorType.TRANSIENT
    return is_transient and not verdict.endpoint and meanings.is_about_waiting(verdict)


def alters_a_connection(change: Footprint) -> bool:
    """Tell whether a hunk changes an address, a time limit or a credential."""
    hunk = change.change
    if not isinstance(hunk, Hunk):
        return False
    old, new = hunk.removed_text, hunk.added_text
    if set(re.findall(_LITERAL, old)) == set(re.findall(_LITERAL, new)):
        words = _words(hunk.removed) ^ _words(hunk.added)
    else:
        words = {old, new}.union(*(found.names for found in change.definitions))
    return bool(re.search(_CONNECTION, " ".join(words)))


def in_traceback(hunk: Hunk, change: Footprint, record: Record) -> InTraceback:
    frames = record.failure.frames
    lines = [frame.line for frame in frames if frame.path == hunk.path]
    functions = [found for found in change.definitions if found.is_function]
    near = any(found.start <= line <= found.end for found in functions for line in lines)
    inside = [line for line in lines if hunk.added and hunk.start <= line <= hunk.end]
    if not inside:
        return InTraceback(near=near)
    is_innermost = (frames[-1].path, frames[-1].line) == (hunk.path, inside[-1])
    # An assertion only notices that something earlier went wrong.
    return InTraceback(inside[-1], is_innermost and not meanings.is_assertion(record.verdict), near)


def quoted_words(record: Record) -> set[str]:
    """Collect the names that an error complains of."""
    verdict = record.verdict
    words = {verdict.subject}
    if re.search(_NAMING, verdict.error_type) or verdict.subject:
        words.update(map("".join, re.findall(_QUOTED, verdict.message)))
    # Of "shop.cart" or "data/rates.json", the last part is the one that is missing.
    words |= {word.rpartition(mark)[2] for word in words for mark in "./"}
    return words.union(verdict.endpoint.replace("localhost", "").split(":")) - _EVERYWHERE


def words_taken_away(hunk: Hunk, change: Footprint) -> set[str]:
    """Name what may be missing or misshapen since a change, even for code that never ran it."""
    gone = PurePosixPath(hunk.renamed_from or hunk.path)
    if hunk.renamed_from or (hunk.whole and not hunk.added):
        return {gone.name, gone.parent.name if gone.stem == "__init__" else gone.stem}
    if not change.marks:
        return set()
    old, new = _words(hunk.removed), _words(hunk.added)
    words = old - new if len(old ^ new) <= _MOST_WORDS else change.names - new
    for found in change.definitions:
        if found.is_function:
            # A call that no longer fits a signature never gets into the function.
            if hunk.start < found.body_start and not found.is_within(hunk):
                is_constructor = found.names & {"__init__", "__new__"}
                words |= {found.owner} if is_constructor else found.names
        elif found.owner and not hunk.whole:
            words.add(found.owner)  # its fields decide what a class's objects have and take
    return words


def words_brought_in(hunk: Hunk, change: Footprint) -> set[str]:
    """Name what a change newly uses. That says something only of code that ran."""
    if not change.marks or (change.definitions and all(d.is_import for d in change.definitions)):
        return set()
    old, new = _words(hunk.removed), _words(hunk.added)
    return new - old if len(old ^ new) <= _MOST_WORDS else set()


def _words(lines: tuple[bytes, ...]) -> set[str]:
    text = b" ".join(line for line in lines if is_code(line)).decode("utf-8", "replace")
    return {*re.findall(r"\w+", text), *re.findall(r"\w[\w.-]+\w", text)}
