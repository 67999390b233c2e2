"""The report of a real run, opened as a file."""

import pytest
from playwright.sync_api import expect

TESTS = """
import pytest


@pytest.mark.parametrize("number", range(30))
def test_total(number):
    print(f"basket-{number}-printed")
    assert number < 0


def test_key():
    import os
    os.environ["PAYMENT_KEY"]


def test_flaky(attempts=[]):
    attempts.append(1)
    if len(attempts) == 1:
        raise ConnectionResetError(104, "Connection reset by peer")
"""


@pytest.fixture
def report(pytester, triaged):
    pytester.makepyfile(
        test_shop=TESTS,
        test_pay="def test_refund(): raise ValueError('<img src=x onerror=alert(1)></script>')",
    )
    (pytester.path / "CODEOWNERS").write_text("* @shop/checkout\ntest_pay.py @shop/payments\n")
    triaged("--triage-report=report.html")
    return pytester.path / "report.html"


def test_search_filters_links_and_copying(report, page, check_accessibility):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(report.as_uri())
    assert requested == [report.as_uri()]
    cards, search = page.get_by_role("article"), page.get_by_role("searchbox")
    expect(page.get_by_role("heading", level=1)).to_contain_text("32 failing from 3 causes")
    expect(cards).to_have_count(8)
    page.get_by_role("button", name="Show 25 more tests").click()
    expect(cards).to_have_count(33)

    page.keyboard.press("/")
    page.keyboard.type("BASKET-29 printed")
    expect(cards).to_contain_text(["test_total[29]"])
    expect(cards).to_have_count(1)
    last = cards.get_attribute("id")
    search.fill("no such words")
    page.get_by_role("button", name="Clear the search").click()
    page.get_by_label("Owner").select_option("@shop/payments")
    expect(cards).to_contain_text(["test_refund"])
    expect(cards).to_have_count(1)
    page.get_by_label("Owner").select_option("")
    page.get_by_label("Category").select_option("PERMANENT")
    expect(cards).to_have_count(1)
    page.get_by_role("button", name="Copy").click()
    assert page.evaluate("navigator.clipboard.readText()") == "pytest test_shop.py::test_key"

    page.goto("about:blank")
    page.goto(f"{report.as_uri()}#{last}")
    expect(page.get_by_text("basket-29-printed")).to_be_in_viewport()
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator("article details[open]")).to_have_count(2)
    check_accessibility(page)

    page.get_by_role("link", name="Flaky tests").click()
    expect(page.get_by_role("row").last).to_contain_text("100% 1 of 1 run")
    expect(cards).to_have_count(0)
    check_accessibility(page)
    page.get_by_role("link", name="test_flaky").click()
    expect(page.get_by_text("attempt 2")).to_be_in_viewport()


@pytest.mark.parametrize(
    "policy",
    ["script-src 'none'", "sandbox; default-src 'none'; img-src 'self'; style-src 'self'"],
    ids=["no scripts", "no styles either, as in Jenkins"],
)
def test_it_can_be_read_where_scripts_are_forbidden(report, browser, policy):
    with browser.new_context() as context:
        page = context.new_page()
        headers = {"Content-Security-Policy": policy}
        page.route("**/*", lambda route: route.fulfill(path=report, headers=headers))
        page.goto("http://localhost/report.html")  # answered by the route above
        expect(page.get_by_role("article")).to_have_count(33)
        expect(page.get_by_role("button")).to_have_count(0)
        expect(page.get_by_role("searchbox")).to_have_count(0)
        expect(page.get_by_role("heading", name="Flaky tests")).to_be_visible()
        page.locator("summary", has_text="test_total[29]").click()
        expect(page.get_by_text("basket-29-printed")).to_be_visible()
