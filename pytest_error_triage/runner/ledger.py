"""The old name, until observer.py has left it."""

from pytest_error_triage.runner.results import ResultsPlugin as Ledger

__all__ = ["Ledger"]
