"""Group failures by cause, and write the fix plan and the escalations.

records → cards.py → causes.py → report
"""

from typing import Any

from pytest_error_triage.plan.diagnosed import diagnosed_step
from pytest_error_triage.plan.grouping import cause_id, same_error
from pytest_error_triage.plan.reproduce import pytest_command

__all__ = ["build_report", "cause_id", "diagnosed_step", "pytest_command", "same_error"]


def build_report(
    records: Any, *, root: Any, settings: Any, invocation: Any, run: Any, cards: Any, tests: int = 0
) -> Any:
    """Serve `retry` and `fix` until they go through `recording.recorder.Recorder.record`."""
    from pytest_error_triage.plan.cards import Failed, Planner
    from pytest_error_triage.plan.causes import report_on

    planned = Planner(root, settings).cards([Failed(r, invocation, run) for r in records])
    return report_on(planned)._replace(run=run, invocation=invocation, tests=tests)
