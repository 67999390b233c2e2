"""Other kinds of test, and other plugins."""

from gauntlet import Scenario

SCENARIOS = [
    Scenario(
        name="unittest_case",
        claim="A TestCase repeats setUp, tearDown and its cleanups, but not setUpClass.",
        files={
            "test_it.py": """
                import unittest
                from probe import reset, note

                class Billing(unittest.TestCase):
                    @classmethod
                    def setUpClass(cls):
                        note("class up")

                    @classmethod
                    def tearDownClass(cls):
                        note("class down")

                    def setUp(self):
                        note("up")
                        self.addCleanup(note, "cleanup")

                    def tearDown(self):
                        note("down")

                    def test_charge(self):
                        reset("charge")
            """
        },
        exit_code=0,
        cases={"test_charge": "passed"},
        events="class up, up, charge, down, cleanup, up, charge, down, cleanup, class down",
    ),
    Scenario(
        name="subtest_reset",
        claim="A reset inside a subtest reruns the test, and the first failure is not counted.",
        files={
            "test_it.py": """
                import pytest
                from probe import reset, note

                @pytest.fixture(scope="module")
                def gateway():
                    note("gateway up")
                    yield
                    note("gateway down")

                def test_regions(gateway, subtests):
                    with subtests.test("north"):
                        note("north")
                    with subtests.test("south"):
                        reset("south")
            """
        },
        exit_code=0,
        cases={"test_regions": "passed"},
        events="gateway up, north, south, north, south, gateway down",
    ),
    Scenario(
        name="subtest_bug_beside_reset",
        claim="A failed assertion in one subtest is not washed away by a reset after it.",
        files={
            "test_it.py": """
                from probe import reset, note

                def test_prices(subtests):
                    with subtests.test("rounding"):
                        assert note("rounding") > 1
                    reset("fetch")
            """
        },
        exit_code=1,
        cases={"test_prices": "red"},
        events="rounding, fetch",
    ),
    Scenario(
        name="doctest_reset",
        claim="A doctest with a reset is rerun with its module's names, and none of its own.",
        files={
            "rates.py": '''
                from probe import note

                def euro():
                    """
                    >>> "amount" in globals()
                    False
                    >>> amount = 3
                    >>> euro() * amount
                    6
                    """
                    if note("ask") % 2:
                        raise ConnectionResetError(104, "Connection reset by peer")
                    note("answer")
                    return 2
            '''
        },
        earlier_args="--doctest-modules rates.py",
        args="--doctest-modules rates.py --doctest-continue-on-failure",
        exit_code=0,
        cases={"rates.euro": "passed"},
        events="ask, ask, answer, ask, ask, answer",
    ),
    Scenario(
        name="asyncio_reset",
        plugins="asyncio",
        args="-o asyncio_default_fixture_loop_scope=function",
        claim="An async test is awaited again, on the same live loop as its new async fixture.",
        files={
            "test_it.py": """
                import asyncio
                import pytest
                import pytest_asyncio
                from probe import reset, note

                @pytest_asyncio.fixture
                async def stream():
                    note("stream up")
                    yield asyncio.get_running_loop()
                    await asyncio.sleep(0)
                    note("stream down")

                @pytest.mark.asyncio
                async def test_receive(stream):
                    await asyncio.sleep(0)
                    assert stream is asyncio.get_running_loop()
                    reset("receive")
            """
        },
        exit_code=0,
        cases={"test_receive": "passed"},
        events="stream up, receive, stream down, stream up, receive, stream down",
    ),
    Scenario(
        name="timeout_guards_rerun",
        plugins="timeout",
        claim="pytest-timeout still stops a test that hangs on its second attempt.",
        files={
            "test_it.py": """
                import time
                import pytest
                from probe import note

                @pytest.mark.timeout(1.5)
                def test_poll():
                    attempt = note("poll")
                    if attempt == 1:
                        raise ConnectionResetError(104, "Connection reset by peer")
                    assert attempt == 2
                    time.sleep(12)
                    note("never stopped")
            """
        },
        exit_code=1,
        cases={"test_poll": "failure"},
        counts={"poll": (2, 4), "never stopped": 0},
    ),
    Scenario(
        name="coverage_spans_attempts",
        plugins="pytest_cov",
        claim="pytest-cov measures the rerun, so its threshold is met.",
        files={
            "stock.py": """
                from probe import reset

                def level():
                    reset("level")
                    return 7
            """,
            "test_it.py": """
                import stock

                def test_level():
                    assert stock.level() == 7
            """,
        },
        args="--cov=stock --cov-fail-under=100",
        exit_code=0,
        cases={"test_level": "passed"},
        events="level, level",
    ),
    Scenario(
        name="mocked_sleep_untouched",
        claim="The wait between attempts does not go through the suite's mock of time.sleep.",
        files={
            "test_it.py": """
                from unittest import mock
                import pytest
                from probe import reset

                @pytest.fixture(scope="module")
                def sleep():
                    with mock.patch("time.sleep") as fake:
                        yield fake

                def test_never_waits(sleep):
                    reset("call")
                    sleep.assert_not_called()
            """
        },
        exit_code=0,
        cases={"test_never_waits": "passed"},
        events="call, call",
    ),
    Scenario(
        name="xdist_resets",
        plugins="xdist",
        claim="Under xdist every reset recovers, however many, and a last outage is not lost.",
        files={
            "test_it.py": """
                import pytest
                from probe import reset, note, outage

                @pytest.mark.parametrize("shard", range(20))
                def test_shard(shard):
                    reset(f"shard {shard}")

                @pytest.mark.xfail(reason="known")
                def test_known():
                    note("known")
                    assert 1 == 2

                def test_last():
                    outage("last")
            """
        },
        args="-n 2",
        exit_code=1,
        cases={
            **{f"test_shard[{shard}]": "passed" for shard in range(20)},
            "test_known": "skipped",
            "test_last": "failure",
        },
        counts={**{f"shard {shard}": 2 for shard in range(20)}, "known": 1, "last": 4},
    ),
    Scenario(
        name="xdist_worker_dies",
        plugins="xdist",
        claim="A test that kills its worker is one red testcase, and later resets still recover.",
        files={
            "test_it.py": """
                import os
                from probe import reset, note

                def test_dies():
                    note("dies")
                    os._exit(9)

                def test_later():
                    reset("later")
            """
        },
        args="-n 1",
        exit_code=1,
        cases={"test_dies": "red", "test_later": "passed"},
        counts={"dies": (1, 4), "later": 2},
    ),
]
