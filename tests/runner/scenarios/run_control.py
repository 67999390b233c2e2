"""Stopping early, selecting tests, expected failures and Ctrl-C."""

import xml.etree.ElementTree as ET
from collections.abc import Iterator, Mapping

from gauntlet import Scenario


def teardown_error_reported(cases: Mapping[str, ET.Element]) -> Iterator[str]:
    if "SANDBOX NOT EMPTY" not in ET.tostring(cases["test_total"], encoding="unicode"):
        yield "the session fixture's failed teardown is not reported"


SCENARIOS = [
    Scenario(
        name="exitfirst_waits_for_verdict",
        claim="-x carries on past a reset that recovers, and stops once retries run out.",
        files={
            "test_it.py": """
                from probe import reset, note, outage

                def test_recovers():
                    reset("recovers")

                def test_down():
                    outage("down")

                def test_unreached():
                    note("unreached")
            """
        },
        args="-x",
        exit_code=1,
        cases={"test_recovers": "passed", "test_down": "failure"},
        events="recovers, recovers, down, down, down, down",
    ),
    Scenario(
        name="exitfirst_with_broken_teardown",
        claim="When -x stops the run, a session fixture's failed teardown is still reported.",
        files={
            "test_it.py": """
                import pytest
                from probe import note

                @pytest.fixture(scope="session")
                def sandbox():
                    note("sandbox up")
                    yield
                    note("sandbox down")
                    assert False, "sandbox not empty".upper()

                def test_total(sandbox):
                    assert 2 + 2 == 5

                def test_unreached(sandbox):
                    note("unreached")
            """
        },
        args="-x",
        exit_code=1,
        cases={"test_total": "red"},
        events="sandbox up, sandbox down",
        inspect=teardown_error_reported,
    ),
    Scenario(
        name="last_failed",
        claim="--lf selects the test that ran out of retries, not the one that recovered.",
        files={
            "test_it.py": """
                from probe import reset

                def test_recovers():
                    reset("recovers")

                def test_long_outage():
                    reset("long", times=4)
            """
        },
        earlier_args="",
        args="--lf",
        exit_code=0,
        cases={"test_long_outage": "passed"},
        events="recovers, recovers, long, long, long, long, long",
    ),
    Scenario(
        name="xfail_and_skip",
        claim="Skips and expected failures run once, and a strict unexpected pass stays red.",
        files={
            "test_it.py": """
                import pytest
                from probe import reset, note

                def test_skipped():
                    note("skipped")
                    pytest.skip("connection reset by peer")

                @pytest.mark.xfail(raises=ConnectionResetError, strict=True)
                def test_expected():
                    reset("expected")

                @pytest.mark.xfail(strict=True)
                def test_surprise():
                    pass
            """
        },
        exit_code=1,
        cases={"test_skipped": "skipped", "test_expected": "skipped", "test_surprise": "failure"},
        events="skipped, expected",
    ),
    Scenario(
        name="interrupt_during_rerun",
        claim="Ctrl-C in a rerun ends the run, closes fixtures and does not pass the test.",
        files={
            "test_it.py": """
                import pytest
                from probe import reset, note

                @pytest.fixture(scope="session")
                def rig():
                    note("rig up")
                    yield
                    note("rig down")

                def test_before(rig):
                    note("before")

                def test_stopped(rig):
                    reset("stopped")
                    raise KeyboardInterrupt

                def test_unreached(rig):
                    note("unreached")
            """
        },
        exit_code=2,
        cases={"test_before": "passed", "test_stopped": "not passed"},
        events="rig up, before, stopped, stopped, rig down",
    ),
    Scenario(
        name="interrupt_during_wait",
        claim="Ctrl-C while Retry-After is being honoured ends the run and keeps the failure.",
        files={
            "test_it.py": """
                import signal
                import threading
                import pytest
                from probe import note, serve

                @pytest.fixture(scope="session")
                def get():
                    with serve(lambda path: (429, {"Retry-After": "15"})) as get:
                        yield get
                    note("server down")

                @pytest.fixture
                def impatient_user():
                    yield
                    signal.signal(signal.SIGINT, signal.default_int_handler)
                    main = threading.main_thread().ident
                    timer = threading.Timer(1.5, signal.pthread_kill, (main, signal.SIGINT))
                    timer.daemon = True
                    timer.start()

                def test_throttled(get, impatient_user):
                    note("request")
                    get()

                def test_unreached():
                    note("unreached")
            """
        },
        exit_code=2,
        cases={"test_throttled": "red"},
        events="request, server down",
    ),
]
