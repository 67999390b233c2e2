"""Stores that earlier releases wrote open whole. The scripts in samples/ say how they were made."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from pytest_error_triage.model import digest
from pytest_error_triage.model.codec import encode
from pytest_error_triage.report import json as json_view
from pytest_error_triage.store.store import Store

SAMPLES = Path(__file__).parent / "samples" / "format-1"
FORMAT_2 = SAMPLES.with_name("format-2")
EMPTY, DOWN = digest("test_shop.py::test_empty"), digest("test_shop.py::test_down")
#: Opens a store, and dies without any cleanup at the first statement that begins as given.
KILLED_AT = """
import os, pathlib, sqlite3, sys
from pytest_error_triage.store.store import Store

def connect(*args, connect=sqlite3.connect, **kwargs):
    db = connect(*args, **kwargs)
    db.executescript("PRAGMA cache_size = 1")  # so that half the work has reached the file
    db.set_trace_callback(lambda sql: sql.startswith(sys.argv[2]) and os._exit(9))
    return db

sqlite3.connect = connect
Store(pathlib.Path(sys.argv[1])).restore([])
"""


def printed(command, samples):
    return json.loads((samples / f"{command}.json").read_bytes())


def holds(new, old):
    """Tell whether a JSON value has all that an older one had."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def query(folder, statement):
    with closing(sqlite3.connect(folder / "triage.db")) as db, db:
        return db.execute(statement).fetchall()


def copied(folder, name, samples=SAMPLES):
    folder.mkdir()
    shutil.copy(samples / name, folder)
    return Store(folder)


@pytest.fixture
def store(tmp_path):
    return copied(tmp_path / ".triage", "triage.db")


def assert_whole(store, samples=SAMPLES):
    assert holds(
        [heading._asdict() for heading in store.headings(resolved=True)], printed("list", samples)
    )
    report = printed("report", samples)
    for cause in report["causes"]:
        cause.pop("next_command", None)  # it is not stored, but follows from the rest
    assert holds(json.loads(json_view.render(store.last_report())), report)
    history = store.entries()
    for row in printed("flaky", samples):
        entries = history[row["nodeid"]]
        assert [entry.outcome for entry in entries] == row["outcomes"]
        assert sum(entry.attempts > 1 for entry in entries) == row["reruns"]
    [card] = store.cards([EMPTY])
    assert store.order(card)[1:3] == [*card.diagnosis.polluters, card.nodeid]


def test_every_card_run_and_report_is_kept(store):
    before = dict(query(store.folder, "SELECT id, data FROM cards"))
    assert_whole(store)
    assert query(store.folder, "PRAGMA user_version") == [(3,)]
    cards = store.cards(before)
    assert len(cards) == 8
    assert all(holds(encode(card), json.loads(before[card.id])) for card in cards)
    escalation = store.cards([DOWN])[0].escalation
    assert escalation.attempts == 4
    assert escalation.command == "pytest -Werror test_shop.py::test_down"
    assert store.last_rootdir() == Path("/tmp/shop")


def test_a_pass_that_format_1_inferred_is_no_evidence(store):
    assert store.baselines() == []
    flaky = [nodeid for nodeid, history in store.histories().items() if history.flaky_failures]
    assert flaky == ["test_shop.py::test_reset"]


def test_a_new_run_carries_the_old_cards_on(pytester, triaged, error_triage):
    store = copied(pytester.path / ".triage", "triage.db")
    pytester.makepyfile(test_shop="def test_total(): pass\ndef test_down(): pass")
    assert error_triage("retry", DOWN).ret == 0
    assert "warning" not in triaged("-k", "total").stdout.str()
    assert len(store.cards()) == 4
    recent = store.histories()["test_shop.py::test_total"].recent
    assert recent == ("passed", "failed", "failed", "failed", "passed")


def test_a_card_that_was_undecodable_already_does_not_stop_the_migration(store):
    query(store.folder, f"UPDATE cards SET data = '{{' WHERE id = '{DOWN}'")
    assert_whole(store)
    assert "damaged" in store.cards([DOWN])[0].step.text


def test_a_store_that_cannot_be_written_is_read_as_it_is(store, monkeypatch):
    def read_only(path, connect=sqlite3.connect, **options):
        uri = path if path == ":memory:" else f"{path.as_uri()}?mode=ro"
        return connect(uri, uri=True, **options)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    assert_whole(store)
    assert (store.folder / "triage.db").read_bytes() == (SAMPLES / "triage.db").read_bytes()


@pytest.mark.parametrize("statement", ["CREATE TABLE runs", "INSERT INTO cards", "COMMIT"])
def test_a_kill_in_mid_migration_loses_nothing(store, statement):
    killed = subprocess.run([sys.executable, "-c", KILLED_AT, store.folder, statement])
    assert killed.returncode == 9
    assert (store.folder / "triage.db-journal").exists()
    if statement == "COMMIT":
        assert (store.folder / "triage.db").read_bytes() != (SAMPLES / "triage.db").read_bytes()
    assert_whole(store)


def test_a_lone_green_run_becomes_the_first_run_even_after_a_kill(tmp_path):
    store = copied(tmp_path / "green", "green-run.json")
    assert (store.last_report().tests, store.has_runs()) == (9, True)
    assert [path.name for path in store.folder.iterdir()] == ["green-run.json"]
    assert subprocess.run([sys.executable, "-c", KILLED_AT, store.folder, "COMMIT"]).returncode == 9
    store.restore([])
    [history] = store.histories(["test_shop.py::test_fine"]).values()
    assert history.recent == ("passed",)
    assert not (store.folder / "green-run.json").exists()


@pytest.fixture
def store_2(tmp_path):
    return copied(tmp_path / ".triage", "triage.db", FORMAT_2)


def test_format_2_keeps_its_cards_and_the_baselines_of_code_and_loses_other_copies(store_2):
    before = dict(query(store_2.folder, "SELECT id, data FROM cards"))
    copies = dict(query(store_2.folder, "SELECT digest, data FROM contents"))
    assert_whole(store_2, FORMAT_2)
    cards = store_2.cards(before)
    assert len(cards) == 8
    assert all(holds(encode(card), json.loads(before[card.id])) for card in cards)
    assert store_2.cards([DOWN])[0].record.environment.startswith("Python 3.12, linux")
    [green] = (run for run, tests in store_2.baselines() if "test_shop.py::test_total" in tests)
    edits = dict(green.edits)
    assert store_2.content(edits["test_shop.py"]).startswith(b"RED = 0")
    assert store_2.content(edits[".netrc"]) is None
    database = store_2.folder / "triage.db"
    assert copies[edits[".netrc"]] not in database.read_bytes()
    assert [path.stat().st_mode & 0o077 for path in (database, store_2.folder)] == [0, 0]


@pytest.mark.parametrize("statement", ["CREATE TABLE runs", "DELETE FROM contents", "COMMIT"])
def test_a_kill_in_mid_migration_from_format_2_loses_nothing(store_2, statement):
    killed = subprocess.run([sys.executable, "-c", KILLED_AT, store_2.folder, statement])
    assert killed.returncode == 9
    assert_whole(store_2, FORMAT_2)
