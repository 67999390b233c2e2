"""Put a world to a child pytest, and read its journal. `runner/observed/` is the other side."""

from __future__ import annotations

import base64
import json
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_error_triage.classify import endings
from pytest_error_triage.experiment import processes, redirect
from pytest_error_triage.experiment.world import Observation, World
from pytest_error_triage.fixers.candidate import Candidate, MissingPackage
from pytest_error_triage.journal import EVENTS, MAIN, reader
from pytest_error_triage.model import Condition
from pytest_error_triage.model.codec import encode
from pytest_error_triage.model.nodeids import (
    RUN_COLLECTION,
    RUN_COVERAGE,
    RUN_END,
    RUN_START,
    file_of,
)
from pytest_error_triage.plan.reproduce import split_conditions

#: Two of pytest's exit statuses.
_USAGE_ERROR, _NO_TESTS = 4, 5
_CHECKS_OF_A_RUN = (RUN_START, RUN_COLLECTION, RUN_COVERAGE, RUN_END)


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
            *_verbosity_option(invocation.verbosity),
            f"--rootdir={world.root}",
            f"--triage-observe={folder}",
            *targets,
        ]
        #: Where its standard output and standard error should go.
        self.output = folder / "output"
        self._journal = folder / "journal"
        #: By file, how many bytes have been reported.
        self._reported: Counter[Path] = Counter()
        self._finished = 0
        for name in ("output", "echo"):
            (folder / name).touch()
        self._write_request()

    def report_progress(self) -> None:
        """Tell the world's watchers what has happened since the last call."""
        watch = self._world.watch
        if watch.finished:
            events = self._new_lines(self._journal / (MAIN + EVENTS))
            self._finished += sum(event.startswith('["result"') for event in events.splitlines())
            watch.finished(self._finished)
        if watch.output and (printed := self._new_lines(self._folder / "echo")):
            watch.output(printed)

    def observation(self, status: int | None, seconds: float) -> Observation:
        """Read the journal, once pytest has ended. A `status` of None means that it was stopped."""
        if self.has_nothing_to_run:
            return Observation(status=_NO_TESTS, complete=True)
        tally = reader.read(self._journal, status, "SIGINT" if status is None else "")
        run, details = tally.results(), tally.details
        # How the run as a whole went says nothing about the project, of which this ran a part.
        records = {record.nodeid: record for record in run.records if record.is_pytest}
        outcomes = dict.fromkeys(run.skipped, "skipped")
        outcomes |= {name: "passed" for name in run.passed if name not in _CHECKS_OF_A_RUN}
        outcomes |= {name: "failed" for name in records if records[name].outcome != "recovered"}
        dead = [name for name, record in records.items() if endings.is_death(record.verdict)]
        # A conftest.py that cannot be imported is an answer, unlike any other early end.
        is_ordinary = status in (0, 1, _NO_TESTS) or (status == _USAGE_ERROR and bool(records))
        left_out = (*self._world.invocation.left_out, *details.get("left_out", ()))
        return Observation(
            outcomes=outcomes,
            records=records,
            order=tuple(nodeid for order in run.orders.values() for nodeid in order),
            status=status,
            output=processes.end_of(self.output),
            seconds=seconds,
            complete=is_ordinary and run.status is not None,
            results={nodeid: tuple(results) for nodeid, results in run.outcomes.items()},
            left_out=tuple(dict.fromkeys(left_out)),
            last_started=dead[0] if dead else "",
            collected=tuple(details.get("collected", ())),
            state=tuple(details.get("state", ())),
            overrides=tuple(details.get("overrides", ())),
            busy=sum(run.seconds.values()),
            loaded=frozenset(details.get("loaded", ())),
            ran=details.get("ran", {}),
            repairs=tuple(map(_candidate, details.get("repairs", ()))),
            stale=tally.stale,
        )

    def _new_lines(self, path: Path) -> str:
        """Read the whole lines that have been added to a file since the last call."""
        if not path.exists():
            return ""
        with path.open("rb") as file:
            file.seek(self._reported[path])
            added = file.read()
        lines = added[: added.rfind(b"\n") + 1]
        self._reported[path] += len(lines)
        return lines.decode("utf-8", "replace")

    def _write_request(self) -> None:
        world, watch = self._world, self._world.watch
        request = {
            "tests": world.tests,
            "copy": world.env.get(redirect.COPY),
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


def _verbosity_option(verbosity: int) -> list[str]:
    """Have an assertion worded as it was on the card, so that the two can be compared."""
    return [f"--override-ini=verbosity_assertions={verbosity}"] if verbosity else []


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
