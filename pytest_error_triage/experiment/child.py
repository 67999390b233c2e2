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
from typing import BinaryIO, NamedTuple

from pytest_error_triage.model import Condition, Invocation, Record
from pytest_error_triage.model.codec import decode
from pytest_error_triage.model.nodeids import file_of
from pytest_error_triage.plan.reproduce import split_conditions

# Like the `pytest` script, this does not make the working folder importable.
_AS_SCRIPT = (
    "import sys; sys.path[:] = filter(None, sys.path); import pytest; sys.exit(pytest.main())"
)
_OUTPUT_KEPT = 20_000
_SUPERVISOR = Path(__file__).with_name("supervisor.py")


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
    #: The outcome of each time that a test ran, which is more than once under `repeat`.
    results: Mapping[str, tuple[str, ...]] = {}
    #: The flags of the original run, or of `addopts`, that were not applied.
    left_out: tuple[str, ...] = ()
    #: Where pytest did not get to its end: the test that it had come to.
    last_started: str = ""
    #: Under `collect_only`: the tests that would have run.
    collected: tuple[str, ...] = ()
    #: Under `watch`: the names of what the earlier tests left changed, the likeliest first.
    state: tuple[str, ...] = ()
    #: Options that a command needs to run tests as this did: in order, once, in one process.
    overrides: tuple[str, ...] = ()
    #: The part of `seconds` that was spent in the tests and their fixtures.
    busy: float = 0.0

    def why_absent(self, nodeid: str) -> str:
        """Say what kept a test from running. Empty if nothing did, and so it does not exist."""
        if self.status is None:
            return f"pytest was stopped after {self.seconds:.0f} s"
        if not self.complete:
            last_words = " ".join(self.output.strip().splitlines()[-3:])
            return f"pytest ended with status {self.status}: {last_words}"
        for name, record in self.records.items():
            scope = name.removesuffix("conftest.py").removesuffix(".")
            if record.kind == "collection" and nodeid.startswith(scope):
                return f"{name} cannot be imported: {record.verdict.cause}"
        skipped = self.outcomes.get(file_of(nodeid)) == "skipped"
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
    output: Callable[[str], object] | None = None,
    conditions: Sequence[Condition] = (),
    repeat: int = 1,
    watch: str = "",
    collect_only: bool = False,
) -> Observation:
    """Run exactly `tests` (node ids or files), in that order, in one process.

    Without `tests`, run what `selection` chooses, by default the invocation's own.
    `root` may be a copy of the project. Neither a failure nor a collection error stops the
    run, and nothing is rerun unless `reruns` is set. `env` is added to the environment.
    The child runs under `conditions`, such as `seeds(0)`, and runs each test `repeat` times.
    A test may also be named more than once. `watch` names the test whose `state` is wanted.

    A few times a second, `progress` is told how many tests have finished, and `output` is given
    the whole lines that the tests have printed since, masked. However this function or its process
    ends, the child and all that it started end too.
    """
    if tests is not None:
        selection = _files(root, tests)
        if not selection:
            return Observation({}, {}, (), 5, "", 0.0, complete=True)
    if repeat > 1:
        conditions = [*conditions, Condition("repeat", str(repeat))]
    variables, options = split_conditions(conditions)
    environ = {**os.environ, **(env or {}), **variables}
    with tempfile.TemporaryDirectory(prefix="triage-") as name:
        folder = Path(name)
        environ["COVERAGE_FILE"] = str(folder / "coverage")
        request = {"tests": tests, "reruns": reruns, "replayed": invocation.options}
        request |= {"echo": output is not None, "watch": watch, "collect_only": collect_only}
        (folder / "request.json").write_text(json.dumps(request), encoding="utf-8")
        argv = [
            sys.executable,
            *(("-m", "pytest") if invocation.as_module else ("-c", _AS_SCRIPT)),
            *_plugin_option(environ),
            *invocation.options,
            *options,
            f"--rootdir={root}",
            f"--triage-observe={folder}",
            *(invocation.selection if selection is None else selection),
        ]
        cwd = root / invocation.cwd if (root / invocation.cwd).is_dir() else root
        began = time.monotonic()
        status = _run(argv, cwd, environ, folder, timeout, progress, output)
        printed = (folder / "output").read_bytes()[-_OUTPUT_KEPT:].decode("utf-8", "replace")
        seen = Observation({}, {}, (), status, printed, time.monotonic() - began, complete=False)
        if status is None or not (folder / "answer.json").exists():
            started = (folder / "started").read_text("utf-8", "replace").splitlines()
            return seen._replace(last_started=started[-1] if started else "")
        answer = json.loads((folder / "answer.json").read_text(encoding="utf-8"))
    return seen._replace(
        outcomes=answer["outcomes"],
        records={r.nodeid: r for r in (decode(Record, data) for data in answer["records"])},
        order=tuple(answer["order"]),
        complete=True,
        results={nodeid: tuple(results) for nodeid, results in answer["results"].items()},
        left_out=tuple(dict.fromkeys((*invocation.left_out, *answer["left_out"]))),
        collected=tuple(answer["collected"]),
        state=tuple(answer["state"]),
        overrides=tuple(answer["overrides"]),
        busy=answer["busy"],
    )


def seeds(number: int) -> tuple[Condition, ...]:
    """Give the conditions that hold the hash seed, and all unseeded randomness, still."""
    return Condition("PYTHONHASHSEED", str(number)), Condition("seed", str(number))


def start_supervised(
    argv: Sequence[str], *, output: BinaryIO, cwd: Path | None = None, env: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    """Start a command that cannot outlive this process, and neither can what it starts.

    Close the result's `stdin` to end it. Its `stdout` gives the command's exit status.
    """
    return subprocess.Popen(
        [sys.executable, "-I", "-S", str(_SUPERVISOR), *argv],
        cwd=cwd,
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=output,
        start_new_session=True,
    )


def _files(root: Path, tests: Sequence[str]) -> list[str]:
    paths = (root / file_of(nodeid) for nodeid in tests)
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
    output: Callable[[str], object] | None,
) -> int | None:
    deadline = time.monotonic() + (timeout or float("inf"))
    (folder / "started").touch()
    (folder / "echo").touch()
    with (
        (folder / "output").open("wb") as sink,
        (folder / "echo").open("rb") as printed,
        start_supervised(argv, output=sink, cwd=cwd, env=environ) as supervisor,
    ):
        assert supervisor.stdin
        assert supervisor.stdout
        try:
            while supervisor.returncode is None:
                if time.monotonic() > deadline:
                    return None
                with suppress(subprocess.TimeoutExpired):
                    supervisor.wait(0.1)
                if progress:
                    progress(max((folder / "started").read_bytes().count(b"\n") - 1, 0))
                if output and (lines := printed.read()):
                    output(lines.decode("utf-8", "replace"))
            return int(supervisor.stdout.read() or supervisor.returncode)
        finally:
            supervisor.stdin.close()  # which tells it to end everything
            supervisor.wait()
