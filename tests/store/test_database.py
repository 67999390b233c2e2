"""The store's file, on bad disks and under several processes."""

import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from pytest_error_triage.classify import Classifier
from pytest_error_triage.model import Attempt, Failure, Record, RunResults
from pytest_error_triage.recording.recorder import Recorder
from pytest_error_triage.store.database import SetAside, transaction
from pytest_error_triage.store.store import Store


def fail(store, *nodeids):
    attempts = (Attempt((Failure("call", Classifier().verdict(ValueError("bad"))),)),)
    records = [Record(nodeid, attempts) for nodeid in nodeids]
    Recorder(store.folder, store).record(
        RunResults(records=records, orders={"": ["before", *nodeids]})
    )


@pytest.fixture
def database(pytester, triaged):
    pytester.makepyfile(test_it="def test_a(): assert 0\ndef test_b(): pass")
    triaged()
    return pytester.path / ".triage" / "triage.db"


def stands_with_one_warning(result, warning):
    result.assert_outcomes(failed=1, passed=1)
    assert result.ret == 1
    [line] = [line for line in result.outlines if line.startswith("triage: warning:")]
    assert warning in line


def test_the_store_hides_itself_from_git_but_never_a_folder_of_the_users(
    pytester, triaged, database
):
    assert database.with_name(".gitignore").read_text() == "*\n"
    triaged("--triage-state=.")
    assert (pytester.path / "triage.db").exists()
    assert not (pytester.path / ".gitignore").exists()


def test_state_off_keeps_nothing(pytester, triaged):
    pytester.makepyfile(test_it="def test_a(): assert 0")
    assert triaged("--triage-state", "off").ret == 1
    assert not list(pytester.path.glob("**/triage.db"))


@pytest.mark.parametrize("damage", [lambda data: b"rubbish" * 999, lambda data: data[:5000]])
def test_a_corrupt_store_is_set_aside_whole(triaged, database, damage):
    damaged = damage(database.read_bytes())
    database.write_bytes(damaged)
    stands_with_one_warning(triaged(), "was corrupt")
    [aside] = database.parent.glob("*.corrupt-*")
    assert aside.read_bytes() == damaged
    assert len(Store(database.parent).cards()) == 1


@pytest.mark.parametrize("column", [b"nodeix BLOB", b"nodeid \xff'OB"])
def test_a_store_whose_tables_are_damaged_is_set_aside(store, record, column):
    record(failed=["a"])
    path = store.folder / "triage.db"
    path.write_bytes(path.read_bytes().replace(b"nodeid BLOB", column))
    with pytest.raises(SetAside):
        store.headings()
    assert store.headings() == []


def test_a_newer_format_is_refused_and_left_alone(triaged, error_triage, database):
    with closing(sqlite3.connect(database)) as db:
        db.execute("PRAGMA user_version = 4")
    before = database.read_bytes()
    stands_with_one_warning(triaged(), "has format 4")
    listing = error_triage("list")
    assert (listing.ret, "upgrade" in listing.stderr.str()) == (2, True)
    assert database.read_bytes() == before


@pytest.mark.parametrize(
    ("pragma", "warning"), [("query_only = ON", "readonly"), ("max_page_count = 1", "full")]
)
def test_a_store_that_cannot_be_written_costs_one_warning(
    pytester, triaged, database, pragma, warning
):
    # File modes do not bind root, so SQLite is told to refuse in the way that a disk would.
    pytester.makeconftest(
        f"""
        import sqlite3
        connect = sqlite3.connect
        def limited(*args, **kwargs):
            db = connect(*args, **kwargs)
            db.execute("PRAGMA {pragma}")
            return db
        sqlite3.connect = limited
        """
    )
    pytester.makepyfile(test_it=f"def test_{'long' * 5000}(): assert 0\ndef test_b(): pass")
    stands_with_one_warning(triaged(), warning)
    assert len(Store(database.parent).cards()) == 1


def test_concurrent_runs_share_one_new_store(pytester, triaged):
    pytester.makepyfile(**{f"test_{n}": "def test_it(): assert 0" for n in range(4)})
    command = [sys.executable, "-m", "pytest", "--triage", "-pno:cacheprovider"]
    runs = [subprocess.Popen([*command, f"test_{n}.py"], stdout=subprocess.PIPE) for n in range(4)]
    assert not any(b"warning" in run.communicate()[0] for run in runs)
    assert len(Store(pytester.path / ".triage").cards()) == 4


def test_a_kill_in_mid_write_leaves_whole_runs_only(tmp_path):
    script = f"""if True:
        import itertools, pathlib, runpy
        names = runpy.run_path({__file__!r})
        store = names["Store"](pathlib.Path({str(tmp_path)!r}))
        for _ in itertools.count():
            names["fail"](store, *map("test_it.py::test[{{}}]".format, range(300)))
            print(flush=True)
    """
    for pause in (0.01, 0.04, 0.07):
        with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as writer:
            assert writer.stdout.readline()
            time.sleep(pause)
            writer.kill()
        cards = Store(tmp_path).cards()
        assert len(cards) == 300
        assert len({card.runs for card in cards}) == 1


def test_a_reader_does_not_compete_with_the_first_writer(tmp_path):
    with transaction(tmp_path, write=True):
        assert Store(tmp_path).headings() == []


def test_a_green_run_before_the_first_failure_is_history_too(pytester, triaged, error_triage):
    pytester.makepyfile(test_it="def test_it(): pass")
    triaged()
    assert "success: nothing failed" in error_triage("report").stdout.str()
    pytester.makepyfile(test_it="def test_it(): assert 0 == 1")
    triaged()
    assert Store(pytester.path / ".triage").last_report().causes[0].age == "new"
    [runs] = Store(pytester.path / ".triage").entries().values()
    assert [entry.outcome for entry in runs] == ["passed", "failed"]
    assert sorted(path.name for path in pytester.path.glob(".triage/*")) == [
        ".gitignore",
        "journals",
        "triage.db",
    ]
