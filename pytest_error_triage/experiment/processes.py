"""Start the programs of an experiment, so that none of them outlives us."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from pytest_error_triage.experiment import supervisor
from pytest_error_triage.text.phrases import duration, one_line

_OUTPUT_KEPT = 20_000


def temporary_folder() -> tempfile.TemporaryDirectory[str]:
    """Make a folder for a command's files. On Windows, a process that it left may hold one open."""
    return tempfile.TemporaryDirectory(prefix="triage-", ignore_cleanup_errors=os.name == "nt")


def start(
    argv: Sequence[str],
    *,
    output: IO[bytes],
    env: Mapping[str, str],
    cwd: Path | None = None,
    stdin: str = os.devnull,
    grace: float = supervisor.GRACE,
    passed: Sequence[int] = (),
) -> subprocess.Popen[bytes]:
    """Start a command that cannot outlive this process, and neither can what it starts.

    It reads the file named `stdin`, and inherits the descriptors in `passed`. Close the result's
    `stdin` to interrupt it, and it is killed `grace` seconds later. The result's `stdout` gives the
    command's exit status.
    """
    return subprocess.Popen(
        [sys.executable, "-I", "-S", supervisor.__file__, str(grace), stdin, *argv],
        cwd=cwd,
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=output,
        start_new_session=True,
        pass_fds=passed,
    )


def wait(
    process: subprocess.Popen[bytes],
    time_limit: float | None,
    meanwhile: Callable[[], object] = lambda: None,
) -> int | None:
    """Give the exit status of a command from `start`, or end it at its limit and give None."""
    assert process.stdin
    assert process.stdout
    started = time.monotonic()
    with process:
        try:
            while process.returncode is None:
                if time_limit is not None and time.monotonic() - started > time_limit:
                    return None
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.05)
                meanwhile()
            return int(process.stdout.read() or process.returncode)
        finally:
            process.stdin.close()  # which tells the supervisor to end everything
            process.wait()


def end(process: subprocess.Popen[bytes]) -> None:
    """End a command from `start`, unless it has ended."""
    with process:  # which closes its pipes, and waits
        pass


def call(
    argv: Sequence[str],
    cwd: Path,
    time_limit: float | None,
    *,
    text: str = "",
    env: Mapping[str, str] | None = None,
) -> str:
    """Run a program without a shell, with `text` as its input. Say what went wrong, if anything.

    Raise FileNotFoundError if there is no such program.
    """
    environ = {**os.environ, **(env or {})}
    named = str(cwd / argv[0]) if Path(argv[0]).name != argv[0] else argv[0]
    program = shutil.which(named, path=environ.get("PATH"))
    if program is None:
        raise FileNotFoundError(f"there is no program {argv[0]!r}")
    with temporary_folder() as name:
        given, printed = Path(name, "input"), Path(name, "output")
        given.write_bytes(text.encode("utf-8", "backslashreplace"))
        with printed.open("wb") as output:
            command = [program, *argv[1:]]
            process = start(command, output=output, env=environ, cwd=cwd, stdin=str(given), grace=0)
            status = wait(process, time_limit)
        last_line = end_of(printed).strip().rpartition("\n")[2]
    if status is None:
        return f"stopped after {duration(time_limit or 0)}"
    if status:
        return f"exit status {status}: {one_line(last_line) or 'no output'}"
    return ""


def end_of(output: Path) -> str:
    """Read the last of what a program printed."""
    with output.open("rb") as file:
        file.seek(max(output.stat().st_size - _OUTPUT_KEPT, 0))
        return file.read().decode("utf-8", "replace")
