"""Put a world to a child pytest, and read its answer. `runner/observed/` is the other side."""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_error_triage.experiment import processes
from pytest_error_triage.experiment.world import Observation, World
from pytest_error_triage.fixers.candidate import Candidate, MissingPackage
from pytest_error_triage.model import Condition, Record
from pytest_error_triage.model.codec import decode, encode
from pytest_error_triage.model.nodeids import file_of
from pytest_error_triage.plan.reproduce import split_conditions

#: pytest's exit status where it finds no test.
_NO_TESTS = 5


class Child:
    """One run of pytest, whoever starts it. It talks to us through the files in a folder."""

    def __init__(self, world: World, folder: Path) -> None:
        """Write the request into `folder`, which is empty."""
        self._world, self._folder = world, folder
        invocation, conditions = world.invocation, world.conditions
        if world.repeat > 1:
            conditions = (*conditions, Condition("repeat", str(world.repeat)))
        variables, variations = split_conditions(conditions)

        self.cwd = world.root / invocation.cwd
        if not self.cwd.is_dir():
            self.cwd = world.root
        self.environ = {**os.environ, **world.env, **variables}
        self.environ["COVERAGE_FILE"] = str(folder / "coverage")
        targets = list(invocation.selection)
        #: None of the tests' files exists. pytest would take the lack of a path for all paths.
        self.has_nothing_to_run = False
        if world.tests is not None:
            targets = self._targets(world.tests)
            self.has_nothing_to_run = not targets
            targets += _filters(invocation.selection)
        #: What follows `pytest` on the command line.
        self.arguments = [
            *_plugin_option(self.environ),
            *invocation.options,
            *variations,
            f"--rootdir={world.root}",
            f"--triage-observe={folder}",
            *targets,
        ]
        #: Where its standard output and standard error should go.
        self.output = folder / "output"
        self._echoed = 0
        for name in ("output", "started", "echo"):
            (folder / name).touch()
        self._write_request()

    def report_progress(self) -> None:
        """Tell the world's watchers what has happened since the last call."""
        watch = self._world.watch
        if watch.finished:
            started = (self._folder / "started").read_bytes().count(b"\n")
            watch.finished(max(started - 1, 0))
        if watch.output:
            with (self._folder / "echo").open("rb") as echo:
                echo.seek(self._echoed)
                lines = echo.read()
            self._echoed += len(lines)
            if lines:
                watch.output(lines.decode("utf-8", "replace"))

    def observation(self, status: int | None, seconds: float) -> Observation:
        """Read the answer, once pytest has ended. A `status` of None means that it was stopped."""
        if self.has_nothing_to_run:
            return Observation(status=_NO_TESTS, complete=True)
        seen = Observation(status=status, output=processes.end_of(self.output), seconds=seconds)
        if status is None or not (self._folder / "answer.json").exists():
            started = (self._folder / "started").read_text("utf-8", "replace").splitlines()
            return seen._replace(last_started=started[-1] if started else "")
        answer = json.loads((self._folder / "answer.json").read_text(encoding="utf-8"))
        records = [decode(Record, data) for data in answer["records"]]
        left_out = (*self._world.invocation.left_out, *answer["left_out"])
        return seen._replace(
            outcomes=answer["outcomes"],
            records={record.nodeid: record for record in records},
            order=tuple(answer["order"]),
            # pytest also reports after an interrupt or an internal error, with tests left out.
            complete=status in (0, 1, _NO_TESTS) or (status == 4 and bool(records)),
            results={nodeid: tuple(results) for nodeid, results in answer["results"].items()},
            left_out=tuple(dict.fromkeys(left_out)),
            collected=tuple(answer["collected"]),
            state=tuple(answer["state"]),
            overrides=tuple(answer["overrides"]),
            busy=answer["busy"],
            loaded=frozenset(answer["loaded"]),
            ran=answer["ran"],
            repairs=tuple(map(_candidate, answer["repairs"])),
        )

    def _write_request(self) -> None:
        world, watch = self._world, self._world.watch
        request = {
            "tests": world.tests,
            "reruns": world.reruns,
            "collect_only": world.collect_only,
            "replayed": world.invocation.options,
            "echo": watch.output is not None,
            "state_before": watch.state_before,
            "lines_in": watch.lines_in,
            "repairs_for": encode(watch.repairs_for),
        }
        (self._folder / "request.json").write_text(json.dumps(request), encoding="utf-8")

    def _targets(self, tests: Sequence[str]) -> list[str]:
        """Name what pytest has to collect in order to find the tests."""
        targets: list[str] = []
        for name in tests:
            path = self._world.root / file_of(name)
            if not path.exists():
                continue
            if path.name == "conftest.py":
                targets.append(str(path.parent))
            elif "::" in name:
                targets.append(str(path))
            else:
                targets += self._chosen_in(path) or [str(path)]
        return list(dict.fromkeys(targets))

    def _chosen_in(self, file: Path) -> list[str]:
        """List the tests of a file that the user's run named, and so left the others out."""
        chosen = []
        for target in self._world.invocation.selection:
            if "::" in target and Path(os.path.normpath(self.cwd / file_of(target))) == file:
                chosen.append(target)
        return chosen


def _filters(selection: Sequence[str]) -> list[str]:
    """Keep the options that left tests out, for where a whole file or folder is to run."""
    flags = ("-k", "--deselect=", "--ignore=", "--ignore-glob=")
    return [word for word in selection if word.startswith(flags) and word != "-k"]


def _plugin_option(environ: Mapping[str, str]) -> list[str]:
    named = "pytest_error_triage" in environ.get("PYTEST_PLUGINS", "")
    if environ.get("PYTEST_DISABLE_PLUGIN_AUTOLOAD") and not named:
        return ["-perror_triage"]
    return []


def _candidate(fields: dict[str, Any]) -> Candidate:
    files = {}
    for path, text in fields["files"].items():
        files[path] = None if text is None else base64.b64decode(text)
    package = fields["package"] and MissingPackage(*fields["package"])
    return Candidate(**fields)._replace(files=files, package=package)
