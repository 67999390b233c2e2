"""Choose how a lab runs its worlds."""

import sys

from pytest_error_triage.experiment.cold import ColdExecutor
from pytest_error_triage.experiment.world import Executor


def choose_executor() -> Executor:
    """Make the executor for one lab, which closes it."""
    # Windows cannot fork, and on macOS the system's own libraries are not safe after a fork.
    if sys.platform != "linux":
        return ColdExecutor()
    from pytest_error_triage.experiment.warm.executor import WarmExecutor

    return WarmExecutor()
