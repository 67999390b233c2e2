"""A run that hangs, crashes or is killed keeps its results, and says how it ended."""

import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

SUITE = """
    import shop

    def test_fine(): pass
    def test_total(): assert 2 + 2 == 5
    def test_drain(): shop.drain()
    def test_unreached(): pass
"""
NO_CORE = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))"
WAITS = "open('waiting', 'w').close(); import threading; threading.Event().wait()"
SEGFAULT = f"{NO_CORE}; import ctypes; ctypes.string_at(0)"
# A native call that holds the GIL, and that no signal interrupts.
STUCK_IN_C = (
    "import ctypes; c, lock = ctypes.PyDLL(None), ctypes.create_string_buffer(64);"
    " c.pthread_mutex_lock(lock); open('waiting', 'w').close(); c.pthread_mutex_lock(lock)"
)


def shop(body):
    return {"shop.py": f"def drain():\n    {body}\n", "test_shop.py": SUITE}


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT], ids=str)
def test_a_signal_is_told_in_every_view_before_the_process_ends_as_pytest_would(project, how):
    project.write(shop(WAITS))
    process = project.start()
    project.wait_for("waiting")
    process.send_signal(how)
    assert process.wait(60) == (2 if how is signal.SIGINT else -how)
    report, causes = project.report(), project.causes()
    assert (report["unfinished"], report["unrun"]) == (True, 1)
    assert project.junit() == {"test_fine": True, "test_total": False, "test_drain": False}
    assert causes["test_drain"]["where"] == "shop.py:2"
    project.finish(process)
    assert f"was running when {how.name} ended the run" in project.said
    assert "earlier run died" not in project.command("list").stderr.str()


def test_a_process_that_is_stuck_in_native_code_still_ends_on_sigterm(project):
    project.write(shop(STUCK_IN_C))
    process = project.start()
    project.wait_for("waiting")
    process.terminate()
    assert project.finish(process) < 0
    assert project.causes()["test_drain"]["where"] == "shop.py:2"


def test_a_slow_test_names_itself_once_and_goes_on(project):
    body = "import os, time\n    while not os.path.exists('enough'): time.sleep(0.01)"
    project.write({**shop(body), "triage.yaml": "hangs: {slow_after: 3}"})
    process = project.start("-k", "drain")
    line = next(line for line in process.stdout if "SLOW test_shop.py::" in line)
    Path("enough").touch()
    assert project.finish(process) == 0
    assert line.startswith("triage: SLOW test_shop.py::test_drain has been in its call for")
    assert line.endswith(", at shop.py:3\n")
    assert "SLOW" not in project.output


@pytest.mark.parametrize(
    ("body", "arguments", "words", "where"),
    [
        (SEGFAULT, (), "crashed in its call: a segmentation fault (SIGSEGV)", "shop.py:2"),
        ("import os; os._exit(0)", (), "died without warning in its call", "test_shop.py"),
        (WAITS, ("-ptimeout", "--timeout=3", "--timeout-method=thread"), "of 3 s", "shop.py:2"),
    ],
    ids=["segfault", "exit", "timeout"],
)
def test_the_next_command_takes_up_a_death_once(project, body, arguments, words, where):
    project.write(shop(body))
    project.run(*arguments)
    assert ("Fatal Python error" in project.output) == (body == SEGFAULT)
    written = project.command("report", "--format=junit")
    written.stderr.fnmatch_lines(["*An earlier run died in test_shop.py::test_drain*"])
    Path("out.xml").write_text(written.stdout.str())
    assert project.junit() == {"test_fine": True, "test_total": False, "test_drain": False}
    cause = project.causes(project.stored_report())["test_drain"]
    assert words in cause["summary"]
    assert (cause["where"], cause["age"]) == (where, "")
    assert not any(Path(".triage/journals").iterdir())


def test_the_next_run_takes_it_up_too_and_a_change_is_its_suspect(project):
    project.write({**shop("pass"), ".gitignore": "out.*"})
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.invalid"]
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "start"]):
        subprocess.run([*git, *words], check=True)
    project.write(shop(SEGFAULT))
    assert project.run() == -signal.SIGSEGV
    assert project.run("-k", "fine") == 0
    assert "An earlier run died in test_shop.py::test_drain" in project.said
    project.command("explain", "test_shop.py::test_drain").stdout.fnmatch_lines(["*ly: shop.py:2*"])


def test_a_living_run_is_left_alone_and_a_torn_line_costs_only_itself(project):
    project.write(shop(WAITS))
    process = project.start()
    project.wait_for("waiting")
    assert project.command("list").outlines == ["0 open cards."]
    process.kill()
    project.finish(process)
    [events] = Path(".triage/journals").glob("*/run.jsonl")
    with events.open("ab") as file:
        file.write(b'["record",{"nodeid":"test_')
    assert set(project.causes(project.stored_report())) == {"test_total", "test_drain"}


