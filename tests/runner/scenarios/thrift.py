"""The breaker, the budget and the marker, in real runs."""

from gauntlet import Scenario

SCENARIOS = [
    Scenario(
        name="breaker_closes_when_the_service_answers",
        claim="Only a test that reaches the service brings its reruns back.",
        files={
            "test_it.py": """
                import pytest
                from probe import reset, note, serve

                state = {"failures": float("inf")}

                def answer(path):
                    note(path)
                    state["failures"] -= 1
                    return (503 if state["failures"] >= 0 else 200), {"Retry-After": "0"}

                @pytest.fixture(scope="module")
                def get():
                    with serve(answer) as get:
                        yield get

                def test_a(get):
                    get("/a")

                def test_elsewhere():
                    with serve(lambda path: (200, {})) as get:
                        get()

                def test_unrelated_reset():
                    reset("unrelated")

                def test_b(get):
                    get("/b")

                def test_back(get):
                    state["failures"] = 0
                    get("/back")
                    state["failures"] = 2

                def test_c(get):
                    get("/c")
            """
        },
        exit_code=1,
        cases={
            **dict.fromkeys(("test_a", "test_b"), "failure"),
            **dict.fromkeys(
                ("test_elsewhere", "test_unrelated_reset", "test_back", "test_c"), "passed"
            ),
        },
        events="/a, /a, /a, /a, unrelated, unrelated, /b, /back, /c, /c, /c",
        says=["2 still failing from 1 cause", "1 test not rerun"],
    ),
    Scenario(
        name="bare_errors_are_told_apart",
        claim="An error with no endpoint is known by its line, not by its type.",
        files={
            "clients.py": """
                from probe import note

                def queue(name):
                    note(name)
                    raise TimeoutError

                def cache():
                    if note("cache") == 1:
                        raise TimeoutError
            """,
            "test_it.py": """
                import clients

                def test_a():
                    clients.queue("a")

                def test_b():
                    clients.queue("b")

                def test_cache():
                    clients.cache()
            """,
        },
        exit_code=1,
        cases={"test_a": "failure", "test_b": "failure", "test_cache": "passed"},
        events="a, a, a, a, b, cache, cache",
        says=["clients.py:5"],
    ),
    Scenario(
        name="dead_session_fixture_is_probed",
        claim="A session fixture that stays down is not set up for each test, but is tried again.",
        files={
            "test_it.py": """
                import pytest
                from probe import reset

                @pytest.fixture(scope="session")
                def database():
                    reset("connect", times=4)

                @pytest.mark.parametrize("row", range(30))
                def test_row(database, row):
                    pass
            """
        },
        args="--tb=line",
        exit_code=1,
        cases={f"test_row[{row}]": "error" if row < 26 else "passed" for row in range(30)},
        counts={"connect": 5},
    ),
    Scenario(
        name="budget_and_long_retry_after",
        claim="A wait that the budget or max_delay cannot hold is skipped, and the report says so.",
        files={
            "test_it.py": """
                from probe import reset, note, serve

                def test_throttled():
                    note("throttled")
                    with serve(lambda path: (429, {"Retry-After": "7200"})) as get:
                        get()

                def test_first():
                    reset("first", times=2)

                def test_second():
                    reset("second")
            """
        },
        args="--triage-budget 0.03",
        exit_code=1,
        cases={"test_throttled": "failure", "test_first": "passed", "test_second": "failure"},
        events="throttled, first, first, first, second",
        says=["Come back in 2 h", "Not rerun: the budget for waiting"],
    ),
    Scenario(
        name="closest_marker_wins",
        claim="The marker sets retries, delay and category for a module, a class or a test.",
        files={
            "test_it.py": """
                import pytest
                from probe import reset, note

                pytestmark = pytest.mark.triage(retries=0, delay=0.02)

                def test_module():
                    reset("module")

                @pytest.mark.triage(retries=5)
                class TestPatient:
                    def test_class(self):
                        reset("class", times=4)

                    @pytest.mark.triage(category="permanent")
                    def test_never(self):
                        reset("never")

                    @pytest.mark.triage(category="TRANSIENT")
                    def test_eventually(self):
                        assert note("eventually") > 1
            """
        },
        args="--strict-markers",
        exit_code=1,
        cases={
            "test_module": "failure",
            "test_class": "passed",
            "test_never": "failure",
            "test_eventually": "passed",
        },
        counts={"module": 1, "class": 5, "never": 1, "eventually": 2},
        says=["waiting 0.16 s to rerun test_class"],
    ),
    Scenario(
        name="hang_is_rerun_once_and_reported",
        claim="A test that hung on another process gets one rerun, and its hang is always named.",
        files={
            "test_it.py": """
                import subprocess
                from probe import note

                def test_once():
                    if note("once") == 1:
                        subprocess.run(["sleep", "60"])

                def test_always():
                    note("always")
                    subprocess.run(["sleep", "60"])
            """
        },
        args="--timeout=0.4 -o timeout_func_only=true",
        plugins="timeout",
        exit_code=1,
        cases={"test_once": "passed", "test_always": "failure"},
        events="once, once, always, always",
        says=["hung at test_it.py:6", "it hung at test_it.py:10"],
    ),
]
