"""When two failures have the same error."""

from pathlib import Path

import pytest

from pytest_error_triage.classify import Classifier
from pytest_error_triage.plan import same_error


@pytest.mark.parametrize(
    ("error", "other", "expected"),
    [
        ("ValueError: <Rule '/' ({}) -> a>", "HEAD, GET", True),
        ("ValueError: <Rule '/' ({}) -> a>", "GET, POST", False),
        ("AssertionError: assert not {{{}}}", "HEAD, GET", True),
        ("AssertionError: assert not ({})", "HEAD, GET", False),
    ],
)
def test_the_order_of_a_set_does_not_make_another_error(error, other, expected):
    first = Classifier().failure(error.format("GET, HEAD"), root=Path())
    second = Classifier().failure(error.format(other), root=Path())
    assert same_error(first, second) is expected
