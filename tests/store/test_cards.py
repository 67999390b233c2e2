"""How runs and commands change the stored cards."""

import sqlite3
from contextlib import closing

import pytest

from pytest_error_triage.model import Diagnosis, Quarantine, digest
from pytest_error_triage.store.database import StoreError

A, B = digest("a"), digest("b")


def test_a_pass_resolves_a_card_and_a_skip_does_not(record, statuses):
    record(failed=["a", "b", "c"])
    record(passed=["a"], skipped=["b"])
    assert statuses() == {"a": "resolved", "b": "failed", "c": "failed"}


def test_a_flaky_tests_diagnosis_outlasts_passes_and_other_values(store, record):
    record(failed=["a"], error=AssertionError("assert 3 > 5"))
    found = Diagnosis("flaky", "pytest a")
    store.change(A, lambda card: card._replace(diagnosis=found))
    record(failed=["a"], error=AssertionError("assert 4 > 5"))
    record(passed=["a"])
    record(failed=["a"], error=AssertionError("assert 1 > 5"))
    assert store.cards()[0].diagnosis == found
    record(failed=["a"], error=NameError("name 'total' is not defined"))
    assert store.cards()[0].diagnosis is None


def test_a_card_is_set_aside_for_as_long_as_its_quarantine_lasts(
    recorder, make_run, record, statuses
):
    run = make_run(failed=["a"])
    covered = run.records[0]._replace(quarantine=Quarantine("a", "2030-01-01"))
    recorder.record(run._replace(records=[covered]))
    assert statuses() == {"a": "skipped"}
    record(failed=["a"])
    assert statuses() == {"a": "failed"}


def test_a_deleted_card_comes_back_whole_on_request(store, record):
    record(failed=["a", "b"])
    before = store.cards()
    store.delete([A])
    assert store.change(A, lambda card: card._replace(status="skipped")) is None
    assert store.cards() == store.cards([A, B]) == before[1:]
    store.restore([A])
    assert store.cards() == before


def test_a_claim_keeps_others_off_its_cards_alone(store, record, statuses):
    record(failed=["a", "b"])
    with store.claim([A], "retry"):
        record(failed=["a"])
        assert statuses() == {"a": "retrying", "b": "failed"}
        with pytest.raises(StoreError, match="is being retried"), store.claim([B, A], "blame"):
            pass
        with store.claim([B], "diagnose"):
            assert store.activities() == {A: "retry", B: "diagnose"}
            with pytest.raises(StoreError, match="is being diagnosed"):
                store.delete([B])
    assert store.activities() == {}
    assert not list(store.folder.glob("*.lock"))


@pytest.mark.parametrize(
    "damage",
    ["{", "[]", "null", "{}", b"\xff\xfe", '{"record": {"nodeid": "a", "attempts": []}}'],
)
def test_an_undecodable_card_costs_only_its_own_details(store, record, statuses, damage):
    record(failed=["a", "b"])
    [_, sound] = store.cards()
    with closing(sqlite3.connect(store.folder / "triage.db")) as db, db:
        db.execute("UPDATE cards SET data = ? WHERE id = ?", (damage, A))
    damaged, other = store.cards()
    assert (damaged.nodeid, other) == ("a", sound)
    assert "damaged" in damaged.step.text
    record(failed=["a"])
    assert store.cards()[0].record.verdict == sound.record.verdict
    assert statuses() == {"a": "failed", "b": "failed"}


def test_a_damaged_heading_does_not_stop_the_listing(store, record):
    record(failed=["a", "b"])
    with closing(sqlite3.connect(store.folder / "triage.db")) as db, db:
        damage = "nodeid = x'61ff', summary = CAST(x'ff' AS TEXT)"
        db.execute(f"UPDATE cards SET {damage} WHERE id = ?", (A,))
    assert [heading.nodeid for heading in store.headings()] == ["a\ufffd", "b"]


def test_a_damaged_run_costs_only_what_it_knew(store, record):
    record(passed=["a"], failed=["b"])
    with closing(sqlite3.connect(store.folder / "triage.db")) as db:
        db.executescript(
            """UPDATE runs SET identity = x'00'; UPDATE results SET outcomes = x'00';
            UPDATE orders SET data = x'00'; UPDATE reports SET data = x'00'"""
        )
    [card] = store.cards()
    assert (store.order(card), store.identity(card.run), store.last_report()) == ([], None, None)
    assert store.baselines() == []
    record(failed=["a"])
    assert store.histories()["a"].recent == ("failed",)
