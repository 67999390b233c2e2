"""A red run has a cause, also where no test has failed."""

import shutil
import signal
import sys
from pathlib import Path

import pytest

TESTS = {"test_a.py": "def test_a(): pass\ndef test_b(): pass\ndef unused():\n    return 1\n"}
LEAK = "import gc\ndef test_a():\n    gc.disable(); ring = [open(__file__)]; ring.append(ring)\n"
EXITS = "import pytest\ndef test_a(): pytest.exit('the schema is old')\ndef test_b(): pass\n"


def hook(name, body):
    return {"conftest.py": f"import pytest\ndef pytest_{name}:\n    {body}\n"}


CASES = {
    "coverage": ({}, ["-ppytest_cov", "--cov=test_a", "--cov-fail-under=99"], "below the 99%", ""),
    "selection": ({}, ["-m", "nightly"], "no test was selected by -m nightly", ""),
    "usage": ({}, ["--no-such-flag"], "unrecognized arguments: --no-such-flag", ""),
    "gate": (
        hook("sessionfinish(session)", "session.exitstatus = 7"),
        [],
        "conftest.py set the exit status to 7",
        "conftest.py:3",
    ),
    "late gate": (
        hook("terminal_summary(terminalreporter)", "terminalreporter._session.exitstatus = 1"),
        [],
        "conftest.py set the exit status to 1",
        "conftest.py:3",
    ),
    "exit at the end": (
        hook("sessionfinish()", "pytest.exit('too slow', 1)"),
        [],
        "pytest.exit: too slow",
        "conftest.py:3",
    ),
    "exit": ({"test_a.py": EXITS}, [], "pytest.exit: the schema is old", "test_a.py:2"),
    "hook": (hook("collection_modifyitems()", "{}['rank']"), [], "'rank'", "conftest.py:3"),
    "configure": (hook("configure()", "{}['rank']"), [], "'rank'", "conftest.py:3"),
    "leak": ({"test_a.py": LEAK}, ["-Werror"], "", ""),
}


@pytest.mark.parametrize(("files", "arguments", "words", "where"), CASES.values(), ids=CASES)
def test_it_is_in_every_view_and_keeps_a_merge_red(project, files, arguments, words, where):
    if files.get("test_a.py") == LEAK and pytest.version_tuple < (8, 4):
        pytest.skip("pytest looks for leaks at its end from 8.4 on")
    project.write(TESTS | files)
    assert project.run(*arguments) != 0
    [cause] = project.report()["causes"]
    assert words in cause["summary"]
    assert where in cause["where"]
    assert project.report()["unfinished"] == bool(project.report()["unrun"])
    assert project.stored_report()["causes"][0]["summary"] == cause["summary"]
    assert list(project.junit().values()).count(False) == 1
    assert project.command("junit", "out.xml").ret == 1


def test_a_crash_while_python_shuts_down_takes_the_success_back(project):
    tests = """
        import atexit, ctypes
        def free_twice(): ctypes.string_at(0)
        def test_a(triage, record_property):
            record_property("ticket", "SHOP-7")
            if triage.attempt == 1: raise ConnectionResetError(104, "reset")
            atexit.register(free_twice)
    """
    project.write({"test_a.py": tests})
    assert project.run("--triage-delay=0") == -signal.SIGSEGV
    for report in (project.report(), project.stored_report()):
        assert report["result"] == "partial"
        assert [cause["where"] for cause in report["causes"]] == ["test_a.py:2"]
    assert project.junit() == {"test_a": True, "pytest (end)": False}
    written = Path("out.xml").read_text()
    for once in (
        'value="SHOP-7"',
        "<flakyFailure",
        '"triage.run"',
        '"triage.result" value="partial"',
    ):
        assert written.count(once) == 1, once
    assert 'value="success"' not in written


def test_the_card_of_a_whole_run_is_resolved_only_by_a_whole_run(project):
    gate = "session.exitstatus = int(session.testscollected > 1)"
    project.write(TESTS | hook("sessionfinish(session)", gate))
    assert (project.run(), project.run("test_a.py::test_a")) == (1, 0)
    project.command("list").stdout.fnmatch_lines(["*pytest (end)", "1 open card.*"])
    Path("conftest.py").unlink()
    assert project.run() == 0
    assert project.command("list").outlines == ["0 open cards."]


def test_a_run_that_stops_at_a_failure_counts_the_tests_that_it_left(project):
    project.write({"test_a.py": "def test_a(): assert 0\ndef test_b(): pass\ndef test_c(): pass"})
    assert project.run("-x") == 1
    assert "1 failing from 1 cause, the run did not finish (2 tests not run)" in project.said


#: Runs each test in a fork, as pytest-forked does. That plugin does not work with pytest 9.2.
FORKING_PLUGIN = """
    import os, pickle, pytest
    from _pytest.runner import runtestprotocol

    def pytest_runtest_protocol(item):
        if os.fork() == 0:
            reports = [report._to_json() for report in runtestprotocol(item, log=False)]
            with open("reports", "wb") as file:
                pickle.dump(reports, file)
            os._exit(0)
        os.wait()
        with open("reports", "rb") as file:
            for data in pickle.load(file):
                item.ihook.pytest_runtest_logreport(report=pytest.TestReport._from_json(data))
        return True
"""


