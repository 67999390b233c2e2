"""Say what a verdict means to the rest of the package, which never compares a rule's id itself."""

from pytest_error_triage.classify.rulebook import UNRECOGNISED
from pytest_error_triage.model import Verdict


def is_unrecognised(verdict: Verdict) -> bool:
    return verdict.rule == UNRECOGNISED.id


def is_assertion(verdict: Verdict) -> bool:
    """Tell whether a check failed. It only notices that something earlier went wrong."""
    return verdict.rule == "assertion"


def is_hang(verdict: Verdict) -> bool:
    """Tell whether pytest-timeout stopped the test."""
    return verdict.rule == "pytest-timeout"


def is_lost_connection(verdict: Verdict) -> bool:
    return verdict.rule == "connection-reset"


def is_unset_variable(verdict: Verdict) -> bool:
    return verdict.rule == "env-unset"


def is_missing_thing(verdict: Verdict) -> bool:
    """Tell whether the verdict's subject is a variable, a module or a fixture that is absent."""
    return verdict.rule in ("env-unset", "module-missing", "fixture-missing")


def is_about_waiting(verdict: Verdict) -> bool:
    """Tell whether time ran out, or a lock was not to be had."""
    return "lock" in verdict.rule or "time" in verdict.rule
