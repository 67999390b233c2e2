"""The errors that pytest itself raises, classified where the plugin classifies them."""

import json

import pytest

WATCHER = """
import json, pytest
from pytest_error_triage.classify import Classifier

seen = {}

def note(node, call):
    if call.excinfo:
        failure = Classifier().failure(call.excinfo.value, root=node.config.rootpath)
        seen[node.name] = [failure.verdict.rule, str(failure.where), failure.verdict.subject]

def pytest_runtest_makereport(item, call):
    note(item, call)

def pytest_exception_interact(node, call):
    if call.when == "collect":
        note(node, call)

def pytest_unconfigure(config):
    (config.rootpath / "seen.json").write_text(json.dumps(seen))
"""


@pytest.fixture
def run(pytester):
    def run(*options, **files):
        pytester.makepyfile(watcher=WATCHER, **files)
        pytester.runpytest_subprocess("-p", "watcher", "--continue-on-collection-errors", *options)
        return json.loads((pytester.path / "seen.json").read_text())

    return run


def test_failures_of_tests_and_of_collection(run):
    seen = run(
        *("-p", "pytest_timeout"),
        test_syntax="\n\ndef test_a(:",
        test_import="import shop_timeout",
        test_cart="""
        import time, warnings, pytest
        def test_fixture(cart): pass
        @pytest.mark.timeout(0.05)
        def test_hangs(): time.sleep(5)
        def test_says_timeout(): pytest.fail("Timeout >1.0s")
        @pytest.mark.filterwarnings("error")
        def test_warns(): warnings.warn("connection timed out")
        def test_does_not_raise():
            with pytest.raises(TimeoutError): pass
        """,
    )
    assert seen == {
        "test_syntax.py": ["syntax-error", "test_syntax.py:1", ""],
        "test_import.py": ["module-missing", "test_import.py:1", "shop_timeout"],
        "test_fixture": ["fixture-missing", "test_cart.py:2", "cart"],
        "test_hangs": ["pytest-timeout", "test_cart.py:4", "0.05"],
        "test_says_timeout": ["assertion", "test_cart.py:5", ""],
        "test_warns": ["warning", "test_cart.py:7", ""],
        "test_does_not_raise": ["assertion", "test_cart.py:9", ""],
    }


@pytest.mark.parametrize("options", [(), ("--doctest-continue-on-failure",)])
def test_doctests(run, options):
    seen = run(
        "--doctest-modules",
        *options,
        cart="""
        def timeouts():
            '''
            >>> raise TimeoutError
            '''
        def differs():
            '''
            >>> print("connection refused")
            paid
            '''
        """,
    )
    assert seen == {
        "cart.timeouts": ["timeout", "cart.py:3", ""],
        "cart.differs": ["assertion", "cart.py:7", ""],
    }


def test_a_conftest_that_cannot_be_imported(run, pytester):
    pytester.makepyfile(**{"inner/conftest": "import os; os.environ['SHOP_UNSET']"})
    seen = run(**{"inner/test_cart": "def test_a(): pass"})
    assert list(seen.values()) == [["env-unset", "inner/conftest.py:1", "SHOP_UNSET"]]


def test_a_verdict_opens_no_file_and_imports_nothing(pytester):
    script = pytester.makepyfile("""
        import sys, pytest
        from pathlib import Path
        from pytest_error_triage.classify import Classifier

        class ApiError(Exception):
            status_code = 429
            headers = {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}
            url = "https://shop.test/cart"

        errors = [ApiError(), RuntimeError("prompt is too long: 9 > 5"), TimeoutError(), KeyError()]
        events = []
        sys.addaudithook(lambda name, _: name in ("open", "import") and events.append(name))
        print([Classifier().failure(e, root=Path("/shop")).verdict.rule for e in errors], events)
    """)
    expected = "['rate-limit', 'context-overflow', 'timeout', 'key-missing'] []"
    assert pytester.runpython(script).outlines == [expected]
