"""A pytest that is red without a failed test has a cause under `error-triage run` too."""

import subprocess
import sys

import pytest

from pytest_error_triage.classify import Classifier
from pytest_error_triage.command.transcript import STDERR, STDOUT, Transcript

UNCOVERED = {"prices": "def net():\n    return 1", "conftest": "import prices"}
COVERAGE = ["-ppytest_cov", "--cov=prices", "--cov-fail-under=90"]
SWEEPS_AT_THE_END = pytest.mark.skipif(pytest.version_tuple < (8, 4), reason="since pytest 8.4")
LEAK = """
    import gc

    def test_reads():
        gc.disable()
        ring = [open(__file__)]
        ring.append(ring)
"""


@pytest.fixture
def failures(pytester):
    """Run a plain pytest on one passing test and some other files, and read its output."""

    def failures(files, *arguments):
        pytester.makeini("[pytest]\npythonpath = .")
        pytester.makepyfile(test_a="def test_fine(): pass", **files)
        argv = [sys.executable, "-m", "pytest", *arguments]
        done = subprocess.run(argv, capture_output=True, check=False)
        assert done.returncode
        transcript = Transcript()
        transcript.add(STDOUT, done.stdout)
        transcript.add(STDERR, done.stderr)
        return transcript.failures(Classifier(), pytester.path, argv=argv)

    return failures


@pytest.mark.parametrize(
    ("files", "arguments", "cause"),
    [
        (UNCOVERED, COVERAGE, "coverage is 50.00%, below the 90%"),
        ({}, ["-q", "-m", "nightly"], "no test was selected by -m nightly"),
        ({}, ["--ignore=test_a.py"], "no tests were found"),
        ({"test_b": "import pytest\ndef test_it(): pytest.exit('timed out')"}, [], "exit: timed"),
        ({"conftest": "def pytest_sessionfinish(session): session.exitstatus = 1"}, [], "no test"),
        pytest.param({"test_b": LEAK}, ["-Werror"], "Warning", marks=SWEEPS_AT_THE_END),
    ],
    ids=["coverage", "deselected", "empty", "exit", "gate", "leak"],
)
def test_the_reason_is_the_one_cause(failures, files, arguments, cause):
    [failure] = failures(files, *arguments)
    assert cause in failure.verdict.cause
    assert failure.verdict.category == "VALIDATION"


@pytest.mark.parametrize("hook", ["pytest_collection_modifyitems", "pytest_sessionfinish"])
def test_an_error_in_a_hook_is_placed_at_its_line(failures, hook):
    [failure] = failures({"conftest": f"def {hook}():\n    {{}}['rank']"})
    assert (str(failure.where), failure.verdict.cause) == ("conftest.py:2", "KeyError: 'rank'")


def test_an_unused_snapshot_is_named(failures, pytester):
    pytest.importorskip("syrupy")
    kept = "def test_kept(snapshot): assert snapshot == 1\n"
    pytester.makepyfile(test_b=kept + kept.replace("kept", "gone"))
    assert pytester.runpytest_subprocess("-psyrupy", "--snapshot-update").ret == 0
    [failure] = failures({"test_b": kept}, "-psyrupy")
    assert failure.verdict.cause == "syrupy found 1 snapshot that no test used"


def test_the_table_of_coverage_is_no_failed_test(failures):
    blip = "def test_it(): raise ConnectionResetError"
    [failure] = failures({**UNCOVERED, "test_b": blip}, *COVERAGE)
    assert failure.verdict.category == "TRANSIENT"


def test_a_deadlock_that_pytest_timeout_stopped_is_no_reason_for_a_rerun(failures):
    tests = """
        import subprocess, threading

        def test_lock():
            threading.Event().wait()

        def test_child():
            subprocess.run(["sleep", "60"])
    """
    found = failures({"test_b": tests}, "-ptimeout", "--timeout=0.3", "-otimeout_func_only=true")
    assert [failure.verdict.category for failure in found] == ["VALIDATION", "TRANSIENT"]
