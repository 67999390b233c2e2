import pytest

from pytest_error_triage.model import ErrorType, Failure, Frame, Verdict
from pytest_error_triage.plan.grouping import place

FAILED_CHECK = Verdict(ErrorType.VALIDATION, "assertion", "", "assert 1 == 2", "")


@pytest.mark.parametrize(
    ("path", "line"),
    [("tests/checks.py", 20), ("shop/tests.py", 20), ("shop/testing/rows.py", 20), ("shop.py", 5)],
)
def test_a_check_that_tests_share_is_placed_at_its_caller(path, line):
    frames = (Frame("shop/tests.py", 20, "test_total"), Frame(path, 5, "check"))
    assert place(Failure("call", FAILED_CHECK, frames)).line == line
