"""Run each world in a newly started interpreter."""

from __future__ import annotations

import time
from pathlib import Path

from pytest_error_triage.experiment import processes
from pytest_error_triage.experiment.child import Child
from pytest_error_triage.experiment.world import Observation, World

# Like the `pytest` script, this does not make the working folder importable.
_AS_SCRIPT = (
    "import sys; sys.path[:] = filter(None, sys.path); import pytest; sys.exit(pytest.main())"
)


class ColdExecutor:
    def run(self, world: World) -> Observation:
        with processes.temporary_folder() as folder:
            child = Child(world, Path(folder))
            if child.has_nothing_to_run:
                return child.observation(None, 0)
            program = ("-m", "pytest") if world.invocation.as_module else ("-c", _AS_SCRIPT)
            argv = [world.python, *world.invocation.python_options, *program, *child.arguments]
            began = time.monotonic()
            with child.output.open("wb") as output:
                process = processes.start(
                    argv, output=output, env=child.environ, cwd=child.cwd, grace=world.grace
                )
                status = processes.wait(process, world.time_limit, child.report_progress)
            return child.observation(status, time.monotonic() - began)

    def close(self) -> None:
        """Do nothing, since nothing is kept between runs."""
