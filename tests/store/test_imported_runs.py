"""Runs from other machines arrive late, twice, and in any order."""

import itertools
import time

import pytest

from pytest_error_triage.store.store import Store


def test_the_latest_result_decides_in_whatever_order_the_runs_arrive(tmp_path, make_run):
    runs = [
        make_run(commit="a", failed=["mended", "back"], passed=["broken"]),
        make_run(commit="b", failed=["mended"], passed=["broken", "back"]),
        make_run(commit="c", failed=["broken", "back"], passed=["mended"]),
    ]
    for number, arrival in enumerate(itertools.permutations(runs)):
        store = Store(tmp_path / str(number))
        for run in arrival:
            assert store.import_runs([run], run.report) == 1
        assert [card.nodeid for card in store.cards()] == ["back", "broken"]
        assert store.last_report() == runs[2].report
        assert store.histories()["back"].recent == ("failed", "passed", "failed")
        assert [(run.commit, tests) for run, tests in store.baselines()] == [
            ("c", {"mended"}),
            ("b", {"broken", "back"}),
        ]


def test_an_older_run_changes_nothing_that_happened_here(store, record, make_run, statuses):
    older = make_run(failed=["resolved", "deleted"], passed=["open"])
    record(failed=["resolved", "open", "deleted"])
    record(passed=["resolved"], retry=True)
    store.delete([heading.id for heading in store.headings() if heading.nodeid == "deleted"])
    store.import_runs([older])
    assert statuses() == {"resolved": "resolved", "open": "failed"}


def test_a_pass_here_does_not_hide_a_failure_of_the_same_code_in_ci(store, record, make_run):
    in_ci = make_run(failed=["same", "edited"])
    record(passed=["same"])
    record(passed=["edited"], code="edited")
    store.import_runs([in_ci])
    assert [card.nodeid for card in store.cards()] == ["same"]


@pytest.mark.parametrize("step", [1, -1])
def test_one_job_of_a_matrix_does_not_resolve_anothers_failure(store, make_run, statuses, step):
    jobs = [
        make_run(failed=["a"], python="3.10.1", time=100.0),
        make_run(passed=["a"], python="3.13.0", time=160.0),
    ]
    store.import_runs(jobs[::step])
    assert statuses() == {"a": "failed"}
    store.import_runs([make_run(commit="b", passed=["a"], python="3.10.1")])
    assert statuses() == {"a": "resolved"}


def test_a_clock_that_is_ahead_does_not_freeze_a_card(store, make_run, statuses):
    store.import_runs([make_run(failed=["a"], time=time.time() + 1e6)])
    store.import_runs([make_run(commit="b", passed=["a"], time=time.time() + 1)])
    assert statuses() == {"a": "resolved"}


def test_runs_are_imported_all_or_none(store, make_run):
    def runs():
        yield make_run(failed=["a"])
        raise ValueError("the second file is cut short")

    with pytest.raises(ValueError, match="cut short"):
        store.import_runs(runs())
    assert not store.has_runs()
