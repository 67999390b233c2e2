"""A test that fails for what another one left is not the one that the report points at."""


def verdicts(run):
    """Give each failing test's cause as its place, its summary and its step."""
    found = {}
    for cause in run.report["causes"]:
        step = (cause["fix_plan"] or {}).get("text") or " ".join(cause["escalation"]["actions"])
        for test in cause["tests"]:
            found[test["nodeid"].rpartition("::")[2]] = (cause["where"], cause["summary"], step)
    return found


#: Notes the tests that each failure needs.
NEEDS = """
    from probe import note

    def pytest_error_triage_report(report):
        for record in report.records:
            note(f"{record.nodeid} needs {' '.join(record.needs)}".replace("test_it.py::", ""))
"""


def test_a_warning_that_a_later_test_swept_up_is_traced_to_its_source(run_suite):
    tests = """
        import gc, socket

        def in_a_ring(value):
            gc.disable()
            ring = [value]
            ring.append(ring)

        async def refresh():
            pass

        def test_opens_a_file():
            in_a_ring(open(__file__))

        def test_sweeps_the_file():
            gc.collect()

        def test_opens_a_socket():
            in_a_ring(socket.socket())

        def test_sweeps_the_socket():
            gc.collect()

        def test_makes_a_coroutine():
            in_a_ring(refresh())

        def test_sweeps_the_coroutine():
            gc.collect()

        def test_own_file():
            open(__file__).read()

        def test_own_coroutine():
            refresh()
    """
    run = run_suite({"conftest.py": NEEDS, "test_it.py": tests}, "-Werror")
    found = verdicts(run)
    assert found["test_sweeps_the_file"][:2] == (
        "test_it.py:11",
        "the file 'test_it.py' was left open by test_opens_a_file",
    )
    assert found["test_sweeps_the_socket"][1] == "the socket was left open by test_opens_a_socket"
    assert found["test_sweeps_the_coroutine"][1].endswith("perhaps by an earlier test")
    assert found["test_sweeps_the_coroutine"][2].startswith("Await it where it was made")
    assert found["test_own_file"][1].startswith("ResourceWarning")
    assert found["test_own_coroutine"][1].startswith("RuntimeWarning")
    assert "test_sweeps_the_file needs test_opens_a_file" in run.events


def test_a_port_a_folder_and_descriptors_are_traced_to_the_test_that_left_them(run_suite):
    tests = """
        import contextlib, http.server, os, resource, socket, subprocess, sys
        import pytest
        from probe import note

        KEPT = []
        LISTEN = '''if True:
            import socket
            server = socket.create_server(("127.0.0.1", 0))
            print(server.getsockname()[1], flush=True)
            input()
        '''

        def test_forgets_a_server():
            KEPT.append(socket.create_server(("127.0.0.1", 0)))

        def test_needs_the_port():
            note("bind")
            http.server.HTTPServer(KEPT[0].getsockname(), None)

        def test_forgets_a_child():
            pipe = subprocess.PIPE
            KEPT.append(subprocess.Popen([sys.executable, "-c", LISTEN], stdin=pipe, stdout=pipe))
            KEPT.append(int(KEPT[-1].stdout.readline()))

        def test_needs_the_childs_port():
            note("bind")
            socket.create_server(("127.0.0.1", KEPT[-1]))

        def test_binds_twice():
            note("bind")
            first, second = socket.create_server(("127.0.0.1", 0)), socket.socket()
            address = first.getsockname()
            second.bind(address)

        def test_wanders_off(tmp_path):
            os.chdir(tmp_path)

        def test_reads_a_file():
            open("test_it.py").close()

        def test_reads_no_such_file():
            open("nowhere.txt")

        @pytest.mark.parametrize("number", [1, 2])
        def test_leaks(number):
            resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
            for _ in range(20):
                os.pipe()

        def test_opens_many():
            with contextlib.ExitStack() as files:
                for _ in range(60):
                    files.enter_context(open(__file__))
    """
    run = run_suite({"conftest.py": NEEDS, "test_it.py": tests})
    found = verdicts(run)
    assert run.events.count("bind") == 3
    assert found["test_needs_the_port"][1] == "its port was left open by test_forgets_a_server"
    assert found["test_needs_the_childs_port"][1].endswith("held by a child process of this run")
    assert "this run itself holds it" in found["test_binds_twice"][2]
    assert found["test_reads_a_file"][1].startswith("test_wanders_off left the run in another")
    assert found["test_reads_no_such_file"][1] == "nowhere.txt does not exist"
    assert "test_it.py::test_leaks leaves open" in found["test_opens_many"][2]
    assert "test_reads_a_file needs test_wanders_off" in run.events
    [needs] = [event for event in run.events if event.startswith("test_opens_many needs")]
    assert needs.endswith("test_leaks[1] test_leaks[2]")