def test_a_run_without_a_store_leaves_nothing_behind_when_it_dies(project, monkeypatch):
    monkeypatch.setenv("TMPDIR", folder := tempfile.mkdtemp(dir=Path.cwd().parent))
    project.write(shop("import os; os._exit(3)"))
    assert project.run("--triage-state=off") == 3
    assert [*Path(folder).iterdir(), *Path().glob(".triage")] == []


def test_a_crash_on_import_is_that_files(project):
    project.write({"test_a.py": SEGFAULT})
    project.run()
    cause = project.causes(project.stored_report())["test_a.py"]
    assert (cause["where"], cause["tests"][0]["kind"]) == ("test_a.py:1", "collection")


def test_the_ways_in_which_a_worker_dies_are_told_apart(project):
    tests = f"""
        import os, signal, time, pytest

        def test_crashes(): {SEGFAULT}
        def test_is_killed(): os.kill(os.getpid(), signal.SIGKILL)
        @pytest.mark.timeout(1, method="thread")
        def test_hangs(): time.sleep(60)
    """
    project.write({"test_a.py": tests})
    assert project.run("-pxdist", "-ptimeout", "-n1") == 1
    assert {name: (c["where"], c["summary"]) for name, c in project.causes().items()} == {
        "test_crashes": ("test_a.py:3", "crashed in its call: a segmentation fault (SIGSEGV)"),
        "test_is_killed": ("test_a.py", "was killed by SIGKILL in its call"),
        "test_hangs": ("test_a.py:6", "hung in its call; its timeout of 1 s ended the process"),
    }


def test_a_stopped_controller_names_what_its_worker_was_running(project):
    project.write(shop(WAITS.replace("wait()", "wait(8)")))
    process = project.start("-pxdist", "-n1")
    project.wait_for("waiting")
    process.terminate()
    assert process.wait(60) == -signal.SIGTERM
    assert project.causes()["test_drain"]["where"] == "shop.py:2"


def test_what_holds_up_the_exit_is_named_with_the_test_that_left_it(project):
    tests = """
        import concurrent.futures, os, threading, time

        POOL = concurrent.futures.ThreadPoolExecutor(thread_name_prefix="idle")

        def watch():
            while not os.path.exists("enough"):
                time.sleep(0.01)

        def test_watches(): threading.Thread(target=watch, name="price-watch").start()
        def test_pools(): POOL.submit(int).result()
    """
    project.write({"test_a.py": tests})
    process = project.start()
    line = next(line for line in process.stdout if "the exit waits" in line)
    Path("enough").touch()
    assert project.finish(process) == 0
    assert "thread 'price-watch', at test_a.py:" in line
    assert line.endswith("test_a.py::test_watches left it running\n")
    assert "idle" not in project.output


def test_no_test_can_notice_the_watch(project):
    tests = """
        import faulthandler, multiprocessing, os, signal, threading, time, pytest

        def test_no_thread_and_no_child():
            assert threading.active_count() == 1
            with pytest.raises(ChildProcessError):
                os.waitpid(-1, os.WNOHANG)

        def test_the_handlers_are_the_default_ones():
            assert faulthandler.is_enabled()
            for each in (signal.SIGTERM, signal.SIGURG):
                assert signal.getsignal(each) is signal.SIG_DFL

        def test_a_handler_of_its_own_gets_the_signal():
            seen = []
            before = signal.signal(signal.SIGTERM, lambda *_: seen.append(1))
            signal.raise_signal(signal.SIGTERM)
            signal.signal(signal.SIGTERM, before)
            assert (seen, before) == ([1], signal.SIG_DFL)

        def test_the_projects_handler_stays(request):
            signal.raise_signal(signal.SIGHUP)
            assert request.config.hung_up

        @pytest.mark.parametrize("n", range(10))
        def test_a_forked_child_is_terminated_at_once(n):
            child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(30,))
            child.start()
            child.terminate()
            child.join()
            assert child.exitcode == -signal.SIGTERM
    """
    conftest = """
        import signal

        def pytest_configure(config):
            signal.signal(signal.SIGHUP, lambda *_: setattr(config, "hung_up", True))
    """
    project.write({"test_a.py": tests, "conftest.py": conftest})
    assert project.run("-Werror") == 0
    assert project.report()["result"] == "success"


def test_a_quiet_run_that_is_stopped_outside_any_test_has_a_plan_that_names_none(project):
    stops = "def pytest_sessionfinish():\n    os.kill(os.getpid(), signal.SIGTERM)\n"
    project.write({"conftest.py": f"import os, signal\n{stops}", "test_a.py": "def test_a(): pass"})
    assert project.run("-q") == -signal.SIGTERM
    assert "No test was running." in project.said
