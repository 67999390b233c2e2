"""What triage does during a test calls none of the test's mocks."""

#: Replaces every public function of these modules with a spy, for as long as each test lasts.
SPIES = """
    import ast, builtins, gc, inspect, linecache, marshal, math, operator, os, random, re
    import socket, sys, time, tokenize, traceback, types, urllib.parse, warnings, zlib
    import pytest

    MODULES = [ast, gc, inspect, linecache, marshal, math, operator, os, os.path, random, re]
    MODULES += [socket, time, tokenize, traceback, warnings, zlib]
    OURS = ("classify", "hidden", "retry", "runner.reruns", "runner.leaks", "runner.vetoes")
    OURS += ("runner.stand_ins", "runner.verdicts", "runner.hidden", "runner.private")
    OURS = tuple(f"pytest_error_triage.{name}" for name in OURS)
    #: A mock of these would break the module that they belong to, which calls them itself.
    INTERNAL = {"ast.iter_child_nodes", "ast.iter_fields", "ast.get_docstring"}
    CALLS = set()

    def in_standard_library(frame):
        return frame.f_globals.get("__name__", "").partition(".")[0] in sys.stdlib_module_names

    def spy(name, real):
        def called(*args, **kwargs):
            frame = sys._getframe(1)
            while frame.f_back and in_standard_library(frame):
                frame = frame.f_back
            if frame.f_globals.get("__name__", "").startswith(OURS) and name not in INTERNAL:
                CALLS.add(f"{name} from {frame.f_globals['__name__']}:{frame.f_lineno}")
            return real(*args, **kwargs)

        return called

    @pytest.fixture(autouse=True, scope="session")
    def spies():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(builtins, "open", spy("open", open))
            for module in MODULES:
                for name, real in list(vars(module).items()):
                    is_function = isinstance(real, (types.FunctionType, types.BuiltinFunctionType))
                    if is_function and not name.startswith("_"):
                        patch.setattr(module, name, spy(f"{module.__name__}.{name}", real))
            yield
        with open("../events", "a") as events:
            events.writelines(f"called {call}\\n" for call in sorted(CALLS))
"""


def test_no_patched_function_is_called(run_suite):
    tests = """
        import logging, socket, subprocess, sys, threading, queue
        import pytest
        from probe import outage, reset, serve

        @pytest.mark.parametrize("rows", [[bytearray(3), [1]]])
        def test_blip(rows):
            try:
                {}["miss"]
            except KeyError:
                reset("blip")

        def test_outage():
            outage("outage")

        def test_refused():
            with socket.socket() as reserved, socket.socket() as client:
                reserved.bind(("127.0.0.1", 0))
                client.connect(reserved.getsockname())

        def test_status():
            with serve(lambda path: (503, {})) as get:
                get()

        def test_thread():
            answers = queue.Queue()
            thread = threading.Thread(target=lambda: answers.put({}["rates"]))
            thread.start()
            thread.join()
            answers.get(timeout=0.01)

        def test_logged():
            try:
                {}["rates"]
            except KeyError as error:
                logging.error("no rates: %s", error)
            raise TimeoutError("timed out")

        def test_command():
            done = subprocess.run([sys.executable, "-c", "1 / 0"], capture_output=True)
            assert done.returncode == 0

        @pytest.mark.flaky(reruns=1, only_rerun="assert")
        def test_flaky():
            assert [1] == [2]
    """
    run = run_suite({"conftest.py": SPIES, "test_it.py": tests})
    assert (len(run.failing), set(run.recovered)) == (7, {"test_blip[rows0]"})
    assert [event for event in run.events if event.startswith("called")] == []


def test_a_mock_that_an_error_holds_is_not_called(run_suite):
    tests = """
        import socket
        from unittest import mock
        import pytest
        from probe import note, outage

        class ShopError(Exception):
            pass

        @pytest.fixture
        def reply():
            reply = mock.MagicMock(status_code=403)
            with mock.patch.object(ShopError, "body", mock.PropertyMock(), create=True) as body:
                yield reply
            note(f"calls: {reply.mock_calls + body.mock_calls}")

        def test_refusal(reply):
            error = ShopError("no")
            error.response, error.fp, error.is_retryable = reply, reply.fp, reply.is_retryable
            raise error

        def test_outage_starts_the_watch_on_ports():
            outage("outage")

        def test_connects_under_a_patched_builtin():
            with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as client:
                address, calls = server.getsockname(), []
                with pytest.MonkeyPatch.context() as patch:
                    patch.setattr("builtins.len", calls.append)
                    client.connect(address)
            assert calls == []
    """
    run = run_suite({"test_it.py": tests})
    assert {name: test["category"] for name, test in run.failing.items()} == {
        "test_refusal": "PERMANENT",
        "test_outage_starts_the_watch_on_ports": "TRANSIENT",
    }
    assert "calls: []" in run.events
