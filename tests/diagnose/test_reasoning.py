"""What `diagnose` concludes from results. The results are simulated, so thousands are cheap."""

import itertools
import math
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

TEST = "test_it.py::test_it"
OTHERS = [f"test_{n // 8}.py::test_{n}" for n in range(64)]


def now(run):
    moment = datetime.fromisoformat(run.get("clock")) if run.get("clock") else datetime.now()
    return moment.astimezone(ZoneInfo(run.get("TZ")) if run.get("TZ") else None)


@pytest.mark.parametrize(
    ("kind", "fails", "in_command"),
    [
        ("hash-seed", lambda run: run.hash % 8 == 5, "PYTHONHASHSEED=5 pytest test_it"),
        ("hash-seed", lambda run: run.hash % 8 != 5, "PYTHONHASHSEED=0 pytest test_it"),
        ("random", lambda run: run.seed % 50 == 27, "pytest --triage-with=seed=27 test_it"),
        ("random", lambda run: run.seed % 3 == 0, "pytest --triage-with=seed=0 test_it"),
        ("random", lambda run: run.urandom % 20 == 17, "urandom=17 "),
        ("repeat", lambda run: run.before.count(TEST) >= 2, "repeat=3"),
        ("file-order", lambda run: run.get("listing") == "reversed", "listing=reversed"),
        ("file-order", lambda run: run.get("listing") != "sorted", "listing=reversed"),
        ("timezone", lambda run: run.get("TZ") == "Asia/Kolkata", "TZ=Asia/Kolkata pytest test_it"),
        ("clock", lambda run: now(run).weekday() == datetime.now().weekday(), "clock="),
        ("clock", lambda run: (now(run).month, now(run).day) == (2, 29), "clock="),
        ("clock", lambda run: (now(run) + timedelta(1)).strftime("%m%d") == "0229", "-02-28T"),
        ("timing", lambda run: run.get("late") == "0.6" or run.chance.random() < 0.05, "late=0.6"),
        ("parallel", lambda run: OTHERS[41] in run.beside, f"{OTHERS[41]} {TEST}"),
    ],
)
def test_each_kind_is_named_with_a_command_that_fails(simulate, kind, fails, in_command):
    found = simulate(fails, OTHERS)
    assert (found.verdict, found.kind) == ("flaky", kind)
    assert in_command in found.command
    assert found.passing_command != found.command


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("guilty", [[0], [37], [63], [3, 50], [10, 11, 40]])
def test_the_fewest_polluters_are_found(simulate, guilty, recorded):
    needed = tuple(OTHERS[n] for n in guilty)
    found = simulate(lambda run: {*needed} <= {*run.before}, OTHERS, OTHERS if recorded else ())
    assert (found.verdict, found.kind, found.polluters) == ("order-dependent", "order", needed)
    assert found.command == " ".join(["pytest", *needed, TEST])
    if recorded and len(needed) == 1:
        assert found.runs < math.log2(len(OTHERS)) + 3  # what a bare bisection needs


@pytest.mark.parametrize("place", ["before", "beside"])
def test_a_large_suite_need_not_run_when_the_cause_is_in_the_same_file(simulate, place):
    neighbour, most = "test_it.py::test_other", []

    def fails(run):
        most.append(len({*getattr(run, place)}))
        return neighbour in getattr(run, place)

    found = simulate(fails, [*(f"test_far.py::test_{n}" for n in range(300)), neighbour])
    assert found.tests == (neighbour, TEST)
    assert max(most) <= 2


def test_the_recorded_seed_goes_before_every_experiment(simulate):
    recorded = (("PYTHONHASHSEED", "4711"),)
    found = simulate(lambda run: run.hash == 4711, OTHERS, OTHERS, recorded=recorded)
    assert (found.kind, found.tried) == ("hash-seed", ())


