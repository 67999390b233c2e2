"""Telling a reset from a bug, collection errors, Retry-After and dead services."""

from gauntlet import Scenario

SCENARIOS = [
    Scenario(
        name="bugs_run_once",
        claim="A bug runs once and stays red, even if a rerun would pass or a reset came first.",
        files={
            "test_it.py": """
                from probe import reset, note

                def test_race():
                    assert note("race") > 1

                def test_bug_after_reset():
                    reset("connect")
                    assert note("check") > 1

                def test_reset():
                    reset("reset")
            """
        },
        exit_code=1,
        cases={"test_race": "failure", "test_bug_after_reset": "failure", "test_reset": "passed"},
        events="race, connect, connect, check, reset, reset",
    ),
    Scenario(
        name="misleading_words",
        claim="What a failure is decides the rerun, not the words that appear in it.",
        files={
            "test_it.py": """
                import pytest
                from probe import note

                def test_did_not_raise():
                    note("did not raise")
                    with pytest.raises(TimeoutError):
                        pass

                def test_wrong_message():
                    note("wrong message")
                    assert "Connection reset by peer" == "ok"

                def test_missing_file():
                    note("missing file")
                    open("ConnectionTimeout.cfg")

                def test_broken_pipe():
                    if note("broken pipe") == 1:
                        raise BrokenPipeError(32, "Broken pipe")
            """
        },
        exit_code=1,
        cases={
            "test_did_not_raise": "failure",
            "test_wrong_message": "failure",
            "test_missing_file": "failure",
            "test_broken_pipe": "passed",
        },
        events="did not raise, wrong message, missing file, broken pipe, broken pipe",
    ),
    Scenario(
        name="chained_exceptions",
        claim="A wrapped reset is rerun, but a bug raised while handling a reset is not.",
        files={
            "test_it.py": """
                from probe import reset

                def test_wrapped():
                    try:
                        reset("wrapped")
                    except OSError as error:
                        raise RuntimeError("could not load the profile") from error

                def test_bad_fallback():
                    try:
                        reset("fallback")
                    except OSError:
                        cached = None
                        assert cached is not None
            """
        },
        exit_code=1,
        cases={"test_wrapped": "passed", "test_bad_fallback": "failure"},
        events="wrapped, wrapped, fallback",
    ),
    Scenario(
        name="collection_reset",
        claim="A module with a reset on import is collected again; a broken one is imported once.",
        files={
            "test_resets.py": """
                from probe import reset, note

                reset("import resets")

                def test_collected():
                    note("collected")
            """,
            "test_broken.py": """
                from probe import note

                assert note("import broken") > 1
            """,
        },
        args="--continue-on-collection-errors",
        exit_code=1,
        cases={"test_collected": "passed", "test_broken": "error"},
        counts={"import resets": 2, "import broken": 1, "collected": 1},
    ),
    Scenario(
        name="first_conftest_reset",
        claim="A reset while the first conftest.py is imported does not end the run.",
        files={
            "conftest.py": """
                import pytest
                from probe import reset

                reset("conftest")

                @pytest.fixture
                def currency():
                    return "EUR"
            """,
            "test_it.py": """
                from probe import note

                def test_currency(currency):
                    note(currency)
            """,
        },
        exit_code=0,
        cases={"test_currency": "passed"},
        events="conftest, conftest, EUR",
    ),
    Scenario(
        name="retry_after_seconds",
        claim="After HTTP 429 the rerun comes no sooner than Retry-After; HTTP 401 has none.",
        files={
            "test_it.py": """
                import time
                import pytest
                from probe import note, serve

                times = []

                def answer(path):
                    note(path)
                    if path == "/private":
                        return 401, {}
                    times.append(time.monotonic())
                    if times[-1] - times[0] < 1.5:
                        return 429, {"Retry-After": "2"}
                    return 200, {}

                @pytest.fixture(scope="module")
                def get():
                    with serve(answer) as get:
                        yield get

                def test_search(get):
                    get("/search")

                def test_private(get):
                    get("/private")
            """
        },
        exit_code=1,
        cases={"test_search": "passed", "test_private": "failure"},
        events="/search, /search, /private",
    ),
    Scenario(
        name="dead_service",
        claim="Reruns against a dead service dry up, yet every test runs and sees it come back.",
        files={
            "test_it.py": """
                import socket
                import pytest
                from probe import note

                @pytest.fixture(scope="module")
                def service():
                    with socket.socket() as reserved:
                        reserved.bind(("127.0.0.1", 0))
                        yield reserved

                @pytest.mark.parametrize("row", range(45))
                def test_row(service, row):
                    note("call")
                    note(f"row {row}")
                    if row == 40:
                        service.listen(16)
                    socket.create_connection(service.getsockname(), timeout=30).close()
            """
        },
        args="--tb=short",
        exit_code=1,
        cases={f"test_row[{row}]": "failure" if row < 40 else "passed" for row in range(45)},
        counts={"call": (46, 90), **{f"row {row}": (1, 4) for row in range(45)}},
    ),
]
