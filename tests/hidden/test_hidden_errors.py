"""One real pytest run of samples/cases.py, and what its report says of each test."""

import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_error_triage.model import ErrorType, Frame, Stop

SAMPLES = Path(__file__).parent / "samples"
CASES = re.findall(r"def (test_\w+)", (SAMPLES / "cases.py").read_text())
KEEP_REPORT = """
import pathlib, pickle

def pytest_error_triage_report(report):
    pathlib.Path("report.pickle").write_bytes(pickle.dumps(report))
"""
#: Before 8.4, pytest keeps only the text of a thread's error, which shows no tie to an object.
NEED_LIVE_THREADS = (
    "test_bug_in_a_thread_behind_a_wrong_value",
    "test_rerun_when_the_producer_lost_its_connection",
)


def cases(start):
    old = pytest.mark.skipif(pytest.version_tuple < (8, 4), reason="needs a thread's exception")
    names = (name for name in CASES if name.startswith(start))
    return [pytest.param(n, marks=[old] if n in NEED_LIVE_THREADS else []) for n in names]


def marked(comment):
    lines = (SAMPLES / "shop.py").read_text().splitlines()
    [line] = [number for number, text in enumerate(lines, 1) if text.endswith(f"# {comment}")]
    return f"shop.py:{line}"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    root = tmp_path_factory.mktemp("hidden")
    shutil.copytree(SAMPLES, root, dirs_exist_ok=True)
    (root / "site-packages").mkdir()
    (root / "driver.py").rename(root / "site-packages/driver.py")
    (root / "pytest.ini").write_text("[pytest]\npythonpath = . site-packages\n")
    (root / "conftest.py").write_text(KEEP_REPORT)
    env = {"PATH": os.environ["PATH"], "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    plugins = ["-p", "error_triage", "-p", "check"]
    command = [sys.executable, "-m", "pytest", *plugins, "--triage", "--triage-delay=0", "cases.py"]
    done = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr
    assert "triage: warning" not in done.stdout + done.stderr
    return pickle.loads((root / "report.pickle").read_bytes())


@pytest.fixture(scope="module")
def records(report):
    found = [*report.recovered, *(record for cause in report.causes for record in cause.records)]
    return {record.nodeid.rpartition("::")[2]: record for record in found}


@pytest.mark.parametrize("name", cases("test_bug"))
def test_a_hidden_bug_is_the_cause_and_is_not_rerun(records, name):
    failure = records[name].failure
    assert (str(failure.where), failure.verdict.error_type) == (marked("bug"), "KeyError")
    assert (failure.verdict.category, len(records[name].attempts)) == (ErrorType.VALIDATION, 1)


@pytest.mark.parametrize("name", cases("test_rerun"))
def test_a_hidden_outage_that_is_tied_to_the_failure_is_rerun(records, name):
    record = records[name]
    assert (record.outcome, record.verdict.rule) == ("recovered", "connection-reset")
    assert str(record.failure.where) == marked("outage")


@pytest.mark.parametrize("name", cases("test_own"))
def test_a_hidden_error_with_no_tie_changes_nothing(records, name):
    record = records[name]
    assert (record.outcome, len(record.attempts), record.failure.found_in) == ("failed", 1, "")
    assert record.failure.where.path == "cases.py"


def test_all_the_tests_that_one_bug_took_down_are_one_cause(report):
    assert len([c for c in report.causes if str(c.records[0].failure.where) == marked("bug")]) == 1


def test_the_failure_says_where_its_cause_was_found_and_what_the_test_saw(records):
    failure = records["test_bug_behind_a_status"].failure
    assert (failure.found_in, failure.symptom, failure.hidden) == (
        "the log",
        "assert 500 == 200",
        (),
    )
    assert re.search(r"assert 500 == 200.*Found in the log:.*KeyError: 'tea'", failure.text, re.S)


def test_an_error_with_no_tie_is_shown(records):
    [shown] = records["test_own_wrong_value_beside_a_logged_bug"].failure.hidden
    line = int(marked("bug").partition(":")[2])
    assert shown == ("the log", "KeyError: 'tea'", Frame("shop.py", line, "price"))


def test_an_outage_that_a_mock_made_up_behind_a_500_is_not_rerun(records):
    record = records["test_mocked_outage_behind_a_500"]
    assert (len(record.attempts), record.stop) == (1, Stop.STAND_IN)


def test_an_earlier_tests_task_is_not_the_cause_of_a_timeout(records):
    assert records["test_slow_once_while_an_earlier_tests_task_is_collected"].outcome == "recovered"


def test_the_tests_that_share_a_lost_connection_are_one_cause(report):
    [cause] = [cause for cause in report.causes if "test_lost" in cause.records[0].nodeid]
    assert (cause.category, len(cause.records)) == (ErrorType.TRANSIENT, 2)
    assert all("the connection is closed" in record.failure.symptom for record in cause.records)


def test_passing_tests_pass(records):
    assert [name for name in records if name.startswith("test_passes")] == []
