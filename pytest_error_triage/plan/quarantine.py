"""Match tests to quarantine entries, and say when an entry is out of date."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache

from pytest_error_triage.model import History, Quarantine
from pytest_error_triage.model.nodeids import card_id, file_of, is_concealed, without_parameters
from pytest_error_triage.text.phrases import count

#: At most this many entries are named for each kind of note.
_NAMED = 3
#: After this many passes in a row, the note advises ending the quarantine.
_STEADY = 10
#: An entry that starts with this names one test, letter for letter.
_EXACTLY = "="


def covers(entry: Quarantine, nodeid: str) -> bool:
    """Tell whether an entry names this test, or its function, class, file or folder."""
    named = entry.test.removeprefix(_EXACTLY)
    if not is_exact(entry) and _pattern(named)(nodeid):
        return True
    if is_concealed(named) or is_concealed(nodeid):
        same_function = without_parameters(named) == without_parameters(nodeid)
        return same_function and card_id(named) == card_id(nodeid)
    return named == nodeid


def is_exact(entry: Quarantine) -> bool:
    """Tell whether `*` and `?` stand for themselves in an entry, as in a concealed id's `***`."""
    return entry.test.startswith(_EXACTLY) or is_concealed(entry.test)


def file_named_by(entry: Quarantine) -> str:
    return file_of(entry.test.removeprefix(_EXACTLY))


def entry_for(nodeid: str) -> str:
    """Give the `test` of an entry that covers this test and no other."""
    # No other test's id starts with a function's, but parameters can hold any text.
    is_plain_function = re.fullmatch(r"\w[\w./-]*\.py(?:::\w+)+", nodeid)
    return nodeid if is_plain_function else _EXACTLY + nodeid


def in_force(entries: Iterable[Quarantine], nodeid: str, today: str) -> Quarantine | None:
    """Give the first entry that covers a test and has not ended. `today` is YYYY-MM-DD."""
    return next((e for e in entries if e.until >= today and covers(e, nodeid)), None)


@cache
def _pattern(glob: str) -> Callable[[str], object]:
    # Not fnmatch, which would take the brackets of a node id for a set of characters.
    text = re.escape(glob.rstrip("/")).replace(r"\*", ".*").replace(r"\?", ".")
    # xdist puts "@" and a group's name after a node id.
    return re.compile(rf"{text}(\Z|\[|::|/|@)", re.DOTALL).match


def quarantine_notes(
    entries: Sequence[Quarantine],
    today: str,
    *,
    missing: Collection[str],
    ran: Collection[str],
    passed: Collection[str],
    histories: Callable[[list[str]], Mapping[str, History]],
) -> list[str]:
    """Name the entries that have ended, whose tests pass, or whose `test` is `missing`."""
    ended, passing, gone = [], [], []
    for entry in entries:
        tests = [nodeid for nodeid in ran if covers(entry, nodeid)]
        name = f"{entry.test} ({entry.owner})" if entry.owner else entry.test
        if entry.test in missing:
            gone.append(f"Quarantined test {name} no longer exists; remove its entry.")
        elif tests and entry.until < today:
            if not all(in_force(entries, nodeid, today) for nodeid in tests):
                ended.append(f"The quarantine of {name} ended on {entry.until}.")
        elif tests and all(nodeid in passed for nodeid in tests):
            known = histories(tests)
            runs = 1 + min(_passes_in_a_row(known.get(nodeid, History())) for nodeid in tests)
            since = f"for {count(runs, 'run')}"
            advice = "; remove its entry" if runs >= _STEADY else ""
            passing.append(f"Quarantined test {name} has been passing {since}{advice}.")
    return [
        *_first(ended, "has ended"),
        *_first(passing, "has been passing"),
        *_first(gone, "matches no test"),
    ]


def _passes_in_a_row(history: History) -> int:
    results = [result for result in reversed(history.recent) if result != "skipped"]
    return next((n for n, result in enumerate(results) if result != "passed"), len(results))


def _first(notes: Sequence[str], what: str) -> Iterator[str]:
    yield from notes[:_NAMED]
    if len(notes) > _NAMED:
        yield f"... and {len(notes) - _NAMED:,} more whose quarantine {what}."
