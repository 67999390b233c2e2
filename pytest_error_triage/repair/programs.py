"""Run the external fixer and the package installers."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from pytest_error_triage.fixers.candidate import MissingPackage
from pytest_error_triage.text.phrases import duration, one_line

INSTALL_SECONDS = 900


def call(
    argv: Sequence[str],
    cwd: Path,
    seconds: float,
    *,
    text: str = "",
    env: Mapping[str, str] | None = None,
) -> str:
    """Run a program without a shell. Return what went wrong, or nothing if it succeeded."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as output:
        given.write(text.encode("utf-8", "backslashreplace"))
        given.seek(0)
        process = subprocess.Popen(
            [shutil.which(argv[0]) or argv[0], *argv[1:]] if os.name == "nt" else argv,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=given,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            return f"stopped after {duration(seconds)}"
        finally:
            # What it started must not go on changing files after they have been read.
            if hasattr(os, "killpg"):
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()
        output.seek(max(output.seek(0, os.SEEK_END) - 4000, 0))
        last = output.read().decode("utf-8", "replace").strip().rpartition("\n")[2]
    return f"exit status {status}: {one_line(last) or 'no output'}" if status else ""


def install(package: MissingPackage, root: Path, target: Path | None = None) -> str:
    """Install into the environment, or on trial into the folder `target`."""
    where = [f"--target={target}"] if target else []
    if package.installer == "npm":
        argv = ["npm", "install", "--no-save"]  # package.json and the lock file stay as they are
    elif not find_spec("pip") and shutil.which("uv"):
        argv = ["uv", "pip", "install", f"--python={sys.executable}", *where, package.requirement]
    else:
        pip = [sys.executable, "-m", "pip", "install", "--disable-pip-version-check"]
        argv = [*pip, *where, package.requirement]
    try:
        return call(argv, root, INSTALL_SECONDS)
    except OSError as error:
        return f"could not start {argv[0]}: {error.strerror}"
