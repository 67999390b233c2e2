"""What the store remembers of runs, and for how long."""

import sqlite3
from contextlib import closing

import pytest

from pytest_error_triage.model import Condition, EditedFile, History, Invocation, Package
from pytest_error_triage.store import retention
from pytest_error_triage.store.retention import KEPT_RUNS

OLD, NEW = (Package("httpx", "0.27.2"),), (Package("httpx", "0.28.1"),)


def test_it_knows_on_what_code_and_packages_each_test_last_passed(store, record):
    edits = (EditedFile("cart.py", "d1"), EditedFile("gone.py"))
    details = {"branch": "main", "python": "3.12.1", "ci_job": "unit 7", "edits": edits}
    first = record(
        passed=["broken", "skipped", "fine"],
        packages=OLD,
        conditions=(Condition("TZ", "UTC"),),
        contents={"d1": b"TOTAL = 1", "unnamed": b""},
        **details,
    )
    second = record(commit="b", failed=["broken"], skipped=["skipped"], passed=["fine"])
    assert store.baselines() == [
        (second.identity, {"fine"}),
        (first.identity, {"broken", "skipped"}),
    ]
    assert (store.content("d1"), store.content("unnamed")) == (b"TOTAL = 1", None)
    assert store.histories(["skipped", "unknown"]) == {"skipped": History(("passed", "skipped"))}
    assert store.identity(store.cards()[0].run) == second.identity


def test_a_run_that_is_added_twice_counts_once(store, record, recorder, import_runs):
    run = record(failed=["a"], passed=["b"])
    before = (store.folder / "triage.db").read_bytes()
    recorder.record(run)
    assert import_runs([run, run]) == 0
    assert (store.folder / "triage.db").read_bytes() == before


@pytest.mark.parametrize(
    ("difference", "flaky"),
    [
        ({}, True),
        ({"options": ("--randomly-seed=7",)}, True),
        ({"conditions": (Condition("TZ", "UTC"),)}, True),
        ({"code": "edited"}, False),
        ({"code": ""}, False),
        ({"packages": NEW}, False),
        ({"python": "3.13.0"}, False),
        ({"environment": "postgres"}, False),
        ({"job": "test: [postgres]"}, False),
        ({"options": ("-Werror",)}, False),
        ({"conditions": (Condition("platform", "win32 AMD64"),)}, False),
    ],
    ids=str,
)
def test_both_results_make_a_test_flaky_only_on_the_same_code(
    store, record, recorder, make_run, difference, flaky
):
    record(passed=["a"])
    run = make_run(failed=["a"], **difference)
    foreseen = recorder.record(run).records[0].history
    assert foreseen[1:3] == store.histories()["a"][1:3] == ((1, 2) if flaky else (0, 0))
    assert [entry.flaky for entry in store.entries()["a"]] == [False, flaky]


def test_a_missing_permission_is_no_flake_and_runs_of_unknown_code_are_not_alike(store, record):
    record(failed=["key"], error=PermissionError(13, "Permission denied"))
    record(passed=["key"])
    record(failed=["unknown"], code="")
    record(passed=["unknown"], code="")
    assert [history.flaky_failures for history in store.histories().values()] == [0, 0]


def test_the_rate_counts_every_run_of_code_that_can_pass(store, record):
    record(commit="a", recovered=["t"], error=ConnectionResetError())
    record(commit="b", passed=["t"])
    record(commit="b", skipped=["t"])
    record(commit="broken", failed=["t"])
    record(commit="c", passed=["t"])
    assert store.histories()["t"][1:3] == (1, 3)


def test_old_runs_go_but_not_what_an_open_card_or_a_baseline_needs(store, record, statuses):
    edits = (EditedFile("cart.py", "kept"),)
    good = record(passed=["open"], edits=edits, contents={"kept": b"good"})
    edits = (EditedFile("cart.py", "dropped"),)
    record(failed=["mended"], skipped=["renamed"], edits=edits, contents={"dropped": b"bad"})
    record(commit="b", passed=["before"], failed=["open"])
    for _ in range(KEPT_RUNS + 25):
        record(commit="c", passed=["mended", "before"])
    assert store.entries() == {}
    assert len(store.entries(["mended"])["mended"]) == KEPT_RUNS
    assert statuses() == {"open": "failed"}
    assert store.order(store.cards()[0]) == ["before", "open"]
    assert store.baselines()[1:] == [(good.identity, {"open"})]
    assert (store.content("kept"), store.content("dropped")) == (b"good", None)
    with closing(sqlite3.connect(store.folder / "triage.db")) as db:
        assert db.execute("SELECT count(*) FROM tests").fetchone() == (3,)


def test_the_shards_of_a_ci_run_count_as_one_run(store, record, make_run, import_runs, monkeypatch):
    monkeypatch.setattr(retention, "KEPT_RUNS", 2)
    record(failed=["early"])
    import_runs(make_run(passed=[f"t{n}"], time=50_000.0 + n) for n in range(5))
    assert list(store.entries()) == ["early"]


def test_a_retry_leaves_the_last_report_and_the_cards_run_alone(store, record):
    first = record(passed=["before"], failed=["a"], options=("--base-url=x",))
    record(failed=["a"], retry=True)
    [card] = store.cards()
    assert (card.runs, card.invocation) == (2, Invocation(("--base-url=x",)))
    assert store.order(card) == ["before", "a"]
    assert store.last_report().run == first.identity


def test_any_node_id_can_be_stored(store, record, statuses):
    nodeid = "test_\udcff.py::test[\x00値]"
    record(failed=[nodeid])
    assert statuses() == {nodeid: "failed"}
    assert list(store.entries()) == store.order(store.cards()[0]) == [nodeid]


@pytest.mark.parametrize(("before", "flaky"), [(ConnectionResetError(), False), (KeyError(), True)])
def test_a_lost_connection_does_not_excuse_a_later_bug(record, recorder, make_run, before, flaky):
    record(recovered=["t"], error=before)
    [failure] = recorder.record(make_run(commit="b", failed=["t"])).records
    assert failure.history.flaky_failures == 1
    assert failure.flaky is flaky
