import itertools
import json
import shlex

import pytest

from pytest_error_triage.experiment.diagnosis import diagnose

ORDER = [f"test_a.py::test_{n}" for n in range(64)] + ["victim.py::test", "test_z.py::test_z"]


def verdict_when(fails):
    found = diagnose("victim.py::test", ORDER, lambda tests, _: fails(tests), " ".join, runs=5)
    return found.verdict, found.polluters


@pytest.mark.parametrize("guilty", [[0], [37], [63], [3, 50], [10, 11, 40]])
def test_bisection_finds_the_fewest_polluters(guilty):
    needed = tuple(ORDER[n] for n in guilty)
    assert verdict_when(lambda tests: set(needed) <= set(tests)) == ("order-dependent", needed)


def test_a_later_file_can_pollute_when_it_is_imported():
    assert verdict_when(lambda tests: ORDER[-1] in tests) == ("order-dependent", ("test_z.py",))


def test_verdicts_without_a_polluter():
    runs = itertools.count()
    assert verdict_when(lambda tests: True) == ("always-fails", ())
    assert verdict_when(lambda tests: False) == ("passes", ())
    assert verdict_when(lambda tests: next(runs) == 2) == ("flaky", ())


def test_one_chance_failure_in_the_recorded_order_accuses_nobody():
    runs = itertools.count()
    assert verdict_when(lambda tests: next(runs) == 5) == ("flaky", ())


def test_an_order_dependent_card_stays_open_until_it_passes_after_its_polluter(
    pytester, triaged, error_triage, cards
):
    pytester.makeini("[pytest]\npythonpath = .\naddopts = --triage -x")
    source = """
        import os
        def test_before(): pass
        def test_polluter(): os.environ["SHOP_MODE"] = "test"
        def test_victim(): assert "SHOP_MODE" not in os.environ
    """
    pytester.makepyfile(test_it=source)
    triaged()
    victim, polluter = "test_it.py::test_victim", "test_it.py::test_polluter"
    result = error_triage("diagnose", victim, "--json", "--runs=2")
    found = json.loads(result.stdout.str())
    assert (found["verdict"], found["polluter"]) == ("order-dependent", polluter)
    assert shlex.split(found["command"]) == ["pytest", polluter, victim]
    assert "bisecting" in result.stderr.str()

    assert "it ran alone" in error_triage("retry", victim).stdout.str()
    assert triaged(victim).ret == 0
    assert cards() == {"test_victim": "failed"}
    assert f"order-dependent: make {polluter}" in triaged().stdout.str()
    pytester.makepyfile(test_it=source.replace('os.environ["SHOP_MODE"] = "test"', "pass"))
    triaged()
    assert cards() == {}


def test_the_order_outlasts_a_crash_and_a_retry_and_a_lost_polluter_frees_the_card(
    pytester, triaged, error_triage, cards
):
    source = """
        import os
        def test_polluter(): os.environ["SHOP_MODE"] = "test"
        def test_victim(): "SHOP_MODE" in os.environ and os._exit(3)
    """
    pytester.makepyfile(test_it=source)
    triaged("-pxdist", "-n1")
    assert error_triage("retry", "--all").ret == 0
    result = error_triage("diagnose", "test_it.py::test_victim", "--runs=2")
    assert "polluter: test_it.py::test_polluter" in result.stdout.str()
    assert cards() == {"test_victim": "failed"}
    pytester.makepyfile(test_it="def test_victim(): pass")
    assert error_triage("retry", "--all").ret == 0
