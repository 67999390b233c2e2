import fcntl
import os
import signal
import subprocess
import sys
import time

import pytest

from pytest_error_triage.experiment.cold import ColdExecutor
from pytest_error_triage.experiment.world import Watch, World, seeds
from pytest_error_triage.model import Invocation


def observe(root, invocation, tests, **more):
    return ColdExecutor().run(World(root, invocation, tuple(tests), **more))


def test_tests_run_as_asked_and_each_result_is_kept(pytester):
    pytester.makeini("[pytest]\naddopts = -x -p rerunfailures -p pytest_cov --cov --cov-report=xml")
    pytester.makepyfile(
        test_it="""
        import itertools, os, pytest
        RUNS = itertools.count()

        @pytest.mark.flaky(reruns=1)
        def test_rerun(seen=[]):
            seen.append(1)
            assert len(seen) > 1

        def test_second_time():
            print("mode", os.environ["MODE"], os.environ["PYTHONHASHSEED"])
            assert next(RUNS) != 1

        def test_left_out(): pass
        """
    )
    tests, printed = ["test_it.py::test_second_time", "test_it.py::test_rerun"], []
    options = {"env": {"MODE": "x"}, "conditions": seeds(5), "watch": Watch(output=printed.append)}
    seen = observe(pytester.path, Invocation(), tests, repeat=3, **options)
    assert seen.results == {
        tests[0]: ("passed", "failed", "passed"),
        tests[1]: ("failed", "passed", "passed"),
    }
    assert "mode x 5\n" in "".join(printed)
    assert seen.overrides == ("--maxfail=0",)
    assert not list(pytester.path.glob("*coverage*"))


def test_what_a_test_leaves_changed_is_named_without_its_value(pytester):
    pytester.makeini("[pytest]\npythonpath = .")
    pytester.makepyfile(
        shop="""
        import functools

        class Lazy:
            def __getattribute__(self, name):
                raise SystemExit("must not be touched")

        class Settings:
            currency = "EUR"

        lazy, unchanged, hooks = [Lazy()], [1], {}
        rate = functools.cache(lambda: 1)
        """,
        test_it="""
        import json, os, pathlib, shop

        def test_polluter(tmp_path, monkeypatch):
            monkeypatch.setenv("UNDONE", "1")
            (tmp_path / "own").touch()
            shop.Settings.currency = "hunter2"
            shop.rate()
            shop.hooks["a"] = 1
            pathlib.Path("left.txt").write_text("")
            json.dump = None

        def test_victim():
            json.dump, shop.Settings.currency
        """,
    )
    tests = ["test_it.py::test_polluter", "test_it.py::test_victim"]
    state = observe(pytester.path, Invocation(), tests, watch=Watch(state_before=tests[1])).state
    assert state[:2] == ("shop.Settings.currency", "json.dump")
    assert sorted(state[2:]) == ["shop.hooks", "shop.rate", "the file left.txt"]


def test_only_options_that_are_inputs_are_stored_or_replayed(pytester, triaged, error_triage):
    pytester.makeconftest("""
        def pytest_addoption(parser):
            parser.addoption("--base-url")
            for flag in "--frobnicate", "--update-goldens":
                parser.addoption(flag, action="store_true")
    """)
    pytester.makeini("[pytest]\naddopts = --update-goldens")
    pytester.makepyfile(
        test_it="""
        def test_it(pytestconfig):
            given = pytestconfig.option
            assert (given.base_url, given.frobnicate, given.update_goldens) == ("x", False, False)
        """
    )
    assert triaged("--base-url", "x", "--frobnicate").ret == 1
    result = error_triage("retry", "--all")
    assert result.ret == 0
    assert "--frobnicate" in result.stdout.str() + result.stderr.str()
    # A card from a release that stored every option
    stored = Invocation(options=("--base-url=x", "--frobnicate"))
    seen = observe(pytester.path, stored, ["test_it.py::test_it"])
    assert seen.outcomes["test_it.py::test_it"] == "passed"
    assert sorted(seen.left_out) == ["--frobnicate", "--update-goldens"]


def soon(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands over a daemon")
def test_neither_the_child_nor_its_daemon_outlives_a_killed_parent(pytester):
    pytester.makepyfile(
        test_it="""
        import fcntl, pathlib, subprocess, time

        def test_it():
            lock = open("lock", "w")
            fcntl.flock(lock, fcntl.LOCK_SH)
            subprocess.Popen(["sleep", "90"], stdin=lock, start_new_session=True)
            pathlib.Path("ready").touch()
            time.sleep(90)
        """
    )
    script = """if True:
        from pathlib import Path
        from pytest_error_triage.experiment.cold import ColdExecutor
        from pytest_error_triage.experiment.world import Invocation, World
        ColdExecutor().run(World(Path.cwd(), Invocation(), ("test_it.py",)))
    """

    def is_unlocked():
        with (pytester.path / "lock").open() as lock:
            try:
                return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB) is None
            except BlockingIOError:
                return False

    environ = {**os.environ, "TMPDIR": str(pytester.mkdir("tmp"))}
    with subprocess.Popen([sys.executable, "-c", script], env=environ) as parent:
        assert soon((pytester.path / "ready").exists)
        assert not is_unlocked()
        parent.send_signal(signal.SIGKILL)
    assert soon(is_unlocked)
