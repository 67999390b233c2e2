"""A failure that the test's own process brought about is not rerun. One from outside is."""

SERVICE = """
    import os, socket, sys

    def serve(listener, script):
        for step in script:
            connection, _ = listener.accept()
            with connection:
                connection.recv(999)
                if step == "hang":
                    connection.recv(1)
                elif step == "crash":
                    raise KeyError("cart")
                elif step == "abort":
                    os.kill(os.getpid(), 9)
                elif step != "drop":
                    connection.sendall(f"HTTP/1.0 {step} Reply\\r\\n\\r\\n".encode())

    if __name__ == "__main__":
        listener = socket.create_server(("127.0.0.1", 0))
        print(listener.getsockname()[1], flush=True)
        serve(listener, sys.argv[1:])
"""
CLIENTS = """
    import contextlib, socket, subprocess, sys, threading, urllib.request
    import service

    def get(port, timeout=30):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        opener.open(f"http://127.0.0.1:{port}/", timeout=timeout).close()

    @contextlib.contextmanager
    def in_thread(*script):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            threading.Thread(target=service.serve, args=(listener, script), daemon=True).start()
            yield listener.getsockname()[1]

    @contextlib.contextmanager
    def in_child(*script):
        command = [sys.executable, "service.py", *script]
        with open("service.log", "w") as log:
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as child:
                yield int(child.stdout.readline())
                child.kill()
"""
FILES = {"service.py": SERVICE, "clients.py": CLIENTS}


def judged(tests):
    return {name: (test["category"], test["stop"]) for name, test in tests.items()}


def test_a_hang_is_rerun_only_if_it_waited_on_another_process(run_suite):
    tests = """
        import asyncio, socket, threading, time
        from concurrent.futures import ThreadPoolExecutor
        import pytest
        from clients import get, in_child, in_thread
        from probe import note

        @pytest.fixture
        def silent():
            with in_child("hang") as port:
                yield port

        @pytest.fixture
        def connected(silent):
            with socket.create_connection(("127.0.0.1", silent)) as connection:
                yield connection

        @pytest.fixture
        def own():
            with in_thread("hang") as port:
                yield port

        @pytest.fixture
        def pool():
            pool = ThreadPoolExecutor()
            yield pool
            pool.shutdown(wait=False)

        def test_lock(connected):
            lock = threading.Lock()
            with lock:
                if note("lock") == 1:
                    lock.acquire()

        def test_loop():
            first = note("loop") == 1
            while first:
                pass

        def test_sleep():
            if note("sleep") == 1:
                time.sleep(60)

        def test_event_loop(silent):
            if note("event loop") == 1:
                asyncio.new_event_loop().run_forever()

        def test_own_server(own):
            if note("own") == 1:
                get(own)

        def test_request(silent):
            if note("request") == 1:
                get(silent)

        def test_socket(connected):
            if note("socket") == 1:
                connected.recv(1)

        def test_request_in_a_pool(silent, pool):
            if note("pool") == 1:
                pool.submit(get, silent).result()

        @pytest.mark.triage(category="transient")
        def test_marked():
            if note("marked") == 1:
                time.sleep(60)
    """
    flags = "-ptimeout", "--timeout=0.5", "-otimeout_func_only=true"
    run = run_suite({**FILES, "test_it.py": tests}, *flags)
    stuck = ["test_lock", "test_loop", "test_sleep", "test_event_loop"]
    assert judged(run.failing) == {
        **dict.fromkeys(stuck, ("VALIDATION", None)),
        "test_own_server": ("TRANSIENT", "in-process"),
    }
    waited = {"test_request", "test_socket", "test_request_in_a_pool", "test_marked"}
    assert set(run.recovered) == waited
    assert "Look for a deadlock or an endless loop at test_it.py:" in run.said


