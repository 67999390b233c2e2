"""Group failures by cause, and write the fix plan and the escalations.

records → cards.py → causes.py → report
"""

from pytest_error_triage.plan.diagnosed import diagnosed_step
from pytest_error_triage.plan.grouping import cause_id, same_error
from pytest_error_triage.plan.reproduce import pytest_command

__all__ = ["cause_id", "diagnosed_step", "pytest_command", "same_error"]
