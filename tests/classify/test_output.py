import subprocess
import sys
from pathlib import Path

import pytest

from pytest_error_triage.classify import Classifier


def found_in(output, root=Path("/shop")):
    failures = Classifier().output_failures(output, root=root)
    return [(failure.verdict.rule, str(failure.where or "")) for failure in failures]


def printed_by(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ).stdout


@pytest.mark.parametrize(
    ("output", "places"),
    [
        ("a.c: In function 'f':\na.c:3:9: error: no\n    3 | timeout;\na.c:4:1: error: no", "34"),
        ("\x1b[96ma.ts\x1b[0m:3:7 - error TS2322: no\n\na.ts(4,1): error TS2304: no", "34"),
        ("# shop\n./a.go:3:2: undefined: timeout\nFAIL\tshop [build failed]", "3"),
        ("error[E0425]: no\n --> a.rs:3:2\n  |\n\nerror: could not compile `shop`", "3"),
        ("A.java:3: error: cannot find symbol\n  timeout();\n  ^\n1 error", "3"),
        ("[ERROR] /shop/A.java:[3,9] cannot find symbol\n[INFO] BUILD FAILURE", "3"),
        ("a.py:3: error: no  [misc]\na.py:3: note: see\nFound 1 error in 1 file", "3"),
    ],
)
def test_each_compiler_error_has_its_line(output, places):
    found = [(rule, where.partition(":")[2]) for rule, where in found_in(output)]
    assert found == [("compile-error", line) for line in places]


@pytest.mark.parametrize(
    ("output", "suffix"),
    [
        (
            "  ● timeout\n\n    expect(received).toBe(expected)\n\n      at f (a.js:1:1)\n\n"
            "  ● pays\n\n    read ECONNRESET\n\n    > 2 | expect(1).toBe(1)\n\n"
            "      at f (a.js:2:1)\n\nTest Suites: 1 failed",
            "js",
        ),
        (
            "--- FAIL: TestTimeout (0.00s)\n    a.go:1: status = 503, want 200\n"
            "=== RUN   TestPays\n    a.go:2: read: connection reset by peer\n"
            "--- FAIL: TestPays (0.00s)\nFAIL",
            "go",
        ),
        (
            "---- timeout stdout ----\nthread 'timeout' panicked at a.rs:1:1:\n"
            "assertion failed: paid\n\n---- pays stdout ----\n"
            "thread 'pays' panicked at a.rs:2:1:\nOs { kind: ConnectionReset }\n\nfailures:",
            "rs",
        ),
    ],
)
def test_each_failed_test_is_judged_alone(output, suffix):
    assert found_in(output) == [
        ("assertion", f"a.{suffix}:1"),
        ("connection-reset", f"a.{suffix}:2"),
    ]


@pytest.mark.parametrize("style", ["long", "short", "native"])
def test_pytests_own_output(pytester, style):
    pytester.makepyfile(
        test_a="""
        def test_timeout():
            print("connection refused")
            assert 503 == 200
        def test_pays():
            raise RuntimeError("not found") from ConnectionResetError()
        """
    )
    found = found_in(printed_by("-m", "pytest", f"--tb={style}"), pytester.path)
    assert found == [("assertion", "test_a.py:3"), ("connection-reset", "test_a.py:5")]


@pytest.mark.parametrize(
    ("source", "rule"),
    [
        ("print('connection reset by peer', flush=True); {}['cart']", "key-missing"),
        ("print('cache: not found', flush=True); raise TimeoutError", "timeout"),
        ("try: raise TimeoutError\nexcept OSError as e: e.cart", "attribute-missing"),
        ("try: raise TimeoutError\nexcept OSError as e: raise RuntimeError() from e", "timeout"),
    ],
)
def test_a_python_program_is_judged_by_its_last_traceback(source, rule):
    assert found_in(printed_by("-c", source)) == [(rule, "")]


@pytest.mark.parametrize(
    ("output", "rule"),
    [
        ("error: connection reset by peer\nfetched 3 files\nthe totals differ", "unrecognised"),
        ("warning: timed out, retrying\nerror: the totals differ", "unrecognised"),
        ("cache: not found\ncurl: (56) Recv failure\nmake: *** [all] Error 56", "connection-reset"),
        ("npm error code ECONNRESET\nnpm error network aborted\nnpm error", "connection-reset"),
        ("ssh: connection timed out\nfatal: no remote\n\nPlease check your access", "timeout"),
        ('ERROR: disk full\nTraceback (most recent call last):\n  File "a', "disk-full"),
        ("", "unrecognised"),
    ],
)
def test_any_other_command_is_judged_by_its_final_error(output, rule):
    assert found_in(output) == [(rule, "")]


def test_a_failed_assertion_anywhere_counts():
    noise = "copying a file\n" * 200_000
    output = f"{noise}AssertionError: 1 != 2\n{noise}error: connection reset by peer"
    assert [rule for rule, _ in found_in(output)] == ["connection-reset", "assertion"]


def test_the_errors_are_bounded_and_a_bug_is_never_among_those_left_out():
    timeouts = "".join(f"--- FAIL: T (0s)\n    a.go:{n}: i/o timeout\n" for n in range(1, 200))
    found = found_in(f"{timeouts}--- FAIL: U (0s)\n    a.go:900: the cart is empty\n")
    assert (len(found), found[0]) == (50, ("unrecognised", "a.go:900"))


def test_a_transient_failure_in_a_cleanup_does_not_cover_the_mistake_that_it_replaced(tmp_path):
    script = tmp_path / "job.py"
    script.write_text("try:\n    {}['price']\nfinally:\n    raise ConnectionResetError()\n")
    assert found_in(printed_by(script), tmp_path) == [("key-missing", "job.py:2")]


def test_each_test_in_the_list_of_node_s_dot_reporter_counts():
    output = (
        "XX\n\nFailed tests:\n\n✖ total (2ms)\n  TypeError: cart.sum is not a function\n"
        "✖ stock (1ms)\n  Error: read ECONNRESET\n"
    )
    assert [rule for rule, _ in found_in(output)] == ["type-error", "connection-reset"]
