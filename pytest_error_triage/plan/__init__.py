"""Group failures by cause, and write the fix plan and the escalations."""

from pytest_error_triage.plan.build import build_report, card_plan
from pytest_error_triage.plan.causes import cause_id, same_error
from pytest_error_triage.plan.diagnosed import diagnosed_step
from pytest_error_triage.plan.reproduce import pytest_command

__all__ = [
    "build_report",
    "card_plan",
    "cause_id",
    "diagnosed_step",
    "pytest_command",
    "same_error",
]
