import pytest

from pytest_error_triage.changes.expectations import is_expectation
from pytest_error_triage.changes.hunks import find_hunks

MODULE = """\
import pytest
from shop import total

CASES = [1, 2]
STOCK = 5

@pytest.fixture(params=["eur"])
def basket():
    return [STOCK]

def build():
    return "tea"

def check(value):
    assert value > 0

@pytest.mark.parametrize("n", CASES)
def test_total(basket, n):
    check(total(basket, build(), n))
    assert total([]) == 0

def test_other():
    run(7)
"""
TEST = "tests/test_shop.py::test_total[eur-1]"


def judge(path, old, new, test=TEST):
    [hunk] = find_hunks({path: (old.encode(), new.encode())})
    return is_expectation(hunk, [test], {path: new.encode()})


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("== 0", "== 1", True),
        ("    assert total([]) == 0\n", "", True),
        ("[1, 2]", "[1, 2, 3]", True),
        ('"n", CASES', '"n", [4]', True),
        ('["eur"]', '["eur", "usd"]', True),
        ("value > 0", "value > 1", True),
        ("import total", "import net, total", True),
        ("[STOCK]", "[]", False),
        ("STOCK = 5", "STOCK = 6", False),
        ('"tea"', '"mug"', False),
        ("run(7)", "run(8)", False),
    ],
)
def test_a_tests_body_and_cases_are_its_own_but_its_fixtures_are_not(old, new, expected):
    assert judge("tests/test_shop.py", MODULE, MODULE.replace(old, new)) is expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("tests/__snapshots__/test_shop.ambr", True),
        ("golden/receipt.txt", True),
        ("tests/test_shop/test_total_eur_1_.yml", True),
        ("tests/data/prices.json", False),
        ("shop/output.json", False),
        ("shop/snapshots.py", False),
    ],
)
def test_a_file_of_expected_output_is_an_expectation(path, expected):
    assert judge(path, "a = 1\n", "a = 2\n") is expected


def test_of_a_module_with_doctests_only_the_docstring_is_an_expectation():
    source = 'def one():\n    """\n    >>> one()\n    1\n    """\n    assert True\n    return 1\n'
    edits = [("    1\n", "    2\n"), ("return 1", "return 2"), ("True", "False")]
    found = [judge("m.py", source, source.replace(*edit), "m.py::m.one") for edit in edits]
    assert found == [True, False, False]