def test_a_forked_test_keeps_its_result_and_its_secret(project):
    tests = """
        import os
        def test_passes(): pass
        def test_fails(monkeypatch):
            monkeypatch.setenv("API_TOKEN", "c3NbT5rL0vXm18qZ"[::-1])
            raise ValueError("refused " + os.environ["API_TOKEN"])
    """
    project.write({"pytest_forked.py": FORKING_PLUGIN, "test_a.py": tests})
    assert project.run("-ppytest_forked") == 1
    assert project.junit() == {"test_passes": True, "test_fails": False}
    assert "refused ***" in project.causes()["test_fails"]["summary"]
    assert "Zq81mXv0" not in Path("out.xml").read_text() + Path("out.json").read_text()


def test_workers_that_disagree_name_the_test(project):
    tests = "import os, pytest\n@pytest.mark.parametrize('n', [os.getpid()])\ndef test_a(n): pass"
    project.write({"test_a.py": tests})
    assert project.run("-pxdist", "-n2") != 0
    [cause] = project.report()["causes"]
    assert cause["summary"] == "xdist's workers collected test_a.py::test_a with different ids"


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_nothing_that_a_run_leaves_holds_a_secret(project, workers):
    tests = """
        import os, pytest

        @pytest.mark.parametrize("url", ["postgresql://shop:" + "Vb71kQz93Lmx"[::-1] + "@db/shop"])
        class TestDatabase:
            def test_fails(self, url): assert os.path.exists("mended")
            def test_passes(self, url): pass

        def test_sets_and_unsets():
            os.environ["BANK_TOKEN"] = "q8Zr41LmXw07Tb"[::-1]
            raise ValueError("refused " + os.environ.pop("BANK_TOKEN"))
    """
    project.write({"test_a.py": tests})
    assert project.run("-pxdist", workers) == 1
    left = b"".join(map(Path.read_bytes, [*Path().glob("out.*"), Path(".triage/triage.db")]))
    assert [word for word in (b"Vb71kQz93Lmx", b"q8Zr41LmXw07Tb") if word[::-1] in left] == []
    [card] = (c["tests"][0] for c in project.report()["causes"] if "[" in c["tests"][0]["nodeid"])
    Path("mended").touch()
    project.command("retry", card["id"]).stdout.fnmatch_lines(["*the card is resolved*"])
    assert [Path(name).stat().st_mode & 0o077 for name in (".triage", ".triage/triage.db")] == [
        0,
        0,
    ]


def test_a_plugin_that_keeps_pytest_from_starting_is_named_as_an_upgrade(project, monkeypatch):
    site = Path.cwd().parent / f"{Path.cwd().name}-env" / "site-packages"
    monkeypatch.setenv("PYTHONPATH", str(site))

    def install(version, source):
        shutil.rmtree(site, ignore_errors=True)
        (info := site / f"loops-{version}.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: loops\nVersion: {version}\n")
        (info / "RECORD").write_text("loops.py,,\n")
        (site / "loops.py").write_text(source)

    project.write(TESTS)
    install("1.0", "")
    assert project.run("-ploops") == 0
    install("2.0", "from asyncio import coroutine_of_old")
    done = project.command("run", "--", sys.executable, "-m", "pytest", "-ploops")
    done.stderr.fnmatch_lines(["*loops 1.0 * 2.0*"])


def test_the_success_of_another_commit_is_not_passed_off_as_this_ones(project, pytester):
    commit = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org", "commit", "-qm", "x"]
    project.write(TESTS)
    pytester.run("git", "init", "-q")
    pytester.run(*commit, "--allow-empty")
    assert project.run() == 0
    assert project.stored_report()["notes"] == []
    pytester.run(*commit, "--allow-empty")
    assert "says nothing of this one" in project.stored_report()["notes"][0]


def test_a_run_that_could_not_be_recorded_is_taken_up_by_the_next_command(project):
    fault = "from pytest_error_triage.runner.publish import Publisher\nPublisher.publish = None\n"
    project.write({"conftest.py": fault, "test_a.py": "def test_a(): assert 1 == 2"})
    assert "triage: warning" in project.start().communicate(timeout=90)[0]
    assert list(project.causes(project.stored_report())) == ["test_a"]


def test_missed_coverage_waits_for_the_failing_tests_and_its_command_measures_it(project):
    project.write({"test_a.py": "def test_a():\n    assert 1 == 2\n    print('not run')\n"})
    project.run("-ppytest_cov", "--cov", "--cov-fail-under=99", "test_a.py")
    cause = project.causes()["pytest (coverage)"]
    assert "Mend the other failures first" in project.said
    assert cause["command"].endswith(" test_a.py --cov --cov-fail-under=99")


def test_a_success_says_when_it_was_since_a_later_start_may_have_failed(project):
    project.write(TESTS)
    assert project.run() == 0
    assert project.run("-pno_such_plugin") != 0
    assert "That run began at 2" in project.command("report").stdout.str()
