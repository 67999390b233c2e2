"""The old name, until observer.py has left it."""

from pytest_error_triage.runner.other_rerunners import OPTIONS

__all__ = ["OPTIONS"]
