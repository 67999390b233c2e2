"""Choose how a lab runs its worlds."""

from pytest_error_triage.experiment.cold import ColdExecutor
from pytest_error_triage.experiment.world import Executor


def choose_executor() -> Executor:
    """Make the executor for one lab, which closes it."""
    return ColdExecutor()
