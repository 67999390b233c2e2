"""Set worlds up and run them, with one scratch copy, one executor and one budget of time."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from time import monotonic

from pytest_error_triage.experiment import processes
from pytest_error_triage.experiment.cold import ColdExecutor
from pytest_error_triage.experiment.executors import choose_executor
from pytest_error_triage.experiment.scratch import Scratch, scratch_copy
from pytest_error_triage.experiment.world import Executor, Observation, World

#: Seconds that a build may take.
BUILD_SECONDS = 1800
#: The most of a budget that is set aside for the last trial's fixtures to clean up.
_GRACE_SHARE = 0.05


class OutOfBudget(Exception):
    """The time is spent. The trial that was under way shows nothing."""


def time_limit_after(*controls: Observation) -> float:
    """Give the seconds after which a trial of the same tests as these counts as hanging."""
    return 5 + 5 * max(control.seconds for control in controls)


class Lab:
    """Use it in a `with` block, at whose end the copy and the executor go."""

    def __init__(
        self,
        root: Path,
        *,
        budget: float = math.inf,
        progress: Callable[[str], object] = lambda sentence: None,
        executor: Executor | None = None,
    ) -> None:
        self.root, self.budget, self.progress = root, budget, progress
        #: How many times pytest has been run.
        self.runs = 0
        self._deadline, self._grace = monotonic() + budget, budget * _GRACE_SHARE
        self._executor = executor or choose_executor()
        self._cleanup = ExitStack()

    def __enter__(self) -> Lab:
        return self

    def __exit__(self, *_: object) -> None:
        with self._cleanup:
            self._executor.close()

    @cached_property
    def scratch(self) -> Scratch:
        """The copy, which is made on first use."""
        return self._cleanup.enter_context(scratch_copy(self.root, self._check_budget))

    @property
    def seconds_left(self) -> float:
        return self._deadline - monotonic()

    @contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        """Give a block only a part of the budget."""
        whole = self._deadline, self._grace
        self._deadline = min(self._deadline, monotonic() + seconds)
        self._grace = min(self._grace, seconds * _GRACE_SHARE)
        try:
            yield
        finally:
            self._deadline, self._grace = whole

    @property
    def may_fork(self) -> bool:
        return not isinstance(self._executor, ColdExecutor)

    @contextmanager
    def cold(self) -> Iterator[None]:
        """Run the trials of a block in new interpreters, with nothing loaded in advance."""
        usual, self._executor = self._executor, ColdExecutor()
        try:
            yield
        finally:
            self._executor = usual

    def run(self, world: World) -> Observation:
        """Run a world in the copy, which first loses all that earlier runs have left in it.

        The records name the project's paths, not the copy's. Raise OutOfBudget.
        """
        self._check_budget()
        scratch = self.scratch
        scratch.show(world.changes)
        # With a temporary folder of its own, no run finds the files that another has left.
        with tempfile.TemporaryDirectory(prefix="t", ignore_cleanup_errors=True) as folder:
            world = scratch.moved_in(world._replace(env={"TMPDIR": folder, **world.env}))
            trouble = self._build(world)
            if trouble:
                return Observation(obstacle=f"the build failed: {trouble}")
            return scratch.moved_out(self._execute(world), folder)

    def run_in_place(self, world: World) -> Observation:
        """Run the tests in the project itself, where they do what they do in any run of the user's.

        A world that may leave something there which no such run would, goes to the copy.
        """
        if world.changes or world.build or "clock" in dict(world.conditions):
            return self.run(world)
        return self._execute(world)

    def lacking(self, seen: Observation) -> str:
        """Name, in brackets, the folders and the options that a run in the copy did without."""
        missing = ", ".join((*self.scratch.left_out, *seen.left_out))
        return f" (which ran without {missing})" if missing else ""

    def _build(self, world: World) -> str:
        if not world.build:
            return ""
        self.scratch.replace_links()
        limit = min(BUILD_SECONDS, self.seconds_left)
        try:
            trouble = processes.call(world.build, world.root, limit, env=world.env)
        except OSError as error:
            return f"{error}; check experiments.build"
        self._check_budget()
        return trouble

    def _execute(self, world: World) -> Observation:
        grace = min(world.grace, self._grace)
        left = self.seconds_left - grace
        if left <= 0:
            raise OutOfBudget
        budget_decides = left < (world.time_limit or math.inf)
        if budget_decides:
            world = world._replace(time_limit=left)
        self.runs += 1
        seen = self._executor.run(world._replace(grace=grace))
        if seen.status is None and budget_decides:
            raise OutOfBudget
        return seen

    def _check_budget(self) -> None:
        if self.seconds_left <= 0:
            raise OutOfBudget
