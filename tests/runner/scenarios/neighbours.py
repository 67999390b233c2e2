"""Other plugins, patched clocks and file systems, and pytest's own ways to stop."""

from gauntlet import Scenario

SCENARIOS = [
    Scenario(
        name="reruns_flag",
        claim="With --reruns, pytest-rerunfailures has every test.",
        files={"test_it.py": "from probe import outage\ndef test_it():\n    outage('it')\n"},
        plugins="rerunfailures",
        args="--reruns 1",
        exit_code=1,
        cases={"test_it": "failure"},
        events="it, it",
    ),
    Scenario(
        name="frozen_clock_and_fake_files",
        claim="Module-wide freezegun and pyfakefs disturb neither the verdict nor the wait.",
        files={
            "test_it.py": """
                import time
                import freezegun
                import pytest

                clock, times = [time.monotonic], []

                @pytest.fixture(scope="module")
                def frozen(fs_module):
                    with freezegun.freeze_time("2001-01-01"):
                        yield

                @pytest.mark.triage(delay=0.2)
                def test_it(frozen):
                    times.append(clock[0]())
                    if len(times) == 1:
                        raise RuntimeError("upstream said: 503 Service Unavailable")
                    assert times[1] - times[0] >= 0.2
            """,
            "test_later.py": """
                from probe import note, serve

                def test_thawed():
                    past = {"Retry-After": "Sun, 06 Nov 2011 08:49:37 GMT"}
                    with serve(lambda path: (503 if note("get") == 1 else 200, past)) as get:
                        get()
            """,
        },
        plugins="pyfakefs.pytest_plugin",
        exit_code=0,
        cases={"test_it": "passed", "test_thawed": "passed"},
    ),
    Scenario(
        name="imports_forbidden",
        claim="The first failure gets its verdict even while a test has broken `import`.",
        files={
            "test_it.py": """
                import sys
                from probe import reset

                def test_it(monkeypatch):
                    monkeypatch.setattr(sys, "path", [])
                    monkeypatch.setitem(sys.modules, "errno", None)
                    reset("it")
                    assert sys.path == []
            """
        },
        exit_code=0,
        cases={"test_it": "passed"},
    ),
    Scenario(
        name="hypothesis_methods",
        claim="Hypothesis accepts the new instance that a rerun of a method gets.",
        files={
            "test_it.py": """
                import unittest
                from hypothesis import given, strategies
                import pytest
                from probe import reset

                @pytest.fixture(autouse=True)
                def link(request):
                    yield
                    reset(request.node.name)

                class TestPlain:
                    @given(strategies.booleans())
                    def test_plain(self, flag):
                        pass

                class Case(unittest.TestCase):
                    @given(strategies.booleans())
                    def test_case(self, flag):
                        pass
            """
        },
        exit_code=0,
        cases={"test_plain": "passed", "test_case": "passed"},
        events="test_plain, test_plain, test_case, test_case",
    ),
    Scenario(
        name="debugger_opens_on_the_last_failure",
        claim="--pdb opens once for a test that stays down, and not for one that recovers.",
        files={
            "debugger.py": """
                import pdb
                from probe import note

                class Debugger(pdb.Pdb):
                    def interaction(self, *args):
                        note("debugger")
            """,
            "test_it.py": """
                from probe import reset, outage

                def test_recovers():
                    reset("recovers")

                def test_down():
                    outage("down")
            """,
        },
        args="--pdb --pdbcls=debugger:Debugger",
        exit_code=1,
        cases={"test_recovers": "passed", "test_down": "failure"},
        events="recovers, recovers, down, down, down, down, debugger",
    ),
    Scenario(
        name="stepwise_and_maxfail",
        claim="--sw resumes at the test that stayed down, and --maxfail counts final results.",
        files={
            "test_it.py": """
                from probe import reset, note

                def test_recovers():
                    reset("recovers")

                def test_long():
                    reset("long", times=5)

                def test_bug():
                    assert note("bug") == 0

                def test_unreached():
                    note("unreached")
            """
        },
        earlier_args="--sw",
        args="--sw --maxfail=1",
        exit_code=1,
        cases={"test_long": "passed", "test_bug": "failure"},
        events="recovers, recovers, long, long, long, long, long, long, bug",
    ),
    Scenario(
        name="exitfirst_on_a_teardown_bug",
        claim="When a teardown bug rules out a rerun under -x, the session still closes.",
        files={
            "test_it.py": """
                import pytest
                from probe import reset, note

                @pytest.fixture(scope="session")
                def rig():
                    yield
                    raise ValueError(f"rig stuck {note('rig down')}")

                @pytest.fixture
                def leak(rig):
                    yield
                    assert note("leak") == 0

                def test_it(leak):
                    reset("it")

                def test_unreached(rig):
                    note("unreached")
            """
        },
        args="-x",
        exit_code=1,
        cases={"test_it": "red"},
        events="it, leak, rig down",
        says=["rig stuck 1"],
    ),
    Scenario(
        name="random_order",
        claim="Reruns keep to a random order, and the reproducing command has its seed.",
        files={
            "test_it.py": """
                import pytest
                from probe import reset

                @pytest.mark.parametrize("n", range(5))
                def test_n(n):
                    reset(f"n{n}")
                    assert n
            """
        },
        plugins="randomly",
        args="-p no:cacheprovider --randomly-seed=7",
        exit_code=1,
        cases={f"test_n[{n}]": "passed" if n else "failure" for n in range(5)},
        counts={f"n{n}": 2 for n in range(5)},
        says=["--randomly-seed=7 'test_it.py::test_n[0]'"],
    ),
    Scenario(
        name="hooks_that_fail",
        claim="A fault in a hook, the store or a report costs one warning each, and no result.",
        files={
            "conftest.py": """
                def pytest_error_triage_classify(error):
                    raise SystemExit("classify is broken")

                def pytest_error_triage_report(report):
                    raise ValueError("report is broken")
            """,
            "test_it.py": """
                from probe import reset

                def test_a():
                    reset("a", times=2)

                def test_b():
                    reset("b")
            """,
        },
        args="-W error --triage-state=probe.py/cards --triage-report=probe.py/out.md",
        exit_code=0,
        cases={"test_a": "passed", "test_b": "passed"},
        warnings=4,
        says=["classify is broken", "report is broken", "2 recovered"],
    ),
]
