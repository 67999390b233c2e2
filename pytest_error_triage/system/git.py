"""Ask git a question, without changing anything in the repository."""

from __future__ import annotations

import io
import os
import posixpath
import re
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

SECONDS = 30


def ask(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes | None:
    """Return what git prints, or None if it fails, hangs or is not installed."""
    # Otherwise `git status` would refresh the index or start a monitor, and a partial clone fetch.
    environ = {**os.environ, "GIT_NO_LAZY_FETCH": "1"}
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments]
    try:
        done = subprocess.run(
            command, cwd=folder, env=environ, input=stdin, capture_output=True, timeout=SECONDS
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return None if done.returncode else done.stdout


def ask_text(folder: Path, *arguments: str) -> str:
    """Return a short answer without its line end, or "" if there is none."""
    return os.fsdecode(ask(folder, *arguments) or b"").strip()


def top_of(folder: Path) -> Path | None:
    """Find the top of the checkout that holds a folder, without starting git."""
    folder = folder.resolve()
    return next((top for top in (folder, *folder.parents) if os.path.lexists(top / ".git")), None)


def from_root(root: Path, paths: Iterable[str]) -> Iterator[str]:
    """Turn paths from the top of the checkout into paths from `root`, which may lie below it."""
    root = root.resolve()
    prefix = root.relative_to(top_of(root) or root).as_posix()
    return (posixpath.relpath(f"/{path}", f"/{prefix}") for path in paths)


def read_files(root: Path, commit: str, paths: Sequence[str]) -> dict[str, bytes]:
    """Read those of the files, named from `root`, that a commit has."""
    paths = [path for path in paths if "\n" not in path]
    request = b"".join(os.fsencode(f"{commit}:./{path}\n") for path in paths)
    answer = io.BytesIO(ask(root, "cat-file", "--batch", stdin=request) or b"")
    found = {}
    for path in paths:
        if header := re.fullmatch(rb"\w+ (\w+) (\d+)\n", answer.readline()):
            data = answer.read(int(header[2]) + 1)[:-1]
            if header[1] == b"blob":
                found[path] = data
    return found
