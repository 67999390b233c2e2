"""Run pytest in a child process that reports back, and leaves the cards alone."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.model import Invocation, Record
from pytest_error_triage.model.codec import decode

# Like the `pytest` script, this does not make the working folder importable.
_AS_SCRIPT = (
    "import sys; sys.path[:] = filter(None, sys.path); import pytest; sys.exit(pytest.main())"
)
_OUTPUT_KEPT = 20_000


class Observation(NamedTuple):
    #: "passed", "failed" or "skipped", for each test that ran and each file that was collected.
    #: A test that is absent did not run: it is gone, or its file could not be collected.
    outcomes: dict[str, str]
    records: dict[str, Record]
    #: The tests that ran, in order.
    order: tuple[str, ...]
    #: pytest's exit status, or None if it ran out of time.
    status: int | None
    #: The end of what pytest printed. It is not masked.
    output: str
    seconds: float
    #: pytest got to its end and reported. If not, `output` says why.
    complete: bool

    def why_absent(self, nodeid: str) -> str:
        """What kept a test from running. Empty if nothing did, and so it does not exist."""
        if not self.complete:
            last_words = " ".join(self.output.strip().splitlines()[-3:])
            return f"pytest ended with status {self.status}: {last_words}"
        for name, record in self.records.items():
            scope = name.removesuffix("conftest.py").removesuffix(".")
            if record.kind == "collection" and nodeid.startswith(scope):
                return f"{name} cannot be imported: {record.verdict.cause}"
        skipped = self.outcomes.get(nodeid.partition("::")[0]) == "skipped"
        return "its file is skipped" if skipped else ""


def observe(
    root: Path,
    invocation: Invocation,
    tests: Sequence[str] | None = None,
    *,
    selection: Sequence[str] | None = None,
    reruns: bool = False,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    progress: Callable[[int], object] | None = None,
) -> Observation:
    """Run exactly `tests` (node ids or files), in that order, in one process.

    Without `tests`, run what `selection` chooses, by default the invocation's own.
    `root` may be a copy of the project. Neither a failure nor a collection error stops the
    run, and nothing is rerun unless `reruns` is set. `env` is added to the environment.
    `progress` is told a few times a second how many tests have finished.
    """
    environ = {**os.environ, **(env or {})}
    with tempfile.TemporaryDirectory(prefix="triage-") as name:
        folder = Path(name)
        request = {"tests": tests, "reruns": reruns}
        (folder / "request.json").write_text(json.dumps(request), encoding="utf-8")
        if tests is not None:
            selection = _files(root, tests)
            if not selection:
                return Observation({}, {}, (), 5, "", 0.0, complete=True)
        argv = [
            sys.executable,
            *(("-m", "pytest") if invocation.as_module else ("-c", _AS_SCRIPT)),
            *_plugin_option(environ),
            *invocation.options,
            f"--rootdir={root}",
            f"--triage-observe={folder}",
            *(invocation.selection if selection is None else selection),
        ]
        cwd = root / invocation.cwd
        started = time.monotonic()
        status = _run(argv, cwd if cwd.is_dir() else root, environ, folder, timeout, progress)
        seconds = time.monotonic() - started
        output = (folder / "output").read_bytes()[-_OUTPUT_KEPT:].decode("utf-8", "replace")
        try:
            answer = json.loads((folder / "answer.json").read_text(encoding="utf-8"))
        except (OSError, ValueError):
            return Observation({}, {}, (), status, output, seconds, complete=False)
    records = {r.nodeid: r for r in (decode(Record, data) for data in answer["records"])}
    order = tuple(answer["order"])
    return Observation(answer["outcomes"], records, order, status, output, seconds, complete=True)


def _files(root: Path, tests: Sequence[str]) -> list[str]:
    paths = (root / nodeid.partition("::")[0] for nodeid in tests)
    found = (path.parent if path.name == "conftest.py" else path for path in paths if path.exists())
    return [str(path) for path in dict.fromkeys(found)]


def _plugin_option(environ: Mapping[str, str]) -> list[str]:
    named = "pytest_error_triage" in environ.get("PYTEST_PLUGINS", "")
    return ["-perror_triage"] if environ.get("PYTEST_DISABLE_PLUGIN_AUTOLOAD") and not named else []


def _run(
    argv: Sequence[str],
    cwd: Path,
    environ: Mapping[str, str],
    folder: Path,
    timeout: float | None,
    progress: Callable[[int], object] | None,
) -> int | None:
    finished = folder / "progress"
    finished.touch()
    deadline = time.monotonic() + (timeout or float("inf"))
    with (folder / "output").open("wb") as output:
        process = subprocess.Popen(
            argv, cwd=cwd, env=environ, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    try:
        while time.monotonic() < deadline:
            try:
                return process.wait(0.1)
            except subprocess.TimeoutExpired:
                if progress:
                    progress(finished.stat().st_size)
        return None
    except KeyboardInterrupt:
        # Ctrl-C reaches the child too. Let its fixtures clean up before it is killed.
        with suppress(subprocess.TimeoutExpired):
            process.wait(3)
        raise
    finally:
        process.kill()
        process.wait()
