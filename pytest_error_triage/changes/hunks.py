"""The differences between two versions of the project's files, and how to undo some of them."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.model import digest
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.system import git

#: The two versions of a file. None means that there is no such file.
Versions = tuple[bytes | None, bytes | None]

#: Everything is spelt out, so that the user's settings for diffs change nothing. Patience matches
#: up functions where the default would match up blank lines, and does not grow quadratic.
_DIFF = (
    *("diff", "--no-index", "--patience", "--indent-heuristic", "--find-renames", "--text"),
    *("--unified=0", "--inter-hunk-context=0", "--no-color", "--no-ext-diff", "--no-textconv"),
)
_FILE_HEADING = re.compile(rb"^diff --git \S+/(\d+) \S+/(\d+)$", re.MULTILINE)
_HUNK_HEADING = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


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
    #: Its file holds credentials, so its lines are never shown.
    private: bool = False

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


def is_code(line: bytes) -> bool:
    return line.strip()[:1] not in (b"", b"#")


def indent_of(line: bytes) -> int:
    return len(line) - len(line.lstrip())


def find_hunks(files: Mapping[str, Versions]) -> list[Hunk]:
    """Have git split the differences of some files into hunks, and find the renames."""
    paths = list(files)
    diffs = _diffs(list(files.values()))
    hunks = []
    deleted = {path: old for path, (old, new) in files.items() if new is None and old is not None}
    for number, (path, (old, new)) in enumerate(files.items()):
        if new is None:
            continue
        origin, diff = diffs.get(number, (number, b""))
        if origin != number:
            old = deleted.pop(paths[origin])
            hunks.append(Hunk(path, 1, renamed_from=paths[origin]))
        if old is None:
            hunks.append(Hunk(path, 1, (), _lines(new), whole=True))
        elif edits := _edits(path, _lines(old), _lines(new), diff):
            hunks += edits
        elif old != new and not path.endswith(".py"):
            # Only the line ends differ. Python ignores them, but what reads data may not.
            hunks.append(Hunk(path, 1, _lines(old), _lines(new)))
    for path, old in deleted.items():
        hunks.append(Hunk(path, 1, _lines(old), (), whole=True))
    return hunks


def undone(hunks: Iterable[Hunk], now: Mapping[str, bytes | None]) -> dict[str, bytes | None]:
    """Give the content of each file that undoing these hunks changes. None deletes a file."""
    files: dict[str, bytes | None] = {}
    edited: dict[str, list[bytes]] = {}
    renames = []
    # From the bottom up, so that line numbers hold.
    for hunk in sorted(hunks, key=lambda hunk: -hunk.start):
        content = now[hunk.path]
        if hunk.renamed_from:
            renames.append(hunk)
        elif hunk.whole:
            files[hunk.path] = b"".join(hunk.removed) if content is None else None
        else:
            if hunk.path not in edited:
                edited[hunk.path] = list(_lines(content or b""))
            edited[hunk.path][hunk.start - 1 : hunk.start - 1 + len(hunk.added)] = hunk.removed
    for path, lines in edited.items():
        # Either version may have lacked the last line's end.
        ended = (line if line.endswith((b"\n", b"\r")) else line + b"\n" for line in lines[:-1])
        files[path] = b"".join([*ended, *lines[-1:]])
    for hunk in renames:
        files[hunk.renamed_from], files[hunk.path] = files.get(hunk.path, now[hunk.path]), None
    return files


def _lines(data: bytes) -> tuple[bytes, ...]:
    return (data,) if b"\0" in data else tuple(data.splitlines(keepends=True))


def _diffs(versions: Sequence[Versions]) -> dict[int, tuple[int, bytes]]:
    """Give, by each file's number, the number of the file that it was, and git's diff of the two.

    The old versions come from commits, from the store and through filters, so git is given them
    as two folders. Naming the files by number spares us git's quoting of paths.
    """
    if all(old is None for old, _ in versions) or all(new is None for _, new in versions):
        return {}
    import tempfile  # most runs compare nothing

    with tempfile.TemporaryDirectory(prefix="triage-diff-") as name:
        folder = Path(name)
        for side, label in enumerate(("old", "new")):
            (folder / label).mkdir()
            for number, pair in enumerate(versions):
                if (data := pair[side]) is not None:
                    (folder / label / str(number)).write_bytes(_comparable(data))
        done = git.run(folder, *_DIFF, "old", "new")
    if done.returncode not in (0, 1):
        raise Refusal("git could not compare the changed files")
    parts = _FILE_HEADING.split(done.stdout)[1:]
    found = {}
    for old, new, diff in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        found[int(new)] = int(old), diff
    return found


def _comparable(data: bytes) -> bytes:
    """Give a file's lines as git is to count them: all with one ending, and a binary as one."""
    if b"\0" in data:
        return hashlib.sha256(data).hexdigest().encode() + b"\n"
    return b"\n".join([*data.splitlines(), b""])


def _edits(path: str, old: tuple[bytes, ...], new: tuple[bytes, ...], diff: bytes) -> list[Hunk]:
    hunks = []
    seen: Counter[bytes] = Counter()
    counted = 0
    for heading in _HUNK_HEADING.finditer(diff):
        old_line, old_count, new_line, new_count = map(int, heading.groups(b"1"))
        # For an empty side, git names the line before the hunk.
        old_start = old_line - 1 if old_count else old_line
        new_start = new_line - 1 if new_count else new_line
        # The anchor is the old line above the hunk, and which of its like that line is.
        seen.update(old[counted:old_start])
        counted = old_start
        above = old[old_start - 1] if old_start else b""
        anchor = digest(above.rstrip().hex(), seen[above])
        removed = old[old_start : old_start + old_count]
        added = new[new_start : new_start + new_count]
        hunks.append(Hunk(path, new_start + 1, removed, added, anchor=anchor))
    return hunks
