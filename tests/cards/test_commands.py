import json
import sys
from xml.etree import ElementTree

import pytest

from pytest_error_triage.model import digest
from pytest_error_triage.store.store import Store

TOTAL, KEY = "tests/test_shop.py::test_total", "tests/test_shop.py::test_key"
pytestmark = pytest.mark.usefixtures("red")


def test_every_failure_is_a_card_whose_id_depends_on_its_test_alone(command, cards):
    assert cards() == {"test_total": "failed", "test_key": "escalated"}
    assert cards("--all")["test_reset"] == "resolved"
    listing = command("list")
    listing.stdout.fnmatch_lines([f"{digest(TOTAL)}*failed*VALIDATION*{TOTAL}", "2 open cards*"])
    overview = command()
    overview.stdout.fnmatch_lines(
        [
            "2 cards to deal with, from 2 causes.",
            *(KEY, "  PERMANENT  SHOP_REGION is not set", f"  error-triage guide {digest(KEY)}"),
            *(TOTAL, "  VALIDATION  assert 1 == 2", "  error-triage why"),
        ]
    )
    command("skip", KEY, TOTAL)
    assert command().outlines[0] == "Nothing to deal with; 2 set aside."


def test_a_run_touches_only_the_cards_of_its_tests(pytester, triaged, cards):
    pytester.makepyfile(cart="TOTAL = 2")
    triaged("-k", "fine")
    assert cards() == {"test_total": "failed", "test_key": "escalated"}
    triaged("-k", "total")
    assert cards() == {"test_key": "escalated"}


def test_a_cause_is_new_or_has_an_age(pytester, triaged):
    def ages():
        return [cause.age for cause in Store(pytester.path / ".triage").last_report().causes]

    assert ages() == ["", ""]
    pytester.makepyfile(cart="TOTAL = 3")
    triaged()
    changed, unchanged = ages()
    assert (changed, unchanged.endswith("2 runs")) == ("new", True)


def test_explain_and_guide_work_from_any_folder_and_change_nothing(pytester, command, monkeypatch):
    store = pytester.path / ".triage" / "triage.db"
    before = store.read_bytes()
    monkeypatch.chdir("tests")
    command("explain", digest(KEY)[:5]).stdout.fnmatch_lines(
        ["*tests/test_shop.py:8: SHOP_REGION is not set.", "Why it is PERMANENT", "*env-unset*"]
    )
    command("guide", "test_shop.py::test_key").stdout.fnmatch_lines(
        ["1. *", f"*pytest {KEY}", "2. Set SHOP_REGION*", "*export SHOP_REGION=*", "*triage retry*"]
    )
    assert store.read_bytes() == before


def test_a_deleted_card_stays_gone_until_it_is_restored_or_fails_anew(triaged, command, cards):
    result = command("delete", TOTAL, "no-such-card")
    assert (result.ret, len(cards())) == (2, 2)
    assert "no card 'no-such-card'" in result.stderr.str()
    undo = command("delete", TOTAL, KEY).outlines[-1].removeprefix("To undo: error-triage ")
    assert cards() == {}
    assert command(*undo.split()).ret == 0
    assert cards() == {"test_total": "failed", "test_key": "escalated"}
    assert "is not deleted" in command("delete", "--undo", TOTAL).stderr.str()
    assert command("delete", TOTAL).ret == 0
    triaged("-k", "key")
    assert "test_total" not in cards("--all")
    triaged()
    assert cards()["test_total"] == "failed"


def test_a_card_is_skipped_until_its_error_changes_or_it_is_retried(
    pytester, triaged, command, cards
):
    command("skip", TOTAL, KEY)
    assert triaged().ret == 1
    assert cards() == {"test_total": "skipped", "test_key": "skipped"}
    pytester.makepyfile(cart="TOTAL = 3")
    triaged()
    assert cards() == {"test_total": "failed", "test_key": "skipped"}
    command("retry", KEY)
    assert cards()["test_key"] == "escalated"


def test_the_last_report_in_every_format_outlasts_a_retry(command, red):
    command("retry", TOTAL)
    assert command("report").stdout.str() in red.stdout.str()
    assert "SHOP" in command("report", "--format=markdown").stdout.str()
    assert json.loads(command("report", "--format=json").stdout.str())["result"] == "partial"
    junit = ElementTree.fromstring(command("report", "--format=junit").stdout.str())
    assert len(junit.findall(".//testcase")) == 4


def test_review_through_a_terminal(pytester, cards):
    pexpect = pytest.importorskip("pexpect")
    session = pytester.spawn(f"{sys.executable} -m pytest_error_triage review", 30)
    script = [
        ("escalated", None),
        (r"action> ", "エラーを説明して"),
        ("Why it is PERMANENT", "助けて"),
        ("export SHOP_REGION", "nonsense"),
        ("Type fix, retry", "スキップして"),
        ("test_total", "r"),
        ("failed again", "直して"),
        (r"\[y/N\]", "いいえ"),
        ("Repair report:", "delete"),
    ]
    for expected, answer in script:
        session.expect(expected)
        if answer:
            session.sendline(answer.encode())
    session.expect("0 cards left to review")
    session.expect(pexpect.EOF)
    assert cards() == {"test_key": "skipped"}
