"""Choose the process for each world: a fork, an interpreter that is waiting, or a new one."""

from __future__ import annotations

import json
import logging
import math
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from time import monotonic

from pytest_error_triage.experiment import processes
from pytest_error_triage.experiment.child import Child
from pytest_error_triage.experiment.cold import ColdExecutor
from pytest_error_triage.experiment.warm.imports import PER_TRIAL, ImportList
from pytest_error_triage.experiment.warm.interpreter import Interpreter, Start
from pytest_error_triage.experiment.warm.program import Refusal, Request, Role
from pytest_error_triage.experiment.world import Observation, Watch, World

_log = logging.getLogger(__name__)
_HASH_SEED = "PYTHONHASHSEED"
#: Each template holds the libraries in memory, so the one that was used longest ago makes room.
_MOST_TEMPLATES = 3
#: Each refusal costs a cold run and a new template. After so many, the rest runs cold.
_MOST_REFUSALS = 5
#: Seconds that an interpreter may take to get ready, besides twice those of the longest trial.
_LEAST_PATIENCE = 1


class WarmExecutor:
    """Gives each world the result that `ColdExecutor` would, sooner.

    The hash seed and the other variables are fixed when an interpreter starts, so a template
    serves one `Start`. A template costs more than a cold run, and is made only for a start that
    is likely to come again: that of the first trial, and any that has come twice.
    """

    def __init__(self) -> None:
        self._cold = ColdExecutor()
        self._cleanup = ExitStack()
        self._lists: dict[object, ImportList] = {}
        self._templates: dict[Start, Interpreter] = {}
        self._spares: dict[Start, Interpreter] = {}
        self._starts: list[Start] = []
        self._unseeded: list[World] = []
        #: The names of the conditions that have done no harm, and the sets of others under which
        #: a library would have read something else.
        self._usual_conditions = {_HASH_SEED}
        self._cold_conditions: set[frozenset[str]] = set()
        self._is_off = False
        self._refusals = 0
        self._longest = 0.0

    def run(self, world: World) -> Observation:
        began = monotonic()
        seen = None
        if not self._must_run_cold(world):
            with tempfile.TemporaryDirectory(prefix="triage-") as folder:
                seen = self._run_prepared(world, Path(folder))
        if seen is None:
            seen = self._cold.run(world._replace(time_limit=_time_left(world, began)))
        self._longest = max(self._longest, seen.seconds)
        return seen

    def close(self) -> None:
        with self._cleanup:
            self._end_interpreters()

    def _must_run_cold(self, world: World) -> bool:
        # A build may install anything.
        if self._is_off or world.build or self._unusual(world) in self._cold_conditions:
            return True
        # Scratch environments change from trial to trial, so what is loaded ahead goes unused.
        if world.python != sys.executable:
            return True
        # Options such as -bb and -Werror would hold for a template's own work too.
        if world.invocation.python_options:
            return True
        # A control sets the time limits of later trials, and notes every file that is read.
        if world.watch.lines_in is not None and self._lists:
            return True
        if world.fresh or _HASH_SEED in {**os.environ, **world.env, **dict(world.conditions)}:
            return False
        # Forks share one hash seed. To ask again with the seed left free is to ask for another.
        question = world._replace(env={}, watch=Watch(), time_limit=None, grace=0)
        is_repeated = question in self._unseeded
        self._unseeded.append(question)
        return is_repeated

    def _run_prepared(self, world: World, folder: Path) -> Observation | None:
        """Run a world, or give None if it has to run cold."""
        began, child = monotonic(), Child(world, folder)
        if child.has_nothing_to_run:
            return None
        start = _start_of(world, child)
        interpreter = self._choose(world, start, child.environ.get("TZ"))
        self._starts.append(start)
        if interpreter is None:
            return None
        refusals = folder / "refusals"
        refusals.touch()
        request = Request(
            arguments=child.arguments,
            as_module=world.invocation.as_module,
            cwd=str(child.cwd),
            variables={name: child.environ.get(name) for name in PER_TRIAL},
            grace=world.grace,
            output=str(child.output),
            refusal=str(refusals),
        )
        try:
            if not self._is_ready(interpreter, world):
                return None
            running = monotonic()
            status = interpreter.run(request, _time_left(world, began), child.report_progress)
            seconds = monotonic() - running
        finally:
            if interpreter.role is Role.FIRST:
                self._list_for(start).end()
            if interpreter.role is not Role.TEMPLATE or interpreter.has_ended:
                self._templates = {s: t for s, t in self._templates.items() if t is not interpreter}
                interpreter.close()
        seen = child.observation(status, seconds)
        for line in refusals.read_text(encoding="utf-8").splitlines():
            refusal = Refusal(*json.loads(line))
            # Where xdist's workers ran the tests, their controller had no need of the libraries.
            if refusal.modules or not seen.order:
                self._learn_from(refusal, world, start, child.environ.get("TZ"))
                return None
        self._usual_conditions.update(dict(world.conditions))
        return seen

    def _choose(self, world: World, start: Start, zone: str | None) -> Interpreter | None:
        """Give the interpreter for a world, and start the one that the next world will need."""
        is_first = _project_of(start) not in self._lists
        listed = self._list_for(start)

        def new(role: Role, start: Start = start) -> Interpreter:
            return Interpreter(role, start, listed, zone, world.grace)

        if is_first:
            # No search begins with an ordinary run or a confirmation.
            if not (world.fresh or world.reruns):
                self._keep_template(start, new(Role.TEMPLATE))
            return new(Role.FIRST)
        if start in self._templates and not world.fresh:
            return self._keep_template(start, self._templates.pop(start))
        if start in self._spares:
            return self._spares.pop(start)
        if start in self._starts and not world.fresh:
            return self._keep_template(start, new(Role.TEMPLATE))
        # This trial has to wait for its imports, so the next one's are done meanwhile.
        following = self._likely_after(start)
        _close_all(self._spares)
        self._spares[following] = new(Role.SPARE, following)
        return None

    def _likely_after(self, start: Start) -> Start:
        """A search through the hash seeds counts upwards. Otherwise expect a pair's other side."""
        seed = dict(start.variables).get(_HASH_SEED, "")
        if seed.isdecimal() and _with_hash_seed(start, int(seed) - 1) in self._starts:
            return _with_hash_seed(start, int(seed) + 1)
        return start

    def _keep_template(self, start: Start, template: Interpreter) -> Interpreter:
        self._templates[start] = template
        if len(self._templates) > _MOST_TEMPLATES:
            self._templates.pop(next(iter(self._templates))).close()
        return template

    def _is_ready(self, interpreter: Interpreter, world: World) -> bool:
        """Wait for an interpreter, but not much longer than a cold run would have taken."""
        patience = _LEAST_PATIENCE + 2 * self._longest - (monotonic() - interpreter.started)
        if interpreter.role is Role.FIRST:
            patience = math.inf
        if world.time_limit is not None:
            patience = min(patience, world.time_limit / 2)
        if interpreter.is_ready(None if patience == math.inf else max(patience, 0)):
            return True
        if interpreter.has_ended:
            _log.debug("all trials run cold: %s", processes.end_of(interpreter.output))
            self._turn_off()
        return False

    def _learn_from(self, refusal: Refusal, world: World, start: Start, zone: str | None) -> None:
        """See to it that the next trial does not give up for the same reason."""
        _log.debug("a trial runs cold: %s", refusal.reason)
        if not refusal.modules:
            return
        if conditions := self._unusual(world):
            self._cold_conditions.add(conditions)
            return
        self._refusals += 1
        if self._refusals == _MOST_REFUSALS:
            self._turn_off()
            return
        listed, had_template = self._list_for(start), start in self._templates
        listed.exclude(refusal.modules)
        self._end_interpreters()
        if had_template:
            self._templates[start] = Interpreter(Role.TEMPLATE, start, listed, zone, world.grace)

    def _unusual(self, world: World) -> frozenset[str]:
        return frozenset(dict(world.conditions)) - self._usual_conditions

    def _list_for(self, start: Start) -> ImportList:
        project = _project_of(start)
        if project not in self._lists:
            folder = tempfile.TemporaryDirectory(prefix="triage-", ignore_cleanup_errors=True)
            self._lists[project] = ImportList(Path(self._cleanup.enter_context(folder)))
        return self._lists[project]

    def _turn_off(self) -> None:
        self._is_off = True
        self._end_interpreters()

    def _end_interpreters(self) -> None:
        _close_all(self._templates)
        _close_all(self._spares)


def _close_all(interpreters: dict[Start, Interpreter]) -> None:
    while interpreters:
        interpreters.popitem()[1].close()


def _start_of(world: World, child: Child) -> Start:
    variables = frozenset(item for item in child.environ.items() if item[0] not in PER_TRIAL)
    installed: set[Path] = set()
    for folder in filter(None, child.environ.get("PYTHONPATH", "").split(os.pathsep)):
        installed.update((child.cwd / folder).glob("*.dist-info"))
    as_module = world.invocation.as_module
    return Start(world.python, world.root, child.cwd, as_module, variables, frozenset(installed))


def _project_of(start: Start) -> Start:
    """Keep of a start what decides where its imports are found."""
    path = frozenset(item for item in start.variables if item[0] == "PYTHONPATH")
    return start._replace(variables=path)


def _with_hash_seed(start: Start, seed: int) -> Start:
    variables = {**dict(start.variables), _HASH_SEED: str(seed)}
    return start._replace(variables=frozenset(variables.items()))


def _time_left(world: World, began: float) -> float | None:
    return None if world.time_limit is None else world.time_limit - (monotonic() - began)