def test_a_very_large_suite_runs_only_when_nothing_quicker_is_left(simulate):
    suite, sizes = [f"test_far.py::test_{n}" for n in range(5000)], []

    def fails(run):
        sizes.append(len({*run.before, *run.beside}))
        return run.get("TZ") == "Asia/Tokyo"

    assert simulate(fails, suite, suite[:40]).kind == "timezone"
    assert max(sizes) == 40
    assert simulate(lambda run: suite[4000] in run.before, suite).polluters == (suite[4000],)


def test_a_polluter_is_found_though_a_later_test_cleans_up(simulate):
    def fails(run):
        return OTHERS[5] in run.before and OTHERS[9] not in run.before

    assert simulate(fails, OTHERS).polluters == (OTHERS[5],)


def test_a_polluter_is_found_though_the_test_fills_a_cache_that_protects_it(simulate):
    def fails(run):
        return OTHERS[5] in run.before and TEST not in run.before

    assert simulate(fails, OTHERS, OTHERS).polluters == (OTHERS[5],)


def test_a_file_can_pollute_when_it_is_imported(simulate):
    assert simulate(lambda run: "test_7.py" in run.imported, OTHERS).polluters == ("test_7.py",)


def test_a_test_that_needs_another_is_reproduced_alone(simulate):
    found = simulate(lambda run: OTHERS[20] not in run.before, OTHERS)
    assert (found.kind, found.setter, found.polluters) == ("needs-test", OTHERS[20], ())
    assert found.command == f"pytest {TEST}"


def test_a_steady_test_gets_no_kind_and_a_bound(simulate):
    passing, failing = simulate(lambda run: False, OTHERS), simulate(lambda run: True, OTHERS)
    assert (passing.verdict, passing.kind) == ("passes", None)
    assert (failing.verdict, failing.kind) == ("always-fails", None)
    assert "failed 0 of 25 runs alone; a test that fails by chance in under 11%" in passing.detail
    assert {"other hash seeds", "other time zones"} < {*passing.tried}
    assert passing.not_tried == ()


def test_a_test_that_fails_from_some_date_on_is_no_proven_case_of_the_clock(simulate):
    found = simulate(lambda run: now(run).year > datetime.now().year)
    assert (found.verdict, found.kind) == ("passes", None)
    assert "with the clock set ahead" in found.leads[0]


@pytest.mark.parametrize("patch", ["late", "overtake", "listing", "clock"])
def test_a_test_that_our_patch_breaks_is_not_called_flaky(simulate, patch):
    found = simulate(lambda run: run.get(patch) is not None)
    assert (found.verdict, found.kind) == ("passes", None)


@pytest.mark.parametrize(("failed_at", "kind"), [(1, "timing"), (2, None), (None, None)])
def test_a_pause_is_proof_only_where_the_test_has_failed_by_itself(simulate, failed_at, kind):
    found = simulate(lambda run: run.get("stall") == "1", failed_at=failed_at)
    assert found.kind == kind
    # At another line, it is not even the card's error.
    assert ("stall=1" in " ".join([found.command, *found.leads])) == (failed_at != 2)


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.5, 0.7, 0.9])
def test_pure_chance_is_given_no_kind(simulate, rate):
    def fails(run):
        return run.chance.random() < rate

    found = [simulate(fails, OTHERS[:8], OTHERS[:4], chance=seed) for seed in range(12)]
    assert {(one.verdict, one.kind) for one in found} == {("flaky", None)}


@pytest.mark.parametrize("period", [2, 3, 4])
def test_a_failure_on_every_nth_run_is_given_no_kind(simulate, period):
    runs = itertools.count(1)
    found = simulate(lambda run: next(runs) % period == 0, OTHERS[:8])
    assert (found.verdict, found.kind) == ("flaky", None)


def test_what_the_budget_left_no_time_for_is_named(simulate):
    found = simulate(lambda run: False, OTHERS, budget=8)
    assert found.runs == 7
    [late] = found.not_tried
    assert "other hash seeds" in late
    assert late.endswith(" (the 8 s ran out; see --budget)")
    assert "other hash seeds" not in found.tried
