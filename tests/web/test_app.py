"""What the server answers and what it refuses, asked in this process."""

import os
import re
import time
from contextlib import closing

import pytest

from pytest_error_triage.cards.project import Project
from pytest_error_triage.model import (
    Attempt,
    Diagnosis,
    ErrorType,
    Failure,
    Frame,
    Record,
    RunIdentity,
    RunResults,
    Verdict,
    digest,
)
from pytest_error_triage.recording.recorder import Recorder
from pytest_error_triage.web.app import create_app
from pytest_error_triage.web.jobs import Jobs

PORT, TOKEN = 8642, "the-token"
HOME = f"http://127.0.0.1:{PORT}"
MARKUP = '"><img src=x onerror=alert(1)>'
NODEIDS = ["test_it.py::test_plain", f"test_it.py::test_it[{MARKUP}]"]
PLAIN, MARKED = map(digest, NODEIDS)
ACTIONS = ["retry", "diagnose", "why", "skip", "delete", "restore", "stop"]


@pytest.fixture
def project(tmp_path):
    verdict = Verdict(ErrorType.VALIDATION, "rule", MARKUP, MARKUP, MARKUP, "Error", MARKUP)
    attempts = (Attempt((Failure("call", verdict, text=MARKUP),)),)
    records = [Record(nodeid, attempts, output=MARKUP) for nodeid in NODEIDS]
    project = Project(tmp_path)
    Recorder(tmp_path, project.store).record(RunResults(records=records))
    return project


@pytest.fixture
def ask(project):
    def ask(path, cards=None, token=TOKEN, **options):
        if cards is not None:
            options |= {"method": "POST", "json": {"cards": cards}}
        query = {"token": token, **options.pop("query", {})}
        return client.open(path, base_url=HOME, query_string=query, **options)

    with closing(Jobs([], project.mask)) as jobs:
        client = create_app(project, jobs, PORT, TOKEN).test_client()
        yield ask


def record_run(project, environment="", errors=None, **results):
    """Store a run of some fixed code. `errors` has the kind of error of each failing test."""
    records = []
    for nodeid, error in (errors or {}).items():
        verdict = Verdict(ErrorType.VALIDATION, "rule", "", f"a {error}", "", error, "no price")
        failure = Failure("call", verdict, (Frame("shop.py", 1),), f"shop.py:1: {error}")
        records.append(Record(nodeid, (Attempt((failure,)),)))
    run = RunIdentity(os.urandom(8).hex(), time.time(), code="same", environment=environment)
    Recorder(project.root, project.store).record(RunResults(run, records=records, **results))


def statuses(project):
    return {heading.id: heading.status for heading in project.store.headings()}


@pytest.mark.parametrize(
    "wrong",
    [
        {"token": None},
        {"token": TOKEN[:-1]},
        {"token": "é"},
        {"headers": {"Host": f"shop.example:{PORT}"}},
        {"headers": {"Host": "127.0.0.1:1"}},
        {"headers": {"Origin": "http://shop.example"}},
        {"headers": {"Origin": "http://127.0.0.1:1"}},
        {"headers": {"Origin": "null"}},
    ],
    ids=str,
)
def test_every_route_needs_the_token_the_host_and_the_origin(project, ask, wrong):
    answers = [ask(path, **wrong) for path in ("/", "/state", f"/cards/{PLAIN}", "/other")]
    answers += [ask(f"/{action}", [PLAIN], **wrong) for action in ACTIONS]
    assert {answer.status_code for answer in answers} == {403}
    assert not any("test_it" in answer.text or TOKEN in answer.text for answer in answers)
    assert statuses(project) == {PLAIN: "failed", MARKED: "failed"}
    assert ask("/state").json["jobs"] == []


