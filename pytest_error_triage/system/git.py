"""Ask git a question, without changing anything in the repository."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

SECONDS = 30


def ask(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes | None:
    """Return what git prints, or None if it fails, hangs or is not installed."""
    # Otherwise `git status` refreshes the index, and a file system monitor is started.
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments]
    try:
        done = subprocess.run(
            command, cwd=folder, input=stdin, capture_output=True, timeout=SECONDS
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return None if done.returncode else done.stdout


def ask_text(folder: Path, *arguments: str) -> str:
    """Return a short answer without its line end, or "" if there is none."""
    return os.fsdecode(ask(folder, *arguments) or b"").strip()
