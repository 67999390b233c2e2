"""`@pytest.mark.flaky` without its plugin, and the reruns of plugins that are installed."""

from xml.etree import ElementTree

import gauntlet
import pytest

MARKED = """
    import pytest
    from pytest import mark
    from probe import reset, note, outage

    def fails(name, times=9):
        assert note(name) > times, "too early"

    @mark.flaky(reruns=2, reruns_delay=0.01, reason="a race")
    def test_recovers(triage):
        assert note(f"attempt {triage.attempt}") == 1
        fails("recovers", 2)

    @mark.flaky(2)
    def test_runs_out(): fails("runs out")

    @mark.flaky
    def test_bare(): fails("bare")

    @mark.flaky(reruns=0)
    def test_never(): outage("never")

    @mark.flaky(reruns=1, only_rerun=["ValueError", "too early"])
    def test_only(): fails("only")

    @mark.flaky(reruns=1, only_rerun=ValueError)
    def test_only_others(): fails("only others")

    @mark.flaky(reruns=1, rerun_except="ConnectionReset")
    def test_except(): outage("except")

    @mark.flaky(reruns=1, condition="sys.platform == 'no such system'")
    def test_elsewhere(): fails("elsewhere")

    @mark.flaky(reruns=1, condition=False)
    def test_still_transient(): reset("transient", 2)

    @mark.flaky(reruns=1, condition=lambda error: "early" in str(error))
    def test_asks(): fails("asks")

    @mark.flaky(reruns=1, reruns_delay=500)
    def test_over_budget(): fails("budget")

    @mark.flaky(reruns="twice")
    def test_bad(): fails("bad")

    @pytest.fixture(scope="module")
    def server(): fails("server", 1)

    @mark.flaky(reruns=1)
    class TestClass:
        def test_fixture(self, server): pass

    def test_unmarked(): fails("unmarked")
"""


def test_the_marker_reruns_any_failure_that_its_arguments_allow(run_suite):
    run = run_suite({"test_it.py": MARKED}, "--strict-markers", warnings=1)
    attempts = {name[5:]: len(test["attempts"]) for name, test in run.recovered.items()}
    assert attempts == {"recovers": 3, "still_transient": 3, "fixture": 2}
    assert {name[5:]: len(test["attempts"]) for name, test in run.failing.items()} == {
        "runs_out": 3,
        **dict.fromkeys(("bare", "only", "asks"), 2),
        **dict.fromkeys(("never", "only_others", "except", "elsewhere"), 1),
        **dict.fromkeys(("over_budget", "bad", "unmarked"), 1),
    }
    assert run.events[:6:2] == ["attempt 1", "attempt 2", "attempt 3"]
    assert "test_it.py::test_bad, reruns must be a whole number" in run.output


def test_a_bare_marker_that_the_project_declares_is_only_a_label(run_suite):
    ini = "[pytest]\npythonpath = .\nmarkers = flaky: fails now and then"
    run = run_suite({"test_it.py": MARKED, "pytest.ini": ini}, "-k", "bare or runs_out")
    assert run.events == ["runs out"] * 3 + ["bare"]


@pytest.mark.parametrize(
    ("plugin", "arguments"),
    [("rerunfailures", "reruns=2"), ("flaky", "max_runs=3"), ("pytest-retry", "retries=2")],
)
def test_another_plugin_keeps_its_tests_and_its_recoveries_count(
    run_suite, tmp_path, plugin, arguments
):
    suite = f"""
        import pytest
        from probe import reset, note, outage

        @pytest.mark.flaky({arguments})
        def test_theirs(triage):
            assert note("theirs") == triage.attempt == 3

        @pytest.mark.flaky({arguments})
        def test_down():
            outage("down")

        @pytest.mark.flaky({arguments})
        def test_steady():
            pass

        def test_ours():
            reset("ours", times=3)
    """
    run = run_suite(
        {"test_it.py": suite}, f"-p{plugin}", "--triage-fail-on-flaky", "--junitxml=../out.xml"
    )
    cases = ElementTree.parse(tmp_path / "out.xml").iter("testcase")
    assert list(map(gauntlet.outcome_of, cases)) == ["passed", "failure", "passed", "passed"]
    assert run.events == ["theirs"] * 3 + ["down"] * 3 + ["ours"] * 4
    attempts = {name: len(t["attempts"]) for name, t in (run.recovered | run.failing).items()}
    assert attempts == {"test_theirs": 3, "test_ours": 4, "test_down": 3}
    assert run.recovered["test_theirs"]["category"] == "VALIDATION"
    assert "2 tests needed a rerun" in run.said
    assert "another rerun plugin is in charge" in run.said
