"""What `diagnose` concludes from results. The results are simulated, so thousands are cheap."""

import itertools
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

TEST = "test_it.py::test_it"
OTHERS = [f"test_{n // 8}.py::test_{n}" for n in range(64)]


def now(run):
    moment = datetime.fromisoformat(run.get("clock")) if run.get("clock") else datetime.now()
    return moment.astimezone(ZoneInfo(run.get("TZ")) if run.get("TZ") else None)


def delay(run, variation, point=""):
    """Give the seconds by which a run is held up at a point."""
    seconds, _, at = run.get(variation, "0").partition("@")
    return float(seconds) if at in ("", point) else 0


def cold_starts(simulate):
    return sum(world.fresh for world in simulate.worlds)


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
        ("timing", lambda run: delay(run, "late") > 0.2 or run.chance.random() < 0.05, "late=0.6"),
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
    needed, before = tuple(OTHERS[n] for n in guilty), OTHERS if recorded else ()
    found = simulate(lambda run: {*needed} <= {*run.before}, OTHERS, before, touches=[])
    assert (found.verdict, found.kind, found.polluters) == ("order-dependent", "order", needed)
    assert found.command == " ".join(["pytest", *needed, TEST])
    assert cold_starts(simulate) == 2


def test_a_longer_suite_takes_no_more_runs_to_search(simulate):
    suite = [f"test_it.py::test_{n}" for n in range(190)]
    runs = {
        simulate(lambda run: suite[5] in run.before, suite[:n], touches=[]).runs for n in (8, 190)
    }
    assert len(runs) == 1


@pytest.mark.parametrize("one_in", [2, 5, 50])
def test_the_command_holds_the_seed_of_a_polluter_that_draws(simulate, one_in):
    def touches(tests):
        return [["uses", "random"]] if OTHERS[5] in tests else []

    def fails(run):
        seed = run.seed - run.before.count(TEST)
        # Under 50, it nearly always does its harm.
        return OTHERS[5] in run.before and (seed % one_in == 1) is (one_in < 50)

    found = simulate(fails, OTHERS, touches=touches)
    assert found.polluters == (OTHERS[5],)
    assert f"--triage-with=seed={int(one_in < 50)} " in found.command
    assert found.error


def test_a_neighbour_that_only_uses_up_draws_is_no_polluter(simulate):
    def fails(run):
        return (run.seed + (OTHERS[5] in run.before)) % 20 == 1

    found = simulate(fails, OTHERS, OTHERS, touches=[["uses", "random"]])
    assert found.kind == "random"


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

    assert simulate(fails, suite, suite[:40], budget=300).kind == "timezone"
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
    found = simulate(lambda run: OTHERS[20] not in run.before, OTHERS, touches=[])
    assert (found.kind, found.setter, found.polluters) == ("needs-test", OTHERS[20], ())
    assert found.command == f"pytest {TEST}"


def test_a_clash_that_is_too_rare_to_prove_still_makes_the_test_flaky(simulate):
    found = simulate(
        lambda run: len({*run.beside}) == len(OTHERS),
        OTHERS,
        budget=30,
        touches=[["uses", "system"], ["uses", "shared place"]],
    )
    assert (found.verdict, found.kind) == ("flaky", None)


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


WAITS = [["uses", "wait"], *(["pause", "oversleep", "wait", f"t.py:{n}"] for n in (4, 7))]


@pytest.mark.parametrize(
    ("room", "failed_at", "margin"),
    [(0.02, None, 0.03), (0.5, None, 0.6), (1, None, None), (1, 1, 1.2), (5, 1, None)],
)
def test_a_small_margin_is_a_finding_and_a_large_one_is_not(simulate, room, failed_at, margin):
    def fails(run):  # to lengthen both waits changes nothing
        return delay(run, "oversleep", "t.py:7") - delay(run, "oversleep", "t.py:4") > room

    found = simulate(fails, touches=WAITS, failed_at=failed_at)
    assert (found.kind, found.margin) == (margin and "timing", margin)
    if margin:
        assert "fails if the wait at t.py:7 is" in found.detail
        assert f"oversleep={2 * margin}@t.py:7" in found.command