def test_a_wide_teardown_needs_a_test_that_uses_the_fixture(run_suite):
    tests = """
        import pytest

        @pytest.fixture(scope="session")
        def shelf():
            yield
            raise RuntimeError("the shelf is not empty")

        def test_stock(shelf):
            pass

        def test_last():
            pass
    """
    run = run_suite({"conftest.py": NEEDS, "test_it.py": tests})
    where, summary, _ = verdicts(run)["test_last"]
    assert (where, summary.partition(":")[0]) == ("test_it.py:6", "teardown of shelf")
    assert run.events == ["test_last needs test_stock"]


def test_two_files_with_one_name_are_explained(run_suite):
    fine = "def test_fine(): pass"
    run = run_suite({"api/test_cart.py": fine, "unit/test_cart.py": fine})
    [(where, summary, step)] = verdicts(run).values()
    assert (where, summary) == ("unit/test_cart.py", "api/test_cart.py has the same module name")
    assert "__init__.py" in step


def test_a_warning_names_the_package_that_issued_it(run_suite):
    package = "import warnings\ndef old(): warnings.warn('use new', FutureWarning, stacklevel=2)"
    tests = """
        import sys, warnings
        sys.path.append("site-packages")
        import tills

        def test_package():
            tills.old()

        def test_own():
            warnings.warn("mind the gap")
    """
    run = run_suite({"site-packages/tills.py": package, "test_it.py": tests}, "-Werror")
    found = verdicts(run)
    assert found["test_package"][1] == "tills warns: use new"
    assert found["test_own"][1] == "UserWarning: mind the gap"


def test_a_variable_that_a_child_lacks_is_permanent_on_inherited_stderr(run_suite):
    tests = """
        import os, subprocess, sys
        import pytest

        @pytest.mark.parametrize("program", [["tool.py"], ["-m", "tool"], ["-c", "import tool"]])
        def test_checked(program):
            subprocess.run([sys.executable, *program], check=True)

        def test_status():
            assert subprocess.run([sys.executable, "tool.py"]).returncode == 0

        def test_through_a_script():
            subprocess.run(["sh", "run.sh", sys.executable], check=True)

        def test_last_words():
            subprocess.run([sys.executable, "polite.py"], check=True)

        def test_bare_status():
            assert subprocess.call([sys.executable, "tool.py"]) == 0

        def test_output():
            subprocess.check_output([sys.executable, "tool.py"])

        def test_inline():
            subprocess.check_call([sys.executable, "-c", "import os; os.environ['SHOP_REGION']"])
    """
    tool = "import os\nname = 'SHOP_REGION'\nos.environ[name]"
    polite = "import atexit, sys\natexit.register(print, 'bye', file=sys.stderr)\nimport tool"
    files = {"tool.py": tool, "polite.py": polite, "run.sh": '"$1" tool.py', "test_it.py": tests}
    run = run_suite(files)
    assert {name: test["category"] for name, test in run.failing.items()} == dict.fromkeys(
        run.failing, "PERMANENT"
    )
    assert len(run.failing) == 9
    assert [cause["summary"] for cause in run.report["causes"]] == ["SHOP_REGION is not set"]
