"""The live page, on a real server that retries real tests."""

import json
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from pytest_error_triage.model import card_id

TESTS = """
import os
import time
from pathlib import Path

import pytest


def test_slow():
    with open("starts", "a") as starts:
        starts.write(f"{os.getpid()}\\n")
    os.environ["LOADED_API_KEY"] = "hunter2" * 2
    print("connecting to <b>the shop</b> with", os.environ["LOADED_API_KEY"])
    while Path("hold").exists():
        time.sleep(0.02)
    if Path("crash").exists():
        os._exit(9)
    assert Path("mended").exists()


@pytest.mark.parametrize("name", ["<img src=x onerror=alert(1)>", "plain"])
def test_pair(name):
    if not Path("mended").exists():
        raise ValueError(f"no price for {name!r}")
"""


@pytest.fixture
def server(pytester, triaged, serve, page):
    pytester.makepyfile(test_shop=TESTS)
    triaged().assert_outcomes(failed=3)
    Path("starts").unlink()
    server = serve()
    page.goto(server.address)
    return server


def card(page, name):
    return page.get_by_role("article").filter(has=page.locator("summary .test", has_text=name))


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def status(card):
    return card.get_by_role("status")


def order(page):
    return [article.get_attribute("id") for article in page.get_by_role("article").all()]


def start_slow_retry(page):
    Path("hold").touch()
    slow = card(page, "test_slow")
    button(slow, "Retry").dblclick()
    expect(slow.get_by_role("log")).to_contain_text("connecting to <b>the shop</b> with ***")
    return slow


def expect_failed_with_buttons(card):
    expect(status(card)).to_have_text("failed")
    expect(card).not_to_have_attribute("aria-busy", "true")
    expect(button(card, "Retry")).to_be_enabled()
    expect(button(card, "Delete")).to_be_enabled()


def test_a_retry_runs_once_in_place_and_can_be_watched(
    server, page, context, error_triage, check_accessibility
):
    before = order(page)
    other_tab = context.new_page()
    other_tab.goto(server.address)
    slow = start_slow_retry(page)
    for shown in (slow, card(other_tab, "test_slow")):
        expect(shown).to_have_attribute("aria-busy", "true")
        expect(status(shown)).to_have_text("retrying")
        expect(shown.get_by_role("button", disabled=False)).to_have_count(0)
    expect(status(slow)).to_have_attribute("aria-live", "polite")
    its_id = slow.get_attribute("data-card")
    again = page.request.post(server.address.replace("/?", "/retry?"), data={"cards": [its_id]})
    assert again.status == 409
    assert error_triage("retry", its_id).ret == 2
    card(page, "[plain]").locator("summary").click()
    expect(card(page, "[plain]").locator(".traceback")).to_contain_text("raise ValueError")
    check_accessibility(page)

    Path("hold").unlink()
    expect_failed_with_buttons(slow)
    assert len(Path("starts").read_text().split()) == 1
    assert "hunter2" not in page.content()

    Path("mended").touch()
    button(slow, "Retry").click()
    for shown in (slow, card(other_tab, "test_slow")):
        expect(status(shown)).to_have_text("resolved")
        expect(shown.get_by_role("button")).to_have_count(0)
    assert order(page) == before

    button(page, "Retry all").click()
    expect(page.get_by_role("status")).to_have_text(["resolved"] * 3)
    expect(page.get_by_role("heading", level=1)).to_have_text("nothing is failing")
    page.reload()
    expect(page.get_by_text("No open cards")).to_be_visible()


def test_a_crash_or_a_stop_brings_the_buttons_back(server, page):
    slow = start_slow_retry(page)
    button(page, "Stop").click()
    expect_failed_with_buttons(slow)
    expect(slow).to_contain_text("Output of retry (stopped)")

    Path("hold").unlink()
    Path("crash").touch()
    button(slow, "Retry").click()
    expect(slow.get_by_role("log")).to_contain_text("status 9")
    expect_failed_with_buttons(slow)


def test_a_card_stays_on_show_through_its_retry_whatever_the_filter(server, page):
    button(card(page, "[plain]"), "Skip").click()
    page.get_by_label("Status").select_option("failed")
    expect(card(page, "[plain]")).to_have_count(0)
    slow = start_slow_retry(page)
    expect(slow).to_be_visible()
    page.get_by_role("searchbox").fill("test_slow")
    expect(slow).to_be_visible()
    Path("mended").touch()
    Path("hold").unlink()
    expect(status(slow)).to_have_text("resolved")
    page.get_by_role("searchbox").fill("")
    expect(slow).to_have_count(0)