@pytest.mark.parametrize(("failed_at", "margin"), [(None, 0.03), (1, 0.03), (2, 0.1), (3, None)])
def test_a_delay_is_judged_by_the_line_at_which_the_test_fails(simulate, failed_at, margin):
    def fails(run):
        seconds = delay(run, "oversleep", "t.py:4")
        return 2 if seconds > 0.05 else seconds > 0.02

    found = simulate(fails, touches=WAITS, failed_at=failed_at)
    assert found.margin == margin
    if margin == 0.03:
        assert "=0.03@" in found.command  # twice that would fail at the other line


def test_a_margin_is_proved_on_a_machine_that_eats_it_now_and_then(simulate):
    def fails(run):
        return delay(run, "oversleep", "t.py:7") > 0.02 or run.chance.random() < 0.4

    found = [simulate(fails, touches=WAITS, chance=seed) for seed in range(12)]
    assert {one.kind for one in found} <= {"timing", None}
    assert sum("@t.py:7" in one.command for one in found) >= 10


def test_a_wide_margin_gives_way_to_another_cause(simulate):
    def fails(run):
        return delay(run, "oversleep", "t.py:4") > 0.2 or OTHERS[5] in run.before

    assert simulate(fails, OTHERS, touches=WAITS, source="sleep").kind == "order"
    assert simulate(fails, touches=WAITS, source="sleep").kind == "timing"


@pytest.mark.parametrize(("uses", "kind"), [("thread", "timing"), ("clock", None)])
def test_a_longer_wait_counts_as_a_cure_only_if_there_is_work_to_wait_for(simulate, uses, kind):
    touches = [*WAITS, ["uses", uses]]
    assert simulate(lambda run: delay(run, "oversleep", "t.py:4") < 1, touches=touches).kind == kind


@pytest.mark.parametrize("days", [3, 400, 4000])
def test_a_date_that_has_passed_is_named(simulate, days):
    expiry = datetime.now().astimezone() - timedelta(days=days)
    found = simulate(lambda run: now(run) > expiry, touches=[["uses", "clock"]])
    assert found.kind == "clock"
    assert f"{expiry:%Y-%m-%d}" in found.detail


def test_a_clock_that_is_compared_with_a_file_has_not_expired(simulate):
    written = datetime.now().astimezone() - timedelta(hours=1)
    touches = [["uses", "clock"], ["uses", "system"]]
    found = simulate(lambda run: now(run) > written, touches=touches)
    assert (found.verdict, found.kind) == ("always-fails", None)
    assert "set back" in found.leads[0]


@pytest.mark.parametrize(("source", "days"), [("timedelta(days=45)", 45), ("'3 weeks ago'", -21)])
def test_a_span_in_the_test_leads_to_the_day_on_which_it_fails(simulate, source, days):
    def fails(run):
        return (now(run) + timedelta(days)).strftime("%m%d") == "0229"

    assert simulate(fails, source=source, touches=[["uses", "clock"]]).kind == "clock"


def test_the_past_shows_what_an_expiry_hides_in_the_future(simulate):
    def fails(run):
        return now(run).year > datetime.now().year or now(run).strftime("%m%d") == "0229"

    assert simulate(fails, touches=[["uses", "clock"]]).kind == "clock"


@pytest.mark.parametrize(
    ("home", "source"), [("America/Sao_Paulo", ""), ("Asia/Yangon", "'Asia/Yangon' 'Asia/None'")]
)
def test_a_test_that_always_fails_here_may_pass_in_its_authors_zone(simulate, home, source):
    found = simulate(lambda run: run.get("TZ") != home, source=source)
    assert (found.kind, found.passing_command) == ("timezone", f"TZ={home} pytest {TEST}")


def test_no_run_is_spent_on_what_the_test_does_not_use(simulate):
    found = simulate(lambda run: False, OTHERS, touches=[["may use", "listing"]])
    varied = {name for world in simulate.worlds for name, _ in world.conditions}
    assert varied == {"PYTHONHASHSEED", "seed", "touches", "repeat", "until", "listing"}
    [skipped] = found.not_tried
    assert "other time zones" in skipped
    assert "other time zones" not in found.tried


@pytest.mark.parametrize(("in_forks", "verdict"), [(True, "passes"), (False, "always-fails")])
def test_what_only_a_fork_does_is_no_flakiness(simulate, in_forks, verdict):
    found = simulate(lambda run: run.fork is in_forks, OTHERS[:8])
    assert (found.verdict, found.kind) == (verdict, None)


def test_what_follows_a_cause_only_in_forks_is_not_proved(simulate):
    assert simulate(lambda run: run.fork and run.get("listing") == "reversed").kind is None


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
