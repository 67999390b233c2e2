"""Say what a verdict means to the rest of the package, which never compares a rule's id itself."""

from collections.abc import Iterable

from pytest_error_triage.classify.rulebook import UNRECOGNISED
from pytest_error_triage.model import Rule, Verdict

#: The ids of verdicts that no rule gives, because they rest on what the run has seen.
LEFT_BEHIND = "left-by-another-test"
SERVER_DIED = "server-died"

TIMEOUTS = ("timeout", "pytest-timeout")
#: The rules for a bug's symptoms. The error says where it showed, and nothing of what caused it.
_SYMPTOMS = (
    *("assertion", "attribute-missing", "bad-value", "code-error", "complaint", "constraint"),
    *("import-error", "invalid-data", "key-missing", "misuse", "type-error", UNRECOGNISED.id),
)


def is_unrecognised(verdict: Verdict) -> bool:
    return verdict.rule == UNRECOGNISED.id


def is_assertion(verdict: Verdict) -> bool:
    """Tell whether a check failed. It only notices that something earlier went wrong."""
    return verdict.rule == "assertion"


def is_only_a_symptom(verdict: Verdict) -> bool:
    """Tell whether the verdict's next step can do no more than reword the error."""
    return verdict.rule in _SYMPTOMS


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


def says_nothing(verdict: Verdict) -> bool:
    """Tell whether any stray line of output could have got this verdict."""
    return verdict.rule in (UNRECOGNISED.id, "complaint")


def is_timeout(verdict: Verdict) -> bool:
    """Tell whether a wait ran out, by its own limit or by pytest-timeout's."""
    return verdict.rule in TIMEOUTS


def is_refused(verdict: Verdict) -> bool:
    return verdict.rule == "connection-refused"


def is_unanswered(verdict: Verdict) -> bool:
    """Tell whether no connection could be made."""
    return verdict.rule in ("connection-refused", "unreachable")


def is_cut_off(verdict: Verdict) -> bool:
    """Tell whether a connection ended before the whole answer had come."""
    return verdict.rule in ("connection-reset", "response-truncated")


def is_outage(verdict: Verdict) -> bool:
    """Tell whether a service was away, so that its connections are lost."""
    away = verdict.rule in ("not-ready", "unavailable")
    return away or is_unanswered(verdict) or is_lost_connection(verdict)


def is_dead_server(verdict: Verdict) -> bool:
    """Tell whether a process that the run started has died. The subject is its command."""
    return verdict.rule == SERVER_DIED


def is_port_in_use(verdict: Verdict) -> bool:
    return verdict.rule == "port-in-use"


def is_bare_exit_status(verdict: Verdict) -> bool:
    """Tell whether a command failed, and nothing says why."""
    return verdict.rule == "command-failed"


def is_own_mistake(verdict: Verdict) -> bool:
    """Tell whether the code is wrong as it is written, whatever else went wrong."""
    return verdict.rule in ("name-undefined", "syntax-error", "module-missing", "import-error")


def is_from_rules(verdict: Verdict, rules: Iterable[Rule]) -> bool:
    return any(verdict.rule == rule.id for rule in rules)


def is_name_clash(verdict: Verdict) -> bool:
    """Tell whether two test files have one module name. The subject is the other file."""
    return verdict.rule == "name-clash"


def is_package_warning(verdict: Verdict) -> bool:
    """Tell whether an installed package issued a warning that is an error. It is the subject."""
    return verdict.rule == "warning" and bool(verdict.subject)


def is_from_another_test(verdict: Verdict) -> bool:
    """Tell whether an earlier test left what failed this one, or may have.

    The test then passes alone, and no change to it would help.
    """
    return verdict.rule == LEFT_BEHIND