def test_a_card_that_is_resolved_before_the_rest_of_its_retry_stays(pytester, triaged, serve, page):
    pytester.makepyfile(
        """
        import time
        from pathlib import Path

        import pytest

        @pytest.mark.parametrize("name", ["early", "late"])
        def test_it(name):
            with open("starts", "a") as starts:
                starts.write("x")
            while Path("starts").read_text() == "xxxx" and Path("hold").exists():
                time.sleep(0.02)
            if not Path("mended").exists():
                raise ValueError("no price")
        """
    )
    # Cards with different options are retried in one process after another.
    triaged("-k", "early")
    triaged("-k", "late", "-W", "ignore")
    page.goto(serve().address)
    for name in ("mended", "hold"):
        Path(name).touch()
    button(page, "Retry all").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("1 open card")
    expect(page.get_by_role("article")).to_have_count(2)
    Path("hold").unlink()
    expect(page.get_by_role("status")).to_have_text(["resolved"] * 2)


def test_a_fingers_width_lies_between_the_buttons_on_a_phone(server, page):
    page.set_viewport_size({"width": 390, "height": 800})
    boxes = [one.bounding_box() for one in card(page, "test_slow").get_by_role("button").all()]
    assert min(box["height"] for box in boxes) >= 40
    for left, right in pairwise(boxes):
        assert right["x"] - (left["x"] + left["width"]) >= 12


def test_a_run_that_is_killed_appears_while_the_page_is_open(pytester, triaged, serve, page):
    pytester.makepyfile(
        "import os\ndef test_dies(): os.kill(os.getpid(), 9)\ndef test_never_runs(): pass"
    )
    page.goto(serve().address)
    triaged()
    expect(page.get_by_role("heading", level=1)).to_contain_text("the last run did not finish")
    expect(card(page, "test_dies")).to_be_visible()


def test_a_test_with_another_error_in_each_environment_is_under_both_causes(
    pytester, triaged, serve, page, monkeypatch
):
    pytester.makepyfile(
        test_it="""
        import os

        def test_price():
            if os.environ["BREAK"] == "key":
                raise KeyError("unit")
            if os.environ["BREAK"] == "value":
                raise ValueError("no price")
        """
    )

    def run(environment, error):
        monkeypatch.setenv("BREAK", error)
        triaged(f"--triage-env={environment}")

    run("old", "key")
    run("new", "value")
    page.goto(serve().address)
    expect(page.get_by_role("heading", level=1)).to_have_text("1 open card from 2 causes")
    old, new = (
        card(page, "test_price").filter(has=page.locator(".environment", has_text=name))
        for name in ("old", "new")
    )
    old, new = (page.locator(f"#{row.get_attribute('id')}") for row in (old, new))
    for row, error in ((old, "KeyError"), (new, "ValueError")):
        row.locator("summary").click()
        expect(row.locator(".traceback .error")).to_contain_text(error)

    run("new", "nothing")
    expect(status(new)).to_have_text("resolved")
    expect(status(old)).to_have_text("failed")
    expect(page.get_by_text("Fails on old; passes on new")).to_be_visible()


def test_a_flaky_test_that_last_passed_can_be_opened_and_diagnosed(
    pytester, triaged, serve, page, monkeypatch, check_accessibility
):
    pytester.makepyfile(test_it="import os\ndef test_luck(): assert not os.environ.get('BAD')")
    monkeypatch.setenv("BAD", "1")
    triaged().assert_outcomes(failed=1)
    monkeypatch.delenv("BAD")
    triaged().assert_outcomes(passed=1)
    page.goto(f"{serve().address}#card-{card_id('test_it.py::test_luck')}")
    luck = card(page, "test_luck")
    expect(luck).to_contain_text("50% 1 of 2 runs")
    expect(luck.locator(".traceback")).to_contain_text("assert not '1'")
    expect(status(luck)).to_have_text("passed")
    check_accessibility(page)

    button(luck, "Diagnose").click()
    expect(status(luck)).to_have_text("diagnosing")
    expect(luck.get_by_role("log")).to_contain_text("Alone, it passes")
    button(luck, "Stop").click()  # a whole diagnosis takes dozens of runs
    expect(button(luck, "Diagnose")).to_be_enabled()
    expect(luck).to_contain_text("Output of diagnose (stopped)")


