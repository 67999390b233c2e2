"""A quarantined test runs and is reported, but does not fail the run."""

from xml.etree import ElementTree

import gauntlet
import pytest

from pytest_error_triage.model import History, Quarantine
from pytest_error_triage.model.nodeids import concealed
from pytest_error_triage.plan.quarantine import covers, entry_for, in_force, quarantine_notes

SUITE = """
    import os, pytest
    from probe import reset, note

    @pytest.fixture
    def broken():
        raise ValueError("no set-up")

    @pytest.fixture
    def leaky():
        yield
        raise ValueError("no teardown")

    class TestShaky:
        @pytest.mark.parametrize("n", [1])
        def test_call(self, n):
            assert note("call") == 0, "wrong total"

        def test_setup(self, broken): pass
        def test_teardown(self, leaky): pass
        def test_recovers(self): reset("recovers")

        def test_subtest(self, subtests):
            with subtests.test():
                assert False

        def test_crash(self):
            assert "PYTEST_XDIST_WORKER" in os.environ
            os._exit(1)

    def test_mended(): pass
"""


def settings(*tests, until="2999-01-01"):
    entries = (f"- {{test: '{t}', owner: ops, reason: a race, until: {until}}}\n" for t in tests)
    return "".join(entries)


@pytest.mark.parametrize("workers", [0, 1])
def test_no_kind_of_failure_fails_the_run_or_stops_it(run_suite, tmp_path, workers):
    entries = settings("test_it.py::TestShaky", "*::test_mended", "test_it.py::test_gone")
    run = run_suite(
        {"test_it.py": SUITE, "triage.yaml": f"quarantine:\n{entries}"},
        *("-x", "--triage-fail-on-flaky", "--junitxml=../out.xml", "-pxdist", f"-n{workers}"),
        *gauntlet.SUBTESTS,
    )
    assert (run.code, run.failing, run.events.count("call")) == (0, {}, 1)
    assert len(run.report["quarantined"]) == 5
    assert "test_call[1]" in run.said
    assert "*::test_mended (ops) has been passing for 1 run." in run.said
    assert "test_it.py::test_gone (ops) no longer exists" in run.said
    cases = {c.get("name"): c for c in ElementTree.parse(tmp_path / "out.xml").iter("testcase")}
    assert [name for name, case in cases.items() if gauntlet.outcome_of(case) != "skipped"] == [
        "test_recovers",
        "test_mended",
    ]
    assert "wrong total" in cases["test_call[1]"].findtext("skipped")


def test_it_covers_nothing_but_its_own_test_until_its_date(run_suite):
    suite = """
        import pytest

        @pytest.fixture(scope="session")
        def cluster():
            yield
            raise ValueError("cluster stuck")

        def test_ended(): assert False
        def test_coin_too(): assert False
        def test_deselected(): assert False
        def test_coin(cluster): assert False
    """
    entries = settings("test_it.py::test_coin", "test_it.py::test_deselected", "test_b.py::test_b")
    entries += settings("test_it.py::test_ended", until="2001-01-01")
    files = {"test_it.py": suite, "test_b.py": "1 / 0", "triage.yaml": f"quarantine:\n{entries}"}
    run = run_suite(files, "-k", "not deselected", "--continue-on-collection-errors")
    assert run.code == 1
    assert set(run.failing) == {"test_ended", "test_coin_too", "test_coin", "test_b.py"}
    assert "The quarantine of test_it.py::test_ended (ops) ended on 2001-01-01." in run.said
    assert "no longer exists" not in run.said


@pytest.mark.parametrize(
    ("glob", "covered"),
    [
        *((glob, True) for glob in ("t/", "t/a.py", "t/a.py::test_x", "t/a.py::test_x[1-a]")),
        *((glob, True) for glob in ("*::test_?", "t/*.py::test_x[1-*]")),
        *((glob, False) for glob in ("a.py", "t/a.py::test", "t/a.py::test_x[1]", "t/a_py")),
    ],
)
def test_an_entry_covers_whole_names(glob, covered):
    assert covers(Quarantine(glob, "2030-01-01"), "t/a.py::test_x[1-a]") is covered


def test_the_entry_for_a_test_covers_that_test_alone():
    endings = ("[*]", "[?]", "[a]", "[a][b]", "[a]::b]", "[a]@b]", "[a]/b]", "_too")
    tests = [f"a.py::test_x{ending}" for ending in endings] + ["a.yml::x", "a.yml::x/y"]
    for test in tests:
        entry = Quarantine(entry_for(test), "2030-01-01")
        assert [other for other in tests if covers(entry, other)] == [test]


def test_an_entry_finds_a_test_whichever_of_them_is_concealed():
    real, other = "a.py::test_x[pw=one]", "a.py::test_x[pw=two]"
    hidden, other_hidden = concealed(real, "pw=***"), concealed(other, "pw=***")
    for named in (real, hidden, entry_for(real), entry_for(hidden)):
        entry = Quarantine(named, "2030-01-01")
        covered = [test for test in (real, hidden, other, other_hidden) if covers(entry, test)]
        assert covered == [real, hidden]


@pytest.mark.parametrize(
    ("ending", "flags"),
    [
        ("os._exit(1)", ("-pxdist", "-n1", "--max-worker-restart=0")),
        ("request.addfinalizer(lambda: pytest.exit('enough', 0)); 1 / 0", ()),
    ],
)
def test_tests_that_an_excused_failure_left_unrun_fail_the_run(run_suite, ending, flags):
    suite = f"""
        import os, pytest

        def test_excused(): 1 / 0
        def test_ends_the_run(request): {ending}
        def test_never_run(): pass
    """
    entries = settings("test_it.py::test_excused", "=test_it.py::test_ends_the_run")
    run = run_suite({"test_it.py": suite, "triage.yaml": f"quarantine:\n{entries}"}, *flags)
    assert run.code == 1
    assert run.report["result"] != "success"
    assert "left 1 test unrun" in run.said


def test_an_entry_holds_on_its_last_day():
    entries = [Quarantine("a.py", "2030-01-01")]
    assert in_force(entries, "a.py::test_x", "2030-01-01") == entries[0]
    assert in_force(entries, "a.py::test_x", "2030-01-02") is None


def test_ten_passes_in_a_row_earn_the_advice_to_remove_the_entry():
    histories = {
        "a": History(("quarantined", *["passed", "skipped"] * 9)),
        "b": History((*["passed"] * 9, "quarantined", "passed")),
    }
    entries = [Quarantine(name, "2030-01-01") for name in "ab"]
    notes = quarantine_notes(
        entries, "2029-01-01", missing=(), ran="ab", passed="ab", histories=lambda _: histories
    )
    assert notes == [
        "Quarantined test a has been passing for 10 runs; remove its entry.",
        "Quarantined test b has been passing for 2 runs.",
    ]
