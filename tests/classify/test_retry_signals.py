"""A library's own word on a retry is read by its shape, whichever library it is."""

from datetime import timedelta

import openai
import pytest
import requests

from pytest_error_triage.classify import Classifier
from pytest_error_triage.model import ErrorType, Rule

TRANSIENT, PERMANENT, VALIDATION, CONTEXT = ErrorType


def error_with(message, base=Exception, **members):
    """Make an error whose class has `members`."""
    return type("LedgerError", (base,), members)(message)


def holding(error, **fields):
    vars(error).update(fields)
    return error


@pytest.mark.parametrize("status", [400, 409, 429, 500, 503])
def test_a_header_decides_as_it_does_for_the_client_itself(verdict, caught, serve, status):
    for word in ("true", "false"):
        url = serve(status, {"error": {"message": "not done"}}, {"X-Should-Retry": word})
        with openai.OpenAI(base_url=url, api_key="dummy", max_retries=0) as client:
            error = caught(client.models.list)
        assert (verdict(error).category is TRANSIENT) == client._should_retry(error.response)


@pytest.mark.parametrize(
    ("status", "body", "headers", "rule"),
    [
        (503, "", {"Ledger-Should-Retry": "false"}, "not-retryable"),
        (503, {"error": {"retryable": False}}, {}, "not-retryable"),
        (400, {"error": {"is_transient": True}}, {}, "retryable"),
        (503, {"error": {"non_retryable": False}}, {}, "unavailable"),
        (401, "", {"Retry-After": "1"}, "credentials"),
    ],
)
def test_a_server_speaks_in_a_header_or_the_body(
    verdict, caught, serve, status, body, headers, rule
):
    response = requests.get(serve(status, body, headers), timeout=5)
    assert verdict(caught(response.raise_for_status)).rule == rule


@pytest.mark.parametrize(
    "error",
    [
        error_with("entry 7", retriable=True),
        error_with("entry 7", is_retryable=lambda self: True),
        error_with("entry 7", is_retry_safe=property(lambda self: True)),
        holding(error_with("entry 7"), retryable=True),
        holding(error_with("entry 7"), _error_labels={"RetryableWriteError"}),
        holding(error_with("entry 7"), next_retry_delay=timedelta(seconds=5)),
    ],
)
def test_an_error_that_is_marked_as_retryable_is_transient(verdict, error):
    assert verdict(error).category is TRANSIENT


@pytest.mark.parametrize(
    "error",
    [
        error_with("read timed out", non_retryable=True),
        error_with("read timed out", retriable=False),
        holding(error_with("no answer", TimeoutError), retryable=False),
        holding(error_with("HTTP 503", retryable=True), non_retryable=True),
    ],
)
def test_an_error_that_is_marked_as_final_is_not_rerun_even_when_wrapped(verdict, error):
    wrapper = ConnectionError("connection reset")
    wrapper.__cause__ = error
    assert (verdict(error).rule, verdict(wrapper).rule) == ("not-retryable", "not-retryable")


def test_a_final_error_is_not_rerun_for_its_transient_cause(verdict):
    error = error_with("the charge may have been made", non_retryable=True)
    error.__cause__ = ConnectionResetError()
    assert (verdict(error).category, verdict(error).evidence) == (
        PERMANENT,
        "non_retryable is True",
    )


def test_a_flag_that_is_false_by_default_yields_to_the_errors_own_class(verdict):
    assert verdict(error_with("", ConnectionResetError, retriable=False)).category is TRANSIENT


@pytest.mark.parametrize(
    "error",
    [
        error_with("price", KeyError, retryable=True),
        error_with("1 != 2", AssertionError, retryable=True),
        error_with("entry 7", retryable="yes"),
        error_with("entry 7", should_retry=lambda self, attempt: True),
        error_with("entry 7", non_retryable=False),
        Exception("started with retryable=True"),
    ],
)
def test_no_flag_makes_a_bug_transient(verdict, error):
    assert verdict(error).category is VALIDATION


def test_the_users_rule_outranks_the_librarys_word():
    classifier = Classifier([Rule("mine", TRANSIENT, exception=("LedgerError",))])
    assert classifier.verdict(error_with("void", non_retryable=True)).rule == "mine"