def test_the_page_outlasts_a_lost_connection_and_a_killed_server(server, serve, page, context):
    context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("No connection")
    expect(page.get_by_role("article").get_by_role("button", disabled=False)).to_have_count(0)
    context.set_offline(False)
    expect(page.get_by_role("alert")).to_be_hidden()

    slow = start_slow_retry(page)
    server.process.kill()
    expect(status(slow)).to_have_text("no connection")
    restarted = serve("--no-open", f"--port={urlsplit(server.address).port}")
    expect(page.get_by_role("alert")).to_contain_text("restarted")
    context.new_page().goto(restarted.address)
    expect(page).to_have_url(restarted.address)
    expect_failed_with_buttons(slow)

    # The test is still being held, so only the server's death can have ended it.
    process, deadline = Path("/proc", Path("starts").read_text().strip()), time.monotonic() + 30
    while process.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not process.exists()


def test_delete_undo_and_skip_by_keyboard_agree_with_the_list(server, page, error_triage):
    before = order(page)
    button(card(page, "<img"), "Delete").press("Enter")
    expect(card(page, "<img")).to_have_count(0)
    assert order(page) == before[1:]
    expect(button(page, "Undo")).to_be_focused()
    page.keyboard.press("Enter")
    expect(card(page, "<img").locator("summary")).to_be_focused()
    assert order(page) == before

    button(card(page, "[plain]"), "Skip").click()
    button(card(page, "test_slow"), "Delete").dblclick()
    expect(page.get_by_role("heading", level=1)).to_contain_text("2 open cards")
    page.reload()
    listed = json.loads(error_triage("list", "--json").stdout.str())
    assert [row["status"] for row in listed] == ["failed", "skipped"]
    assert order(page) == [f"card-{row['id']}" for row in listed]
    expect(page.get_by_role("status")).to_have_text(["failed", "skipped"])


def test_a_proof_is_shown_for_just_the_errors_that_it_explains(
    pytester, triaged, serve, page, tmp_path
):
    outside = tmp_path / "outside"  # in the project, it would be a change to undo
    pytester.makepyfile(
        prices="def price(quantity):\n    return 9 if quantity >= 10 else 10",
        test_prices=f"""
        from pathlib import Path

        from prices import price

        def test_bulk():
            if Path({str(outside)!r}).exists():
                raise KeyError("another error")
            assert price(10) == 9

        def test_box():
            assert price(10) * 10 == 90
        """,
    )
    git = ["git", "-c", "user.name=shop", "-c", "user.email=shop@example.com"]
    for command in ("init -q", "add prices.py test_prices.py tox.ini", "commit -q -m Start"):
        subprocess.run([*git, *command.split()], check=True)
    page.goto(serve().address)
    expect(page.get_by_text("No open cards")).to_be_visible()
    triaged().assert_outcomes(passed=2)
    Path("prices.py").write_text(Path("prices.py").read_text().replace(">=", ">"))
    triaged().assert_outcomes(failed=2)

    bulk = card(page, "test_bulk")
    expect_failed_with_buttons(bulk)
    expect(page.get_by_text("No open cards")).to_be_hidden()
    certainty = "likely" if hasattr(sys, "monitoring") else "possibly"
    expect(page.locator(".suspect")).to_contain_text(f"{certainty} this change")
    expect(page.locator(".badge.new")).to_have_text("new")
    button(page, "Find out why").click()
    expect(page.get_by_role("status")).to_have_text(["investigating"] * 2)
    proven = page.locator(".cause", has=page.get_by_role("heading", name="proven"))
    expect(proven.get_by_role("heading", level=2)).to_contain_text("prices.py:2")
    expect_failed_with_buttons(bulk)
    expect(button(page, "Find out why")).to_have_count(0)

    outside.touch()
    button(bulk, "Retry").click()
    other = page.locator(".cause", has=page.get_by_role("heading", name="another error"))
    expect(other.get_by_role("article")).to_contain_text(["test_bulk"])
    expect(proven.get_by_role("article")).to_have_count(1)
    expect(bulk.locator("summary").first).to_be_focused()

    # Undoing the change does nothing for this error.
    button(other, "Find out why").click()
    not_proven = other.get_by_role("term").filter(has_text="Not proven")
    expect(not_proven).to_be_visible()
    button(other, "Stop").click()  # it goes on to a diagnosis, which takes dozens of runs
    expect_failed_with_buttons(bulk)
    page.reload()
    expect(not_proven).to_be_visible()
