"""Runs from other machines arrive late, twice, and in any order."""

import itertools
import time

import pytest

from pytest_error_triage.store.store import Store


def test_the_latest_result_decides_in_whatever_order_they_arrive(tmp_path, make_run, import_runs):
    runs = [
        make_run(commit="a", failed=["mended", "back"], passed=["broken"]),
        make_run(commit="b", failed=["mended"], passed=["broken", "back"]),
        make_run(commit="c", failed=["broken", "back"], passed=["mended"]),
    ]
    for number, arrival in enumerate(itertools.permutations(runs)):
        store = Store(tmp_path / str(number))
        for run in arrival:
            assert import_runs([run], store) == 1
        assert [card.nodeid for card in store.cards()] == ["back", "broken"]
        assert store.last_report().run == runs[2].identity
        assert store.histories()["back"].recent == ("failed", "passed", "failed")
        assert [(run.commit, tests) for run, tests in store.baselines()] == [
            ("c", {"mended"}),
            ("b", {"broken", "back"}),
        ]


def test_an_older_run_changes_nothing_that_happened_here(
    store, record, make_run, import_runs, statuses
):
    older = make_run(failed=["resolved", "deleted"], passed=["open"])
    record(failed=["resolved", "open", "deleted"])
    record(passed=["resolved"], code="mended", retry=True)
    store.delete([heading.id for heading in store.headings() if heading.nodeid == "deleted"])
    import_runs([older])
    assert statuses() == {"resolved": "resolved", "open": "failed"}


def test_a_pass_here_does_not_hide_a_failure_of_the_same_code_in_ci(
    store, record, make_run, import_runs
):
    in_ci = make_run(failed=["same", "edited"])
    record(passed=["same"])
    record(passed=["edited"], code="edited")
    import_runs([in_ci])
    assert [card.nodeid for card in store.cards()] == ["same"]


def test_a_clock_that_is_ahead_does_not_freeze_a_card(make_run, import_runs, statuses):
    import_runs([make_run(failed=["a"], time=time.time() + 1e6)])
    import_runs([make_run(commit="b", passed=["a"], time=time.time() + 1)])
    assert statuses() == {"a": "resolved"}


def test_runs_are_imported_all_or_none(store, recorder, make_run):
    def plans():
        yield recorder.plan([make_run(failed=["a"])])
        raise ValueError("the second file is cut short")

    planned = plans()
    first = next(planned)
    with pytest.raises(ValueError, match="cut short"):
        recorder.store(itertools.chain([first], planned), "import")
    assert not store.has_runs()
