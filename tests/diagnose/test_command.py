"""`error-triage diagnose`, on real projects."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_error_triage.changes.hunks import find_hunks
from pytest_error_triage.experiment.flakiness.changed_tests import changed_tests

POLLUTED = """
    import os
    def test_before(): pass
    def test_polluter(): os.environ["SHOP_MODE"] = "test"
    def test_victim(): assert "SHOP_MODE" not in os.environ
"""
VICTIM, POLLUTER = "test_it.py::test_victim", "test_it.py::test_polluter"


def test_an_order_dependent_card_stays_open_until_it_passes_after_its_polluter(
    pytester, triaged, error_triage, diagnosed
):
    pytester.makeini("[pytest]\npythonpath = .\naddopts = --triage -x")
    pytester.makepyfile(test_it=POLLUTED)
    triaged()
    found = diagnosed(VICTIM)
    assert (found["verdict"], found["kind"]) == ("order-dependent", "order")
    assert (found["polluter"], found["state"]) == (POLLUTER, "the environment variable SHOP_MODE")
    assert found["command"] == f"python -m pytest --maxfail=0 {POLLUTER} {VICTIM}"
    assert triaged(VICTIM).ret == 0
    assert VICTIM in error_triage("list", "--json").stdout.str()
    pytester.makepyfile(test_it=POLLUTED.replace('os.environ["SHOP_MODE"] = "test"', "pass"))
    triaged()
    assert json.loads(error_triage("list", "--json").stdout.str()) == []


def test_a_test_without_a_card_gets_a_command_that_makes_it_fail(pytester, error_triage):
    source = "def test_day(): assert datetime.fromtimestamp(1_620_000_000, None).day == {}"
    day = subprocess.check_output(["date", "-d@1620000000", "+%-d"], text=True)
    pytester.makeini("[pytest]")
    pytester.makepyfile(test_it="from datetime import datetime\n" + source.format(day))
    shown = error_triage("diagnose", "test_it.py").stdout.lines
    assert {"test_it.py::test_day", "kind: timezone"} < {*shown}
    command = shown[-1].removeprefix("reproduce it: ")
    path = f"PATH={Path(sys.executable).parent}:$PATH"
    pytester.run("sh", "-c", f"{path}; {command}").assert_outcomes(failed=1)
    assert not (pytester.path / ".triage").exists()


def test_a_tight_wait_is_named_with_its_margin(pytester, diagnosed):
    source = """
        import time
        from pytest_error_triage.runner.variations import oversleep

        def test_fresh(monkeypatch):
            waited = []  # stands in for a clock, which a busy machine would move
            monkeypatch.setattr(oversleep, "sleep", waited.append)
            time.sleep(0.01)
            assert sum(waited) < 0.03
    """
    pytester.makepyfile(test_it=source)
    found = diagnosed("test_it.py::test_fresh")
    assert (found["kind"], found["margin"]) == ("timing", 0.03)
    assert "fails if the wait at test_it.py:7 is 30 ms longer" in found["detail"]


def test_a_test_that_cannot_run_is_refused_with_the_reason(pytester, error_triage):
    source = """
        import pytest, time
        @pytest.mark.skip
        def test_skipped(): pass
        @pytest.mark.parametrize("n", [1, 2])
        def test_many(n): pass
        def test_hangs(): time.sleep(60)
    """
    pytester.makeini("[pytest]")
    pytester.makepyfile(test_it=source, test_broken="import nowhere")
    for arguments, message in [
        (["test_it.py::test_skipped"], "is skipped or xfailed here"),
        (["test_it.py::test_many"], "name one of them:\n  test_it.py::test_many[1]"),
        (["test_it.py::test_gone"], "there is no such test"),
        (["test_broken.py::test_a"], "test_broken.py cannot be imported"),
        (["test_it.py::test_hangs", "--budget=0.5"], "did not end within 0.5 s"),
        (["--base=main"], "that needs git"),
    ]:
        result = error_triage("diagnose", *arguments)
        assert (result.ret, message in result.stderr.str()) == (2, True), result.stderr.str()


def test_a_new_test_that_needs_an_old_one_fails_the_branch(pytester, error_triage):
    old = "USERS = []\ndef test_old(): USERS.append(1)\n"
    pytester.makeini("[pytest]")
    pytester.makepyfile(test_it=old)
    git = "git -c user.name=t -c user.email=t@example.invalid -c commit.gpgSign=false"
    subprocess.run(
        f"git init -q && git add test_it.py && {git} commit -qm a", shell=True, check=True
    )
    pytester.makepyfile(test_it=old + "def test_sound(): pass\ndef test_new(): assert USERS")
    result = error_triage("diagnose", "--base=HEAD", "--runs=2", "--json")
    found = {row["nodeid"]: (row["kind"], row["state"]) for row in json.loads(result.stdout.str())}
    assert found == {
        "test_it.py::test_sound": (None, None),
        "test_it.py::test_new": ("needs-test", "test_it.USERS"),
    }
    assert result.ret == 1


OLD = """\
import pytest
LIMIT = 1

@pytest.fixture
def user():
    return "a"

@pytest.mark.parametrize("n", [1])
def test_a(n):
    assert n
    assert n > 0

def test_ab(user):
    pass

class TestC:
    def setup_method(self):
        self.n = 1

    def test_d(self):
        assert LIMIT

    def test_e(self):
        pass
"""


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("import pytest", "import os, pytest", []),
        ("[1]", "[1, 2]", ["test_a[1]"]),
        ("    assert n > 0\n", "", ["test_a[1]"]),
        ('"a"', '"b"', ["test_ab"]),
        ("LIMIT = 1", "LIMIT = 2", ["TestC::test_d"]),
        ("self.n = 1", "self.n = 2", ["TestC::test_d", "TestC::test_e"]),
        ("test_e(self)", "test_e(self, tmp_path)", ["TestC::test_e"]),
    ],
)
def test_a_change_selects_the_tests_that_it_touches(tmp_path, old, new, changed):
    (tmp_path / "t.py").write_text(OLD.replace(old, new))
    hunks = find_hunks({"t.py": (OLD.encode(), OLD.replace(old, new).encode())})
    suite = [f"t.py::{name}" for name in ("test_a[1]", "test_ab", "TestC::test_d", "TestC::test_e")]
    found = changed_tests(tmp_path, hunks, [*suite, "other.py::test_a"])
    assert found == [f"t.py::{name}" for name in changed]
