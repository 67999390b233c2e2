"""Compare, measure and combine changes to files."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple


class Change(NamedTuple):
    """A file's content before and after. None means that there is no such file."""

    before: bytes | None
    after: bytes | None


Changes = Mapping[str, Change]


def content(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


def text_of(data: bytes | None) -> str:
    return (data or b"").decode("utf-8-sig", "replace")


def diff(changes: Changes) -> Iterator[str]:
    for path, change in changes.items():
        old, new = (text_of(data).splitlines() for data in change)
        yield from difflib.unified_diff(old, new, f"a/{path}", f"b/{path}", n=2, lineterm="")


def size(change: Change) -> tuple[int, int]:
    """Return lines added and lines removed."""
    hunks = _hunks(change.before or b"", change.after or b"")
    return sum(len(lines) for _, _, lines in hunks), sum(end - start for start, end, _ in hunks)


def combine(steps: Iterable[Changes]) -> dict[str, Change] | None:
    """Return several sets of changes as one, or None if two of them rewrite the same lines."""
    total: dict[str, Change] = {}
    for changes in steps:
        for path, change in changes.items():
            earlier = total.get(path)
            if earlier is None:
                total[path] = change
            elif earlier.after in change:
                total[path] = Change(earlier.before, change.after)
            elif (merged := _merge(change.before, earlier.after, change.after)) is not None:
                total[path] = Change(earlier.before, merged)
            else:
                return None
    return total


def _hunks(old: bytes, new: bytes) -> list[tuple[int, int, tuple[bytes, ...]]]:
    a, b = old.splitlines(keepends=True), new.splitlines(keepends=True)
    opcodes = difflib.SequenceMatcher(None, a, b, autojunk=False).get_opcodes()
    return [(i, j, tuple(b[k:m])) for tag, i, j, k, m in opcodes if tag != "equal"]


def _merge(base: bytes | None, ours: bytes | None, theirs: bytes | None) -> bytes | None:
    if base is None or ours is None or theirs is None:
        return None
    lines, merged, position = base.splitlines(keepends=True), [], 0
    hunks = sorted({*_hunks(base, ours), *_hunks(base, theirs)})
    # Two insertions at one place, such as imports, are better planned one after the other.
    if len({hunk[:2] for hunk in hunks}) < len(hunks):
        return None
    for start, end, new in hunks:
        if start < position:
            return None
        merged += [*lines[position:start], *new]
        position = end
    return b"".join(merged + lines[position:])
