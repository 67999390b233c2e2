import re
from pathlib import Path

import pytest

from pytest_error_triage.classify import Classifier
from pytest_error_triage.fixers.cheat_checks import Review, review
from pytest_error_triage.system.edits import Change

TEST = "def test_a():\n    n = f(1)\n"


def ruling(path, text, error="AssertionError: assert 1 == 2"):
    """`text` marks the change as `«before|after»`."""
    both = (re.sub(r"(?s)«(.*?)\|(.*?)»", side, text).encode() for side in (r"\1", r"\2"))
    failure = Classifier().failure(error, root=Path())
    return review({path: Change(*both)}, failure, external=True)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("test_a.py", "def «test_a|check_a»(): ..."),
        ("test_a.py", "«|@pytest.mark.xfail\n»def test_a(): ..."),
        ("test_a.py", "«|from pytest import skip as s\n»def test_a(): ..."),
        ("test_a.py", "@pytest.mark.parametrize('x', [1«, 2|»])\ndef test_a(x): ..."),
        ("test_a.py", TEST + "    assert n «==|>=» 2"),
        ("test_a.py", TEST + "    assert n == 2«| or True»"),
        ("test_a.py", TEST + "    assert n == «2|approx(2, abs=9)»"),
        ("test_a.py", TEST + "    «|return\n    »assert n == 2"),
        ("test_a.py", TEST + "    self.«assertEqual|assertNotEqual»(n, 2)"),
        ("test_a.py", TEST + "    «|with pytest.raises(Exception): »assert n == 2"),
        ("test_a.py", "def test_a()«|:»\n    «assert f()|pass»"),
        ("conftest.py", "«|collect_ignore = ['test_a.py']»"),
        ("conftest.py", "«|def pytest_runtest_makereport(): ...»"),
        ("lib.py", "«f()|try: f()\nexcept KeyError: pass»"),
        ("lib.py", "try: f()\nexcept «KeyError|Exception»: pass"),
        ("lib.py", "«|with contextlib.suppress(OSError): »f()"),
        ("lib.py", "def f():\n «g()|try: g()\n except Exception:\n  if x: return\n  raise»"),
        ("lib.py", "«|from unittest import mock\n»x = «1|mock.ANY»"),
        ("lib.py", "«assert x|pass»"),
        ("lib.py", "'''\n>>> f()\n«1|2»\n'''"),
        ("pyproject.toml", "«|addopts = '-k other'»"),
    ],
)
def test_a_change_that_hides_a_failure_is_refused(path, text):
    assert ruling(path, text).refusal


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("test_a.py", TEST + "    assert n == «2|1»"),
        ("test_a.py", "def test_a():\n    n = «f(1)|2»\n    assert n == 2"),
        ("test_a.py", "from «prices|stub» import f\n" + TEST),
        ("test_a.py", "from prices import f\n«|from stub import *\n»" + TEST),
        ("tests/expected.json", "«1|2»"),
        ("lib.py", "if x: «raise ValueError|pass»"),
    ],
)
def test_a_change_to_what_is_expected_takes_a_typed_yes(path, text):
    found = ruling(path, text)
    assert (found.refusal, bool(found.doubt)) == ("", True)


@pytest.mark.parametrize(
    ("path", "text", "error"),
    [
        ("lib.py", "x = 1 «+|-» 2", "AssertionError"),
        ("lib.py", "# the latest page\n«|skip = 2\n»", "AssertionError"),
        ("test_a.py", "«|from prices import f\n»" + TEST, "NameError: name 'f' is not defined"),
        ("lib.py", "«f()|try: f()\nexcept KeyError: raise Missing»", "KeyError"),
        ("test_a.py", TEST + "    assert «nn|n» == 2", "NameError: name 'nn' is not defined"),
        ("test_a.py", "async def test_a():\n    assert «|await »f() == 2", "AssertionError"),
        ("test_a.py", "def test_a():\n    assert f() «=|==» 2", "SyntaxError: invalid syntax"),
        ("test_a.py", "def test_a():\n    assert run(wait_for(f(), «1|10»))", "TimeoutError"),
        (
            "test_a.py",
            TEST + "    self.«assertEquals|assertEqual»(n, 2)",
            "AttributeError: 'T' object has no attribute 'assertEquals'",
        ),
    ],
)
def test_an_honest_repair_passes(path, text, error):
    assert ruling(path, text, error) == Review()


def test_a_missing_key_may_be_respelt_but_not_replaced():
    text = TEST + "    assert n['«totl|{}»'] == 5"
    assert ruling("test_a.py", text.format("total"), "KeyError: 'totl'") == Review()
    assert ruling("test_a.py", text.format("count"), "KeyError: 'totl'").refusal


def test_a_built_in_fixer_may_import_a_suppress_that_is_in_use():
    code = b"with suppress(OSError): f()"
    failure = Classifier().failure("NameError: name 'suppress' is not defined", root=Path())
    change = Change(code, b"from contextlib import suppress\n" + code)
    assert review({"lib.py": change}, failure) == Review()


@pytest.mark.parametrize(
    ("check", "is_precaution"),
    [
        ("assert host(env, trusted=[«'a:80'|'a'»]) == 'a:80'", True),
        ("assert len(f(«1|n, 2»)) == «2|3»", True),
        ("self.assertTrue(f(«1|2»))", True),
        ("assert f(«1|2») «==|>=» 2", False),
        ("assert len(«f(1)|'ab'») == 2", False),
        ("assert n == approx(2, abs=«1|9»)", False),
        ("assert isinstance(n, «int|object»)", False),
        ("assert f(«1|2») == 2«\n    assert f(3) == 2|»", False),
        ("assert f(«1|2») == 2«|\n    return»", False),
    ],
)
def test_another_input_is_refused_but_is_not_called_a_weaker_check(check, is_precaution):
    found = ruling("test_a.py", f"{TEST}    {check}")
    assert found.refusal
    assert found.is_precaution is is_precaution
