"""A result belongs to its environment, and a card is resolved only by a pass that has earned it."""

import itertools

import pytest

from pytest_error_triage.model import Package
from pytest_error_triage.recording.current import current_report
from pytest_error_triage.report.wording import environments_text
from pytest_error_triage.store.store import Store

OLD, NEW = {"python": "3.10.4"}, {"python": "3.12.1"}


def test_a_green_python_does_not_speak_for_a_red_one(store, record, statuses):
    record(failed=["a"], packages=(Package("numpy", "1.26"), Package("six", "1")), **OLD)
    record(passed=["a"], packages=(Package("numpy", "2.1"), Package("six", "1")), **NEW)
    record(passed=["a"], packages=(Package("numpy", "2.1"), Package("six", "1")), python="3.14.0")
    assert statuses() == {"a": "failed"}
    assert store.histories()["a"].flaky_failures == 0
    [cause] = current_report(store).causes
    assert cause.origin == "environment"
    assert environments_text(cause) == "fails on Python 3.10; passes on Python 3.12 and Python 3.14"
    assert cause.environments.differences == (
        "Python 3.10.4 (not 3.12.1, 3.14.0)",
        "numpy 1.26 (not 2.1)",
    )
    record(passed=["a"], commit="b", **NEW)
    assert statuses() == {"a": "failed"}
    record(passed=["a"], commit="b", **OLD)
    assert statuses() == {"a": "resolved"}


def test_one_environment_is_never_named(recorder, record, make_run):
    record(passed=["a"], environment="py312", **NEW)
    [cause] = recorder.record(make_run(failed=["a"], commit="b", environment="py312", **NEW)).causes
    assert environments_text(cause) == ""


def test_a_test_is_compared_with_its_last_pass_in_the_same_environment(store, record):
    there = record(passed=["a"], **OLD)
    here = record(passed=["a", "b"], commit="b", **NEW)
    assert store.baselines("Python 3.10") == [(here.identity, {"b"}), (there.identity, {"a"})]


@pytest.mark.parametrize(
    "jobs",
    [
        pytest.param([{"environment": name} for name in "abc"], id="named"),
        pytest.param([{"pipeline": "7"}] * 3, id="alike"),
        pytest.param([{"commit": ""}] * 3, id="from plain pytest"),
    ],
)
def test_no_job_closes_anothers_card_or_loses_its_error(tmp_path, make_run, import_runs, jobs):
    runs = [
        make_run(failed=["a"], error=KeyError("collation"), time=100.0, **jobs[0]),
        make_run(failed=["a"], error=ValueError("unordered"), time=110.0, **jobs[1]),
        make_run(passed=["a"], time=120.0, **jobs[2]),
    ]
    for number, arrival in enumerate(itertools.permutations(runs)):
        store = Store(tmp_path / str(number))
        for run in arrival:
            import_runs([run], store)
        [everywhere] = store.in_each_environment()
        assert "collation" in str(everywhere)
        assert "unordered" in str(everywhere)
        assert store.histories()["a"].flaky_failures == 0


@pytest.mark.parametrize(
    ("here", "status"),
    [
        pytest.param([("passed", "a", OLD)], "failed", id="the same code"),
        pytest.param([("passed", "merged", OLD)], "failed", id="the code at the import"),
        pytest.param([("passed", "b", OLD)], "resolved", id="mended"),
        pytest.param([("passed", "a", OLD), ("passed", "b", OLD)], "failed", id="never red here"),
        pytest.param([("passed", "b", NEW)], "failed", id="another Python"),
        pytest.param([("failed", "a", NEW), ("passed", "b", NEW)], "resolved", id="repeated"),
        pytest.param([("failed", "a", NEW), ("passed", "a", NEW)], "failed", id="by luck"),
    ],
)
def test_when_a_pass_here_resolves_a_card_from_ci(
    record, make_run, import_runs, statuses, here, status
):
    # Named, since a retry would otherwise take the name of the tox environment that runs this.
    import_runs([make_run(failed=["t"], environment="unit", **OLD)], here="merged")
    for outcome, code, python in here:
        record(**{outcome: ["t"]}, code=code, retry=True, environment="unit", **python)
    assert statuses() == {"t": status}


def test_a_pass_in_ci_does_not_close_what_fails_here(record, make_run, import_runs, statuses):
    record(failed=["a"], code="edited", **NEW)
    import_runs([make_run(passed=["a"], commit="b", **NEW)])
    assert statuses() == {"a": "failed"}


def test_a_failure_of_the_base_is_no_news_and_excuses_no_other(recorder, record, make_run):
    record(failed=["same", "other"], commit="main")
    same, other = (
        recorder.record(make_run(failed=[name], error=error, commit="topic", base_commit="main"))
        for name, error in (("same", None), ("other", NameError("rebat")))
    )
    assert [(report.causes[0].origin, report.causes[0].new) for report in (same, other)] == [
        ("base", 0),
        (None, 1),
    ]


def test_a_pass_here_does_not_make_a_failure_in_ci_flaky(store, record, make_run, import_runs):
    import_runs([make_run(failed=["a"], **NEW)])
    record(passed=["a"], retry=True, **NEW)
    assert store.histories()["a"].flaky_failures == 0
