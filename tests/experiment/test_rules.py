"""What holds for every command that runs on the engine."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_error_triage.experiment.lab import Lab, OutOfBudget
from pytest_error_triage.experiment.trial import run_trial
from pytest_error_triage.experiment.world import World
from pytest_error_triage.model import Invocation
from pytest_error_triage.model.nodeids import concealed


def test_a_trial_tells_the_cards_error_from_a_pass_and_from_anything_else(pytester):
    source = """
        import os, pytest, time
        LATER = bool(os.environ.get("LATER"))

        def test_same(): assert 1 == 2
        def test_mended(): assert LATER
        def test_other(): assert LATER; raise KeyError("k")
        def test_skipped(): assert LATER; pytest.skip()
        def test_dies(): assert LATER; os._exit(3)
        def test_after(): assert LATER
    """
    pytester.makepyfile(test_it=source)
    world = World(pytester.path, Invocation())
    with Lab(pytester.path) as lab:
        records = list(lab.run(world).records.values())
        results = run_trial(lab, world._replace(env={"LATER": "1"}), records).results
    assert [result.fails for result in results.values()] == [True, False, None, None, None, False]
    assert "KeyError" in results["test_it.py::test_other"].reason
    assert "status 3" in results["test_it.py::test_dies"].reason


def test_the_budget_stops_a_trial_that_ignores_its_interrupt(pytester):
    source = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\nsignal.pause()"
    pytester.makepyfile(test_it=source)
    with Lab(pytester.path, budget=2) as lab, pytest.raises(OutOfBudget):
        lab.run(World(pytester.path, Invocation(), time_limit=600))


def test_a_test_is_found_by_its_concealed_id_and_a_file_brings_no_test_that_was_left_out(pytester):
    pytester.makepyfile(
        test_a="import pytest\n@pytest.mark.parametrize('key', 'xy')\ndef test_key(key): pass",
        test_b="def test_quick(): pass\ndef test_live(): pass",
    )
    tests = (concealed("test_a.py::test_key[y]", "***"), "test_b.py")
    with Lab(pytester.path) as lab:
        seen = lab.run(World(pytester.path, Invocation(selection=("-knot live",)), tests))
    assert seen.order == ("test_a.py::test_key[y]", "test_b.py::test_quick")


def test_a_diagnosis_keeps_to_the_runs_tests_and_the_cards_error_and_leaves_no_file(
    pytester, triaged, error_triage, monkeypatch, tmp_path
):
    source = """
        import os, pathlib
        RUNS = []

        def test_it():
            pathlib.Path("left.txt").write_text("")
            RUNS.append(1)
            if len(RUNS) > 1:
                raise KeyError("twice")
            assert "BAD" not in os.environ
    """
    live = f"def test_live(): open({str(tmp_path / 'ran')!r}, 'w')"
    pytester.makepyfile(test_it=source, test_live=live)
    pytester.makefile(".txt", arguments="--ignore=test_live.py")
    with monkeypatch.context() as patch:
        patch.setenv("BAD", "1")
        triaged("--ignore=test_live.py" if pytest.version_tuple < (8, 2) else "@arguments.txt")
    (pytester.path / "left.txt").unlink()
    result = error_triage("diagnose", "test_it.py::test_it", "--runs=2", "--budget=20", "--json")
    found = json.loads(result.stdout.str())
    assert (found["verdict"], found["kind"]) == ("passes", None)
    assert "the other tests before it" in found["tried"]
    assert not (tmp_path / "ran").exists()
    assert not (pytester.path / "left.txt").exists()


def test_a_cards_command_fails_as_its_run_did_and_retry_and_fix_answer_in_json(
    pytester, error_triage, monkeypatch
):
    pytester.makeini("[pytest]")
    pytester.makeconftest("def pytest_addoption(parser): parser.addoption('--mode')")
    test = """
        import app, os
        def test_it(pytestconfig):
            if (pytestconfig.option.mode, os.environ.get("TZ")) == ("strict", "XXX+5"):
                Decimal(1)
        def test_ok(): pass
    """
    pytester.makepyfile(**{"api/app": "", "api/tests/test_it": test})
    argv = [sys.executable, "-m", "pytest", "--triage", "--mode=strict", "--triage-report=r.json"]
    subprocess.run(argv, cwd="api", env={**os.environ, "TZ": "XXX+5"}, capture_output=True)
    [cause] = json.loads(Path("api/r.json").read_text())["causes"]
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    assert "NameError" in pytester.run("sh", "-c", cause["command"]).stdout.str()

    planned = json.loads(error_triage("fix", "--json", "--mode=dry-run").stdout.str())
    assert "+from decimal import Decimal" in planned["plan"][0]["repairs"][0]["files"][0]["diff"]
    assert (planned["changed"], len(planned["remaining"])) == ([], 1)
    retried = json.loads(error_triage("--json", "retry", "--all").stdout.str())
    assert [card["outcome"] for card in retried["cards"]] == ["passed"]
    assert "--mode" in retried["notes"][0]
