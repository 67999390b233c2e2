import asyncio
import doctest
import json
import runpy
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import pytest_error_triage
from pytest_error_triage import (
    ErrorClassifier,
    ErrorType,
    Rule,
    classify_error,
    execute_with_retry,
    execute_with_retry_async,
    get_retry_delay,
    handle_error,
)


def failing(*errors):
    """A function that raises each error in turn, and then succeeds."""
    left = list(errors)

    def call():
        if left:
            raise left.pop(0)
        return "done"

    return call


@pytest.fixture
def slept():
    return []


@pytest.fixture(params=["plain", "async"])
def execute(request, slept):
    def execute_async(fn, **options):
        async def call():
            return fn()

        async def sleep(seconds):
            slept.append(seconds)

        return asyncio.run(execute_with_retry_async(call, sleep=sleep, **options))

    if request.param == "async":
        return execute_async
    return lambda fn, **options: execute_with_retry(fn, sleep=slept.append, **options)


@pytest.mark.parametrize(
    ("text", "category", "action", "delay"),
    [
        ("timeout", "TRANSIENT", "retry", 1),
        ("forbidden", "PERMANENT", "report_user", None),
        ("syntax error", "VALIDATION", "fix", None),
        ("token limit", "CONTEXT", "compress", None),
    ],
)
def test_each_category_has_its_action(text, category, action, delay):
    for error in (text, Exception(text)):
        handling = handle_error(error)
        assert classify_error(error) is ErrorType[category]
        assert (handling.action, handling.retry_delay) == (action, delay)
        assert handling.message.startswith(category)


def test_the_delay_doubles_and_three_retries_are_the_most():
    assert [get_retry_delay(), get_retry_delay(1), get_retry_delay(attempt=2)] == [1, 2, 4]
    handled = [handle_error("timeout", context={"retry_count": n}) for n in (2, 3)]
    assert [(h.action, h.retry_delay) for h in handled] == [("retry", 4), ("report_user", None)]


def test_transient_errors_are_retried(execute, slept):
    errors, calls = [TimeoutError(), BrokenPipeError()], []
    assert execute(failing(*errors), on_retry=lambda *call: calls.append(call)) == "done"
    assert calls == [(0, 1, errors[0]), (1, 2, errors[1])]
    assert slept == [1, 2]


@pytest.mark.parametrize(
    ("errors", "waits"),
    [
        ([TimeoutError() for _ in range(4)], [1, 2, 4]),
        ([TimeoutError(), KeyError("timeout")], [1]),
        ([Exception("prompt too long")], []),
        ([Exception("HTTP 429: try again in 9s"), Exception("HTTP 429: try again in 6m0s")], [9]),
    ],
)
def test_the_last_error_itself_is_raised(execute, slept, errors, waits):
    with pytest.raises(type(errors[-1])) as raised:
        execute(failing(*errors))
    assert raised.value is errors[-1]
    assert slept == waits


CHAINS = """
    from contextlib import ExitStack

    def reset():
        raise ConnectionResetError(104, "Connection reset by peer")

    def mistake_then_finally():
        try:
            {}["total"]
        finally:
            reset()

    def assertion_then_exit():
        with ExitStack() as stack:
            stack.callback(reset)
            assert 2 + 2 == 5

    def mistake_in_a_handler():
        try:
            reset()
        except OSError:
            return fallback

    def cache_miss_then_reset():
        try:
            {}["total"]
        except KeyError:
            reset()
"""


def test_the_library_retries_the_same_chains_as_the_plugin(pytester, triaged):
    retried = {
        "mistake_then_finally": False,
        "assertion_then_exit": False,
        "mistake_in_a_handler": False,
        "cache_miss_then_reset": True,
    }
    functions = runpy.run_path(str(pytester.makepyfile(chains=CHAINS)))
    tests = "".join(f"def test_{name}(): chains.{name}()\n" for name in retried)
    pytester.makepyfile(test_it=f"import chains\n{tests}")
    triaged("--triage-report=out.json")
    causes = json.loads((pytester.path / "out.json").read_text())["causes"]
    by_plugin = {
        test["nodeid"].partition("::test_")[2]: len(test["attempts"]) > 1
        for cause in causes
        for test in cause["tests"]
    }
    by_library = {}
    for name in retried:
        waits = []
        with suppress(ConnectionResetError, NameError):
            execute_with_retry(functions[name], sleep=waits.append)
        by_library[name] = bool(waits)
    assert by_library == by_plugin == retried


def test_a_long_prompt_is_compressed_and_sent_again_at_once(execute, slept):
    limits = []
    call = failing(Exception("prompt is too long: 900 tokens > 512 maximum"))
    assert execute(call, compress=lambda verdict: limits.append(verdict.limit)) == "done"
    assert (limits, slept) == ([512], [])


@pytest.mark.parametrize(("answer", "times"), [(False, 1), (None, 3)])
def test_compression_gives_up(execute, answer, times):
    calls = []
    with pytest.raises(RuntimeError):
        execute(
            failing(*[RuntimeError("prompt too long")] * 9),
            compress=lambda verdict: calls.append(verdict) or answer,
        )
    assert len(calls) == times


def test_own_rules_and_backoff():
    rule = Rule("busy", ErrorType.TRANSIENT, message="try later")
    classifier = ErrorClassifier([rule], max_retries=5, base_delay=10, max_delay=30)
    assert classifier.handle("Try later", {"retry_count": 4}).retry_delay == 30


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: execute_with_retry(asyncio.sleep), TypeError, "execute_with_retry_async"),
        (lambda: get_retry_delay(-1), ValueError, "counted from 0"),
        (lambda: ErrorClassifier(base_delay=-1), ValueError, "base_delay"),
        (lambda: ErrorClassifier([Rule("a", "TRANSIENT")]), ValueError, "needs an exception"),
        (lambda: ErrorClassifier([Rule("a", "TRANSIENT", message="(")]), ValueError, "regular"),
        (lambda: ErrorClassifier([Rule("a", "TRANSIENT", exception="Busy")]), TypeError, "tuple"),
        (lambda: pytest_error_triage.clasify, AttributeError, "clasify"),
    ],
)
def test_misuse_is_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_package_loads_nothing_until_it_is_used_and_never_pytest():
    source = (
        "import sys, pytest_error_triage\n"
        "print([name for name in sys.modules if name.startswith('pytest')])\n"
        "from pytest_error_triage import *\n"
        "print(classify_error('timeout'), compress('a', 1), '_pytest' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", source], text=True)
    assert printed.splitlines() == ["['pytest_error_triage']", "TRANSIENT a False"]


def test_the_manuals_examples_run():
    page = (Path(__file__).parents[1] / "docs" / "library.md").read_text("utf-8")
    examples = doctest.DocTestParser().get_doctest(page.replace("```", ""), {}, "manual", None, 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert (failed, attempted > 10) == (0, True)
