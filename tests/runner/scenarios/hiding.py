"""Ways in which a rerun could hide a failure, or carry something over."""

from gauntlet import Scenario

SCENARIOS = [
    Scenario(
        name="skip_or_xfail_on_rerun",
        claim="A skip or an xfail on a rerun keeps the earlier failure.",
        files={
            "test_it.py": """
                import pytest
                from probe import reset, note

                @pytest.fixture(scope="module", autouse=True)
                def shared():
                    yield
                    note("shared down")

                @pytest.fixture
                def service():
                    reset("service")
                    pytest.skip("no service")

                def test_in_setup(service):
                    pass

                def test_xfail():
                    reset("xfail")
                    pytest.xfail("gave up")

                def test_skip():
                    reset("skip")
                    pytest.skip("gave up")
            """
        },
        exit_code=1,
        cases={"test_in_setup": "error", "test_xfail": "failure", "test_skip": "failure"},
        events="service, service, xfail, xfail, skip, skip, shared down",
        says=["a skip or an xfail on a rerun proves nothing", "3 failing from 1 cause"],
    ),
    Scenario(
        name="subtest_skipped_on_rerun",
        claim="A subtest that failed and is then skipped has not passed.",
        files={
            "test_it.py": """
                import pytest
                from probe import reset

                def test_hidden(subtests):
                    with subtests.test("fetch"):
                        reset("hidden")
                        pytest.skip("gave up")

                def test_honest(subtests):
                    with subtests.test("fetch"):
                        reset("honest")
                    with subtests.test("other"):
                        pytest.skip("never runs here")
            """
        },
        exit_code=1,
        cases={"test_hidden": "failure", "test_honest": "skipped"},
        events="hidden, hidden, honest, honest",
    ),
    Scenario(
        name="unittest_subtests_and_cleanups",
        claim="Every error of a TestCase counts, also those that pytest has no phase for.",
        files={
            "test_it.py": """
                import unittest
                from probe import reset, note

                class Subtests(unittest.TestCase):
                    def test_regions(self):
                        for region in ("north", "south"):
                            with self.subTest(region):
                                reset(region, times=region == "south")

                class Leaky(unittest.TestCase):
                    def tearDown(self):
                        reset("leaky down")

                    def test_leaks(self):
                        self.addCleanup(lambda: self.assertGreater(note("leak check"), 1))
                        reset("leaks")

                class Slow(unittest.TestCase):
                    @classmethod
                    def setUpClass(cls):
                        reset("class up")

                    def test_after_class(self):
                        note("after class")
            """
        },
        exit_code=1,
        cases={"test_regions": "passed", "test_leaks": "red", "test_after_class": "passed"},
        events="""north, south, north, south, leaks, leaky down, leak check,
            class up, class up, after class""",
    ),
    Scenario(
        name="cleanup_resets_over_a_bug",
        claim="A reset in `with` or `finally` does not hide the bug that was on its way out.",
        files={
            "test_it.py": """
                import contextlib
                from probe import reset, note

                @contextlib.contextmanager
                def client(name):
                    try:
                        yield
                    finally:
                        reset(name)

                def test_with():
                    with client("with"):
                        assert note("check") > 1

                def test_stack():
                    with contextlib.ExitStack() as stack:
                        stack.callback(reset, "stack")
                        {2: "later"}[note("lookup")]

                def test_rollback():
                    try:
                        1 / (note("divide") - 1)
                    except Exception:
                        reset("rollback")
                        raise

                def test_cache_miss():
                    try:
                        {}["price"]
                    except KeyError:
                        reset("fetch")

                def test_two_resets():
                    with client("close"):
                        reset("read")
            """
        },
        exit_code=1,
        cases={
            **dict.fromkeys(("test_with", "test_stack", "test_rollback"), "failure"),
            **dict.fromkeys(("test_cache_miss", "test_two_resets"), "passed"),
        },
        counts={"with": 1, "stack": 1, "rollback": 1, "fetch": 2, "read": 2},
        says=["assert 1 > 1"],
    ),
    Scenario(
        name="subtest_that_always_skips",
        claim="A skip that every attempt has does not stand in the way of a recovery.",
        files={
            "test_it.py": """
                import pytest
                from probe import reset

                def test_it(subtests):
                    with subtests.test():
                        pytest.skip("never runs here")
                    with subtests.test():
                        reset("fetch")
            """
        },
        exit_code=0,
        cases={"test_it": "skipped"},
        events="fetch, fetch",
    ),
    Scenario(
        name="reset_while_generating_tests",
        claim="A module that was imported whole is not imported a second time.",
        files={
            "test_it.py": """
                import sys
                from probe import reset, note

                note("import")

                def pytest_generate_tests(metafunc):
                    reset("generate")

                def test_it():
                    assert sys.modules[__name__].test_it is test_it
            """
        },
        exit_code=0,
        cases={"test_it": "passed"},
        events="import, generate, generate",
    ),
    Scenario(
        name="parametrized_wide_teardown",
        claim="A module fixture that fails while it moves to its next parameter is not rerun.",
        files={
            "test_it.py": """
                import pytest
                from probe import reset, note

                @pytest.fixture(scope="module", params=["a", "b"])
                def backend(request):
                    yield
                    if request.param == "a":
                        reset("a down")

                def test_use(backend):
                    note("use")
            """
        },
        exit_code=1,
        cases={"test_use[a]": "passed", "test_use[b]": "error"},
        events="use, a down",
        says=["the teardown of a shared fixture"],
    ),
    Scenario(
        name="recovery_then_wide_teardown_error",
        claim="A session fixture's failed teardown is reported after a recovery too.",
        files={
            "test_it.py": """
                import pytest
                from probe import reset, outage

                @pytest.fixture(scope="session")
                def cluster():
                    yield
                    outage("cluster down")

                def test_job(cluster):
                    reset("job")
            """
        },
        exit_code=1,
        cases={"test_job": "error"},
        events="job, job, cluster down",
    ),
    Scenario(
        name="broken_fixture_stays_cached",
        claim="A rerun gives no second chance to another test's broken module fixture.",
        files={
            "test_it.py": """
                import pytest
                from probe import reset, note

                @pytest.fixture(scope="module")
                def schema():
                    assert note("schema") > 1

                @pytest.fixture(scope="module")
                def link():
                    reset("link")

                def test_first(schema):
                    pass

                def test_dynamic(request):
                    request.getfixturevalue("link")

                def test_last(schema):
                    pass
            """
        },
        exit_code=1,
        cases={"test_first": "error", "test_dynamic": "passed", "test_last": "error"},
        events="schema, link, link",
    ),
    Scenario(
        name="marker_added_in_an_attempt",
        claim="An xfail mark that a discarded attempt added does not excuse the next one.",
        files={
            "test_it.py": """
                import pytest
                from probe import note

                def test_marks(request):
                    if note("marks") == 1:
                        request.applymarker(pytest.mark.xfail(raises=AssertionError))
                        raise ConnectionResetError(104, "Connection reset by peer")
                    assert 1 == 2

                @pytest.mark.xfail(raises=KeyError, strict=True)
                def test_strict():
                    if note("strict") == 1:
                        raise ConnectionResetError(104, "Connection reset by peer")
            """
        },
        exit_code=1,
        cases={"test_marks": "failure", "test_strict": "failure"},
        events="marks, marks, strict, strict",
    ),
    Scenario(
        name="half_imported_module",
        claim="Under importlib mode, a module or conftest that failed is executed again, whole.",
        files={
            "conftest.py": "from probe import reset\nreset('top')\n",
            "sub/conftest.py": """
                import pytest
                from probe import reset

                reset("sub")

                @pytest.fixture
                def late():
                    return 1
            """,
            "sub/test_it.py": """
                from probe import reset

                def test_early(late):
                    pass

                reset("module")

                def test_late():
                    assert 1 == 2
            """,
        },
        args="--import-mode=importlib",
        exit_code=1,
        cases={"test_early": "passed", "test_late": "failure"},
        events="top, top, sub, sub, module, module",
        says=["3 recovered"],
    ),
    Scenario(
        name="module_skipped_on_second_import",
        claim="A module that loses its connection and then skips itself keeps its error.",
        files={
            "test_it.py": """
                import pytest
                from probe import reset

                reset("import")
                pytest.skip("no service", allow_module_level=True)
            """
        },
        exit_code=2,
        cases={"test_it": "error"},
        events="import, import",
    ),
    Scenario(
        name="first_conftest_stays_down",
        claim="A first conftest.py that never loads is escalated, in the terminal and in JUnit.",
        files={"conftest.py": "from probe import outage\noutage('conftest')\n"},
        exit_code=4,
        cases={"conftest": "error"},
        counts={"conftest": 4},
        says=["waiting 0.04 s to rerun conftest.py", "Escalation", "Failed 4 times"],
    ),
    Scenario(
        name="fail_on_flaky",
        claim="--triage-fail-on-flaky fails a run whose only trouble was a recovery.",
        files={"test_it.py": "from probe import reset\ndef test_it():\n    reset('it')\n"},
        args="--triage-fail-on-flaky -n 1",
        plugins="xdist",
        exit_code=1,
        cases={"test_it": "passed"},
        says=["--triage-fail-on-flaky: 1 test needed a rerun"],
    ),
]
