"""The live page, on a real server that retries real tests."""

import json
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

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
    if Path("changed").exists() and name == "plain":
        raise KeyError("another error")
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
    card_id = slow.get_attribute("id").removeprefix("card-")
    again = page.request.post(server.address.replace("/?", "/retry?"), data={"cards": [card_id]})
    assert again.status == 409
    assert error_triage("retry", card_id).ret == 2
    card(page, "[plain]").locator("summary").click()
    expect(card(page, "[plain]").locator(".traceback")).to_contain_text("raise ValueError")
    check_accessibility(page)

    Path("hold").unlink()
    expect_failed_with_buttons(slow)
    assert len(Path("starts").read_text().split()) == 1
    assert "hunter2" not in page.content()
    expect(page.locator(".badge.new")).to_have_text(["new", "new"])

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


def test_a_card_with_a_new_error_keeps_its_place_until_the_next_run(server, page, triaged):
    before, plain = order(page), card(page, "[plain]")
    Path("changed").touch()
    button(plain, "Retry").click()
    expect(plain.locator(".line")).to_contain_text("another error")
    assert order(page) == before
    triaged().assert_outcomes(failed=3)
    cause = page.locator(".cause", has=page.get_by_role("heading", name="another error"))
    expect(cause.get_by_role("article")).to_contain_text(["[plain]"])
    assert sorted(order(page)) == sorted(before)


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


def test_a_run_elsewhere_appears_and_can_be_blamed_and_diagnosed(pytester, triaged, serve, page):
    pytester.makepyfile(
        prices="def price(quantity):\n    return 9 if quantity >= 10 else 10",
        test_prices="""
        from prices import price

        def test_bulk():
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
    expect(page.locator(".suspect")).to_contain_text(f"{certainty} prices.py:2")
    button(bulk, "Blame").click()
    expect(page.get_by_role("status")).to_have_text(["blaming"] * 2)
    expect(page.locator(".suspect")).to_contain_text("proven prices.py:2")

    button(bulk, "Diagnose").click()
    expect(status(bulk)).to_have_text("diagnosing")
    expect(bulk.get_by_role("log")).to_contain_text("Alone, it fails")
    button(page, "Stop").click()  # a whole diagnosis takes dozens of runs
    expect_failed_with_buttons(bulk)
