"""Ask git a question, without changing anything in the repository or fetching into it."""

from __future__ import annotations

import io
import os
import posixpath
import subprocess
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

SECONDS = 30
#: The modes of a tree's entries that are not plain files.
SUBMODULE, SYMLINK = "160000", "120000"

#: Git gives its hooks these, which would make it take any folder for the top of that checkout.
_OF_ANOTHER_COMMAND = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX"),
    *("GIT_OBJECT_DIRECTORY", "GIT_DIFF_OPTS"),
)
#: A partial clone would otherwise fetch what it lacks. Git before 2.45 needs transports banned.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"}
#: Windows limits the length of a command.
_PATHS_AT_ONCE = 100


class Entry(NamedTuple):
    """What a commit has at one path."""

    mode: str
    #: Of the blob, or of a submodule's commit.
    id: str


def environment() -> dict[str, str]:
    """Give the variables under which git works on the checkout that it is started in."""
    return {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_COMMAND}


def run(
    folder: Path, *arguments: str, stdin: bytes = b"", protocol: str = ""
) -> subprocess.CompletedProcess[bytes]:
    """Run git, with no transport but `protocol`. The status is -1 if it hangs or is absent."""
    # Otherwise `git status` would refresh the index, or start a monitor.
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments]
    try:
        return subprocess.run(
            command,
            cwd=folder,
            env=environment() | _OFFLINE | {"GIT_ALLOW_PROTOCOL": protocol},
            input=stdin,
            capture_output=True,
            timeout=SECONDS,
        )
    except (OSError, subprocess.SubprocessError):
        return subprocess.CompletedProcess(command, -1, b"", b"")


def ask(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes | None:
    """Return what git prints, or None if it fails, hangs or is not installed."""
    done = run(folder, *arguments, stdin=stdin)
    return None if done.returncode else done.stdout


def ask_text(folder: Path, *arguments: str) -> str:
    """Return a short answer without its line end, or "" if there is none."""
    return os.fsdecode(ask(folder, *arguments) or b"").strip()


def fields(answer: bytes) -> list[str]:
    """Split what git prints under `-z`."""
    return os.fsdecode(answer).split("\0")[:-1]


def top_of(folder: Path) -> Path | None:
    """Find the top of the checkout that holds a folder, without starting git."""
    folder = folder.resolve()
    return next((top for top in (folder, *folder.parents) if os.path.lexists(top / ".git")), None)


def from_root(root: Path, paths: Iterable[str]) -> Iterator[str]:
    """Turn paths from the top of the checkout into paths from `root`, which may lie below it."""
    root = root.resolve()
    prefix = root.relative_to(top_of(root) or root).as_posix()
    return (posixpath.relpath(f"/{path}", f"/{prefix}") for path in paths)


def why_unusable(folder: Path) -> str:
    """Say what is needed before git can tell a folder's commit, to follow "needs"."""
    # The name of the setting is the same in every language that git speaks.
    if b"safe.directory" in run(folder, "rev-parse", "HEAD").stderr:
        return (
            "git to trust this checkout, which another user owns;"
            ' if you do, run `git config --global --add safe.directory "$PWD"` at its top'
        )
    return "git, and a checkout with a commit"


def entries(top: Path, commit: str, paths: Sequence[str]) -> dict[str, Entry] | None:
    """Look up paths in a commit. Give None if the clone lacks the commit or its trees."""
    found = {}
    for start in range(0, len(paths), _PATHS_AT_ONCE):
        command = ("--literal-pathspecs", "ls-tree", "-r", "-z", "--end-of-options", commit)
        answer = ask(top, *command, *paths[start : start + _PATHS_AT_ONCE])
        if answer is None:
            return None
        for line in fields(answer):
            description, _, path = line.partition("\t")
            mode, _, object_id = description.split()
            found[path] = Entry(mode, object_id)
    return found


def blob_sizes(top: Path, ids: Collection[str]) -> dict[str, int]:
    """Give the sizes of those blobs that the clone has."""
    if not ids:
        return {}
    # In a partial clone, cat-file would stop at the first one that is missing.
    flags = ("--objects", "--missing=allow-any", "--ignore-missing", "--stdin")
    present = ask(top, "rev-list", *flags, stdin=_one_to_a_line(ids)) or b""
    request = _one_to_a_line(present.decode().split())
    answer = ask(top, "cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=request)
    rows = map(str.split, (answer or b"").decode().splitlines())
    return {blob: int(size) for blob, size in rows}


def read_blobs(top: Path, ids: Collection[str]) -> dict[str, bytes]:
    """Read blobs that the clone has, as git stores them."""
    if not ids:
        return {}
    answer = io.BytesIO(ask(top, "cat-file", "--batch", stdin=_one_to_a_line(ids)) or b"")
    found = {}
    while header := answer.readline():
        blob, _, size = header.decode().split()
        found[blob] = answer.read(int(size))
        answer.readline()
    return found


def as_checked_out(top: Path, blob: str, path: str) -> bytes | None:
    """Read a blob through the filter, the encoding and the line ends that its path is given."""
    # LFS gives what it has here, and finds no server to download the rest from.
    offline = ("-c", f"lfs.url={(top / '.git' / 'no-server').as_uri()}")
    return ask(top, *offline, "cat-file", "--filters", f"--path={path}", blob)


def attributes(top: Path, paths: Collection[str], *names: str) -> dict[str, dict[str, str]] | None:
    """Give each path's values of these attributes, where they are set."""
    request = b"".join(os.fsencode(path) + b"\0" for path in paths)
    answer = ask(top, "check-attr", "-z", "--stdin", *names, stdin=request) if paths else b""
    if answer is None:
        return None
    found: dict[str, dict[str, str]] = {path: {} for path in paths}
    parts = fields(answer)
    for path, name, value in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if value not in ("unspecified", "unset"):
            found[path][name] = value
    return found


def _one_to_a_line(ids: Iterable[str]) -> bytes:
    return "".join(f"{object_id}\n" for object_id in ids).encode()