def test_the_pages_own_requests_are_answered_under_either_name(ask):
    for host in (f"127.0.0.1:{PORT}", f"localhost:{PORT}"):
        assert ask("/", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


def test_a_request_names_a_card_and_nothing_else(ask):
    for cards in ([], "abc", [1], [NODEIDS[0]], ["--all"], ["@cards"], ["../a"], [f"{PLAIN}\n"]):
        assert ask("/retry", cards).status_code == 400, cards
    for unknown in ("0" * 12, PLAIN[:6]):
        assert ask("/retry", [unknown]).json["refusal"] == "the card no longer exists"
    assert ask("/fix", [PLAIN]).status_code == 404
    assert ask("/delete").status_code == 405
    assert ask("/retry", method="POST", data={"cards": PLAIN}).status_code == 415
    assert ask("/state").json["jobs"] == []


def test_text_stays_text_under_a_strict_policy(ask):
    page, card = ask("/"), ask(f"/cards/{MARKED}")
    for text in (page.text, card.text, ask("/state").json["board"]["html"]):
        assert "&lt;img src=x" in text
        assert "<img" not in text
    for answer in (page, card, ask("/", token=None)):
        policy = answer.headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none';")
        assert re.search(r"script-src 'sha256-[^']+';", policy)
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy


def test_skip_delete_and_restore_change_that_card_alone(project, ask):
    ask("/skip", [PLAIN])
    assert statuses(project) == {PLAIN: "skipped", MARKED: "failed"}
    assert PLAIN not in ask("/delete", [PLAIN]).json["board"]["html"]
    assert statuses(project) == {MARKED: "failed"}
    assert ask(f"/cards/{PLAIN}").status_code == 404
    assert PLAIN in ask("/restore", [PLAIN]).json["board"]["html"]
    assert statuses(project) == {PLAIN: "skipped", MARKED: "failed"}


def test_a_card_shows_its_diagnosis(project, ask):
    found = Diagnosis("order-dependent", "", ("test_first",), "seen twice", "order", MARKUP)
    project.store.change(PLAIN, lambda card: card._replace(diagnosis=found))
    words = " ".join(re.sub(r"<[^>]*>", " ", ask(f"/cards/{PLAIN}").text).split())
    assert words.startswith(
        "Diagnosis: order-dependent (order) Seen seen twice Fails after test_first"
        " Left changed &#34;&gt;&lt;img"
    )


def test_a_card_that_a_terminal_is_retrying_is_left_to_it(project, ask):
    with project.store.claim([PLAIN], "retry"):
        for action in ("retry", "diagnose", "why", "skip", "delete"):
            state = ask(f"/{action}", [PLAIN]).json
            assert "already retrying" in state["refusal"]
            assert (state["jobs"], state["claims"]) == ([], {PLAIN: "retrying"})
    state = ask("/state").json
    assert state["claims"] == {}
    assert "retrying" not in state["board"]["html"]


def test_the_board_is_sent_only_when_it_has_changed(project, ask):
    seen = {"seen": ask("/state").json["board"]["revision"]}
    assert ask("/state", query=seen).json["board"] is None
    project.store.delete([PLAIN])
    assert ask("/state", query=seen).json["board"]["headline"] == "1 open card from 1 cause"


def test_a_damaged_store_is_reported_and_the_server_goes_on(project, ask):
    (project.store.folder / "triage.db").write_text("not a database, " * 100)
    answer = ask("/state")
    assert (answer.status_code, answer.mimetype) == (500, "text/plain")
    assert "corrupt" in answer.text
    assert "No open cards" in ask("/").text


def test_a_card_that_is_resolved_while_its_retry_goes_on_is_known_to_be(project, ask):
    with project.store.claim([PLAIN, MARKED], "retry"):
        record_run(project, passed={NODEIDS[0]})
        assert ask("/state").json["board"]["resolved"] == [PLAIN]


def test_a_card_is_shown_once_for_each_cause_that_it_has_in_its_environments(project, ask):
    nodeid = "test_it.py::test_price"
    for name, error in (("py310", "KeyError"), ("py311", "KeyError"), ("py312", "OSError")):
        record_run(project, name, {nodeid: error})
    page, card = ask("/").text, digest(nodeid)
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(ids) == len(set(ids))
    assert sorted(name for name in ids if card in name) == [f"card-{card}", f"card-{card}-3"]
    assert "Fails on py310 and py311" in page
    assert "KeyError" in ask(f"/cards/{card}", query={"environment": "py310"}).text
    assert "OSError" in ask(f"/cards/{card}", query={"environment": "py312"}).text

    record_run(project, "py312", passed={nodeid})
    board = ask("/state").json["board"]
    assert board["resolved"] == [f"card-{card}-3"]
    assert f'id="card-{card}"' in board["html"]


def test_nothing_is_failing_only_once_the_tests_have_shown_it(project, ask):
    def headline():
        board = ask("/state").json["board"]
        return board["result"], board["headline"]

    ask("/delete", [PLAIN, MARKED])
    assert headline() == ("", "no open cards")
    record_run(project, unfinished=True, unrun=3)
    assert headline() == ("failed", "no open cards; the last run did not finish (3 tests not run)")
    record_run(project, status=5)
    assert headline() == ("failed", "no open cards; the last run ended with status 5")
    record_run(project, passed=set(NODEIDS))
    assert headline() == ("success", "nothing is failing")


def test_the_failure_of_a_whole_run_offers_no_retry(project, ask):
    record = project.store.cards([PLAIN])[0].record._replace(nodeid="pytest (end)", kind="run")
    ask("/delete", [PLAIN, MARKED])
    Recorder(project.root, project.store).record(RunResults(records=[record], status=1))
    board = ask("/state").json["board"]["html"]
    assert "the run as a whole" in board
    assert 'data-do="retry"' not in board
    assert 'data-investigable="true"' not in board
