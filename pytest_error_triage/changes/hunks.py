"""The differences between two versions of the project's files, and how to undo some of them."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from pytest_error_triage.model import digest

#: The two versions of a file. None means that there is no such file.
Versions = tuple[bytes | None, bytes | None]
#: A new file that shares this much of its lines with a deleted one is that file, renamed.
SIMILARITY = 0.5
#: A longer difference, such as a lock file's, is not worth splitting.
MOST_LINES = 20_000


class Hunk(NamedTuple):
    """One run of changed lines, as `git diff -U0` shows it, or a whole file that came or went."""

    path: str
    #: Its first line in the file as it is now. For a deletion, the line that took its place.
    start: int
    removed: tuple[bytes, ...] = ()
    added: tuple[bytes, ...] = ()
    #: The file is new, or it was deleted.
    whole: bool = False
    #: The hunk is no more than the file's move from this path.
    renamed_from: str = ""
    #: Tells it from other hunks that make the same edit. It is taken from the old version.
    anchor: str = ""

    @property
    def id(self) -> str:
        """Name the change. The name stays when its lines move, and no other hunk has it."""
        removed = self.removed_text.splitlines()
        added = self.added_text.splitlines()
        return digest(self.path, self.renamed_from, self.anchor, removed, added)

    @property
    def end(self) -> int:
        """Its last line, or `start` for a deletion."""
        return self.start + max(len(self.added) - 1, 0)

    @property
    def removed_text(self) -> str:
        return b"".join(self.removed).decode("utf-8", "replace")

    @property
    def added_text(self) -> str:
        return b"".join(self.added).decode("utf-8", "replace")


def find_hunks(files: Mapping[str, Versions]) -> list[Hunk]:
    """Split the differences of some files into hunks."""
    hunks = []
    deleted = {path: old for path, (old, new) in files.items() if new is None and old is not None}
    for path, (old, new) in files.items():
        if new is None:
            continue
        if old is None and (origin := _origin(path, new, deleted)):
            old = deleted.pop(origin)
            hunks.append(Hunk(path, 1, renamed_from=origin))
        if old is None:
            hunks.append(Hunk(path, 1, (), _lines(new), whole=True))
        else:
            hunks += _differences(path, _lines(old), _lines(new))
    return hunks + [Hunk(path, 1, _lines(old), (), whole=True) for path, old in deleted.items()]


def undone(hunks: Iterable[Hunk], now: Mapping[str, bytes | None]) -> dict[str, bytes | None]:
    """Give the content of each file that undoing these hunks changes. None deletes a file."""
    files: dict[str, bytes | None] = {}
    # From the bottom up, so that line numbers hold; a rename comes after the edits.
    for hunk in sorted(hunks, key=lambda hunk: (bool(hunk.renamed_from), -hunk.start)):
        content = files.get(hunk.path, now[hunk.path])
        if hunk.renamed_from:
            files[hunk.renamed_from], files[hunk.path] = content, None
        elif hunk.whole:
            files[hunk.path] = b"".join(hunk.removed) if content is None else None
        else:
            lines = list(_lines(content or b""))
            lines[hunk.start - 1 : hunk.start - 1 + len(hunk.added)] = hunk.removed
            # Either version may have lacked the last line's end.
            ended = (line if line.endswith((b"\n", b"\r")) else line + b"\n" for line in lines[:-1])
            files[hunk.path] = b"".join([*ended, *lines[-1:]])
    return files


def _lines(data: bytes) -> tuple[bytes, ...]:
    return (data,) if b"\0" in data else tuple(data.splitlines(keepends=True))


def _differences(path: str, old: tuple[bytes, ...], new: tuple[bytes, ...]) -> Iterator[Hunk]:
    # Line ends do not count, since git may convert them on checkout.
    a, b = ([line.rstrip(b"\r\n") for line in lines] for lines in (old, new))
    if a != b and max(len(a), len(b)) > MOST_LINES:
        yield Hunk(path, 1, old, new)
    elif a != b:
        seen: Counter[bytes] = Counter()
        anchors = [""]
        for line in a:
            seen[line] += 1
            anchors.append(digest(line.hex(), seen[line]))
        for tag, i, j, k, m in difflib.SequenceMatcher(None, a, b).get_opcodes():
            if tag != "equal":
                yield Hunk(path, k + 1, old[i:j], new[k:m], anchor=anchors[i])


def _origin(path: str, content: bytes, deleted: Mapping[str, bytes]) -> str:
    lines, suffix = set(content.splitlines()), PurePosixPath(path).suffix

    def similarity(other: str) -> float:
        theirs = set(deleted[other].splitlines())
        return len(lines & theirs) / (len(lines | theirs) or 1)

    best = max((other for other in deleted if other.endswith(suffix)), key=similarity, default="")
    return best if best and similarity(best) >= SIMILARITY else ""
