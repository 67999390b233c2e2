"""The error that failed a build is found wherever it stands in the log."""

import tracemalloc
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_error_triage.classify import Classifier
from pytest_error_triage.command import long_output
from pytest_error_triage.command.transcript import STDOUT, Transcript
from pytest_error_triage.model import ErrorType

SETUP = """\
$ ./fetch-tools
error: the mirror has no index, trying the next one
Step "fetch-tools" exited with 0.
$ ./build -Werror
warning: cannot use the cache
  ✓ reports an error for an empty cart
"""
STEPS = "".join(f"linking part {n} of the shop\n" for n in range(30))
AFTERWARDS = """\
Step "build" exited with 2.
$ cp dist/shop deploy/
cp: cannot stat 'dist/shop': No such file or directory
Step "deploy" exited with 1.
saving the cache
The job failed with exit code 1.
"""
RESET = "curl: (56) Recv failure: Connection reset by peer\n"
FLOOD = "compiling the shop\n" * (long_output.KEPT_BYTES // 6)


def failures_in(*parts):
    transcript = Transcript()
    for part in parts:
        data = part.encode(errors="replace")
        for start in range(0, len(data), 1 << 16):
            transcript.add(STDOUT, data[start : start + (1 << 16)])
    return transcript.failures(Classifier(), Path("/shop"))


def is_rerun(*parts):
    return all(f.verdict.category is ErrorType.TRANSIENT for f in failures_in(*parts))


@pytest.mark.parametrize(
    ("error", "named"),
    [
        ("[error] src/Cart.scala:3:9: no such member\n[error] src/Till.scala:4:1: worse", "member"),
        ("docs/cart.md:12: the line is too long", "too long"),
        ("ShopError: the cart has no owner\n    at total (cart.js:3:1)", "no owner"),
        ("Failure:\nthe totals differ by 3\n\n12 runs, 1 failures", "totals differ"),
        ("  ✗ adds the tax to each line\n  ✓ rounds the total", "adds the tax"),
        ("the manual lacks a page on refunds", "refunds"),
        ("\x1b[31mfatal:\x1b[0m the ledger is corrupt\r\nmake: *** [all] Error 1", "corrupt"),
    ],
)
def test_the_error_outranks_what_was_survived_and_what_followed_from_it(error, named):
    [failure] = failures_in(SETUP, STEPS, f"{error}\n", AFTERWARDS)
    assert named in failure.verdict.error
    assert named in failure.excerpt
    assert "likeliest" in failure.verdict.next_step


def test_a_traceback_in_mid_log_keeps_its_place_and_its_category():
    traceback = (
        'Traceback (most recent call last):\n  File "/shop/jobs.py", line 7, in publish\n'
        "    save()\nOSError: [Errno 28] No space left on device\n"
    )
    [failure] = failures_in(SETUP, traceback, STEPS, AFTERWARDS)
    assert (failure.verdict.rule, str(failure.where)) == ("disk-full", "jobs.py:7")
    assert failure.excerpt.split("\n")[1:3] == traceback.split("\n")[2:4]


def test_a_long_path_does_not_crowd_the_error_out_of_the_cause():
    path = "/shop/" + "module/" * 12 + "Cart.scala"
    [failure] = failures_in(f"[error] {path}:3:9: not found: value total\n", STEPS, AFTERWARDS)
    assert (failure.verdict.cause, failure.where.line) == ("not found: value total", 3)


def test_an_error_that_repeats_is_noise():
    noise = "".join(f"ERROR worker {n}: the cache is cold\n" for n in range(200))
    [failure] = failures_in(noise, "ERROR: the price list is empty\n", noise, "stopping the shop\n")
    assert "price list" in failure.verdict.cause


def test_a_transient_error_is_rerun_only_where_it_is_the_last():
    assert is_rerun(SETUP, "error: the totals differ\n", STEPS, RESET)
    [failure] = failures_in(STEPS, RESET, AFTERWARDS)
    assert (failure.verdict.category, failure.verdict.cause) == ("VALIDATION", "connection reset")
    assert "looks transient" in failure.verdict.next_step


def test_a_short_output_needs_no_excerpt():
    assert failures_in("error: the totals differ\n")[0].excerpt == ""


def test_an_error_far_from_the_end_is_named_in_bounded_memory():
    tracemalloc.start()
    transcript, chunk = Transcript(), (b"compiling " * 100 + b"\n") * 64
    for number in range(200):
        transcript.add(STDOUT, b"fatal: the ledger is corrupt\n" if number == 50 else chunk)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    [failure] = transcript.failures(Classifier(), Path("/shop"))
    assert (failure.verdict.cause, peak < 4_000_000) == ("fatal: the ledger is corrupt", True)


@pytest.mark.parametrize(
    "bug",
    [
        "AssertionError: 1 != 2",
        "\x1b[1;31massertion\x1b[0m `left == right` fai\x1b[0mled",
        "    cart_test.go:9: status = 503, want 200",
        "src/cart.c:3:9: error: no such field",
        "Expected: 200\nReceived: 429",
    ],
)
def test_a_bug_far_from_the_end_prevents_a_rerun(bug):
    assert not is_rerun(FLOOD, f"{bug}\n", FLOOD, RESET)


def test_error_lines_that_were_not_read_prevent_a_rerun(monkeypatch):
    monkeypatch.setattr(long_output, "_LINES_READ_PER_MARK", 2)
    assert is_rerun(*(f"cc -Werror src/{name}/error.c\n" for name in "abc"), FLOOD, RESET)
    assert not is_rerun(*(f"failed to warm {name}\n" for name in "abc"), FLOOD, RESET)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*SETUP.split("\n"), *AFTERWARDS.split("\n"), RESET]) | st.text()))
def test_ranking_never_makes_an_output_transient(lines):
    text = "\n".join(lines)
    ranked, final = (
        Classifier().output_failures(text, root=Path("/shop"), ranked=each)
        for each in (True, False)
    )
    assert [f.verdict.category is ErrorType.TRANSIENT for f in ranked] == [
        f.verdict.category is ErrorType.TRANSIENT for f in final
    ]


PIECES = [b"\n", b"\r", b"\x1b[1;31m", b"\xff", b"7", b" ", b"error: ", b"FAIL ", "失".encode()]


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.sampled_from(PIECES) | st.binary(max_size=9)).map(b"".join)))
def test_any_bytes_give_a_failure(chunks):
    with mock.patch.object(long_output, "KEPT_BYTES", 8):
        transcript = Transcript()
        for chunk in (*chunks, b"\nno luck"):
            transcript.add(STDOUT, chunk)
    assert transcript.failures(Classifier(), Path("/shop"))