def test_the_suites_own_server_is_a_stand_in_unless_the_rerun_gets_a_fresh_one(run_suite):
    tests = """
        import pytest
        from clients import get, in_child, in_thread
        from probe import note

        @pytest.fixture(scope="module")
        def kept(request):
            with in_thread(request.param, "200") as port:
                yield port

        @pytest.fixture
        def fresh():
            with in_thread("503" if note("fresh") == 1 else "200", "200") as port:
                yield port

        @pytest.fixture(scope="module")
        def real():
            with in_child("503", "200", "drop", "200", "200") as port:
                yield port

        @pytest.mark.parametrize("kept", ["503", "drop", "hang"], indirect=True)
        def test_kept(kept, request):
            get(kept, timeout=0.2 if "hang" in request.node.name else 30)

        def test_fresh(fresh):
            get(fresh)

        @pytest.mark.parametrize("turn", ["status", "drop"])
        def test_real(real, turn):
            get(real)
    """
    run = run_suite({**FILES, "test_it.py": tests})
    assert judged(run.failing) == {
        "test_kept[503]": ("TRANSIENT", "stand-in"),
        "test_kept[drop]": ("TRANSIENT", "stand-in"),
        "test_kept[hang]": ("TRANSIENT", "in-process"),
    }
    assert set(run.recovered) == {"test_fresh", "test_real[status]", "test_real[drop]"}
    assert "the suite's own server" in run.said


def test_a_server_that_died_is_a_bug_though_its_stderr_went_to_a_file(run_suite):
    tests = """
        import subprocess
        import pytest
        from clients import get, in_child
        from probe import note

        @pytest.fixture
        def port(request):
            with in_child(request.param if note(request.param) == 1 else "200", "200") as port:
                yield port

        @pytest.mark.parametrize("port", ["crash", "abort", "drop"], indirect=True)
        def test_page(port):
            unrelated = subprocess.Popen(["false"])
            unrelated.wait()
            get(port)
    """
    run = run_suite({**FILES, "test_it.py": tests})
    died = ["test_page[crash]", "test_page[abort]"]
    assert judged(run.failing) == dict.fromkeys(died, ("VALIDATION", None))
    assert set(run.recovered) == {"test_page[drop]"}
    assert {cause["where"] for cause in run.report["causes"]} == {"service.py"}
    assert "service.py abort 200` was ended by SIGKILL" in run.report["causes"][0]["summary"]


def test_a_timeout_is_not_rerun_past_a_bug_or_a_lock(run_suite):
    tool = """
        import sys, threading, time

        worker = threading.Thread(target=lambda: {}["rates"])
        worker.start()
        worker.join()
        if sys.argv[1:]:
            time.sleep(60)
        raise TimeoutError("timed out")
    """
    tests = """
        import asyncio, logging, subprocess, sys, threading
        from concurrent.futures import ThreadPoolExecutor
        import pytest
        from probe import note

        def log_and_time_out(how):
            try:
                {}["rates"]
            except KeyError as error:
                how(error)
            raise TimeoutError("timed out")

        def test_logged():
            log_and_time_out(logging.exception)

        def test_logged_as_text():
            log_and_time_out(lambda error: logging.error(f"no rates: {error!r}"))

        def test_only_a_warning():
            if note("warning") == 1:
                log_and_time_out(lambda error: logging.warning("the cache is cold"))

        @pytest.mark.parametrize("piped", [True, False])
        def test_child(piped):
            subprocess.run([sys.executable, "tool.py"], check=True, capture_output=piped)

        def test_child_that_is_stopped():
            subprocess.run([sys.executable, "tool.py", "wait"], capture_output=True, timeout=2)

        def test_lock():
            lock = threading.Lock()
            with lock:
                if not lock.acquire(timeout=0.01):
                    raise TimeoutError("timed out")

        def test_async_lock():
            async def twice(lock):
                async with lock:
                    await asyncio.wait_for(lock.acquire(), 0.01)

            asyncio.run(twice(asyncio.Lock()))

        def test_future(request):
            never = threading.Event()
            request.addfinalizer(never.set)
            ThreadPoolExecutor().submit(lambda: never.wait()).result(timeout=0.2)
    """
    run = run_suite({"tool.py": tool, "test_it.py": tests})
    assert judged(run.failing) == {
        "test_logged": ("TRANSIENT", "hidden-bug"),
        "test_logged_as_text": ("TRANSIENT", "hidden-bug"),
        "test_child[True]": ("VALIDATION", None),
        "test_child[False]": ("TRANSIENT", "hidden-bug"),
        "test_child_that_is_stopped": ("VALIDATION", None),
        "test_lock": ("TRANSIENT", "in-process"),
        "test_async_lock": ("TRANSIENT", "in-process"),
        "test_future": ("TRANSIENT", "in-process"),
    }
    assert set(run.recovered) == {"test_only_a_warning"}
    assert "perhaps because of KeyError: 'rates'" in run.said
