"""The report of a real run, opened as a file."""

import pytest
from playwright.sync_api import expect

from pytest_error_triage.model import card_id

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
        test_pay="""
        import pytest

        @pytest.mark.parametrize("", [pytest.param(id="Söhne 日本")])
        def test_refund():
            raise ValueError('<img src=x onerror=alert(1)></script>')
        """,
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
    expect(page.get_by_role("heading", level=1)).to_contain_text("32 still failing from 3 causes")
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
    expect(cards).to_contain_text(["100% 1 of 1 run"])
    expect(cards).to_have_count(1)
    cards.locator("summary").click()
    check_accessibility(page)
    page.get_by_role("link", name="Its failure in this run").click()
    expect(page.get_by_text("attempt 2")).to_be_in_viewport()


def test_the_search_finds_the_projects_words_and_none_of_the_pages(report, page):
    page.goto(report.as_uri())
    cards, search = page.get_by_role("article"), page.get_by_role("searchbox")
    for words in ("card", "link", "attempt rule", "owned", "validation", "risk"):
        search.fill(words)
        expect(page.get_by_role("heading", name="Nothing matches")).to_be_visible()
    its_id = page.locator("article", has_text="test_refund").get_attribute("data-card")
    for words in ("SÖHNE", "So\N{COMBINING DIAERESIS}hne", r"S\xf6hne", "日本", its_id):
        search.fill(words)
        expect(cards).to_contain_text(["test_refund"])
        expect(cards).to_have_count(1)
    search.fill("is not set")
    search.press("Enter")
    expect(cards.locator("summary")).to_be_focused()
    expect(cards.locator(".traceback")).to_contain_text("PAYMENT_KEY")

    page.get_by_role("link", name="Flaky tests").click()
    expect(page.get_by_role("heading", name="Nothing matches")).to_be_visible()
    page.get_by_role("button", name="Clear the search").click()
    expect(cards).to_contain_text(["test_flaky"])


def test_back_and_reload_bring_back_the_filters_with_their_list(report, page):
    page.goto(report.as_uri())
    cards, search = page.get_by_role("article"), page.get_by_role("searchbox")
    page.get_by_label("Category").select_option("VALIDATION")
    search.fill("refund")

    def expect_the_one_test():
        expect(page.get_by_label("Category")).to_have_value("VALIDATION")
        expect(search).to_have_value("refund")
        expect(cards).to_have_count(1)

    page.get_by_role("link", name="Recovered tests").click()  # which the filters would hide
    expect(search).to_have_value("")
    expect(cards).to_have_count(8)
    page.go_back()
    expect_the_one_test()
    page.goto("about:blank")
    page.go_back()
    expect_the_one_test()
    page.reload()
    expect_the_one_test()


def test_the_address_and_the_keys_follow_the_open_test(report, page):
    page.set_viewport_size({"width": 800, "height": 500})
    page.goto(report.as_uri())
    first, second, third = (page.get_by_role("article").nth(place) for place in range(3))
    address = f"{report.as_uri()}#{second.get_attribute('id')}"
    second.locator("summary").click()
    expect(page).to_have_url(address)
    name, link = (second.locator(part).bounding_box() for part in ("summary", ".link a"))
    assert 0 <= link["y"] - (name["y"] + name["height"]) < link["height"]
    second.locator("summary").click()
    expect(page).to_have_url(report.as_uri())

    page.goto("about:blank")
    page.goto(address)
    expect(second.locator(".traceback")).to_be_visible()
    toolbar, search = page.locator(".toolbar").bounding_box(), page.get_by_role("searchbox")
    assert toolbar["height"] > 2 * search.bounding_box()["height"], "it should have two lines"
    assert second.bounding_box()["y"] >= toolbar["y"] + toolbar["height"]

    page.keyboard.press("j")
    expect(third.locator("summary")).to_be_focused()
    search.click()
    page.locator(".toolbar").click(position={"x": 1, "y": 1})  # nothing has the focus now
    page.keyboard.press("k")
    expect(second.locator("summary")).to_be_focused()
    for _ in range(3):
        page.keyboard.press("k")
    expect(first.locator("summary")).to_be_focused()


def test_a_flaky_test_that_did_not_fail_has_a_link_and_a_command(report, triaged, page):
    triaged("--triage-report=report.html", "-k", "test_key")
    page.goto(f"{report.as_uri()}#card-{card_id('test_shop.py::test_flaky')}")
    expect(page.get_by_text("error-triage diagnose test_shop.py::test_flaky")).to_be_visible()
    expect(page.get_by_role("link", name="Link to this test")).to_be_visible()


def test_a_run_without_tracebacks_still_shows_where_it_failed(pytester, triaged, page):
    pytester.makepyfile(
        shop="def price():\n    return {}['unit']",
        test_shop="from shop import price\ndef test_price():\n    price()",
    )
    triaged("--triage-report=report.html", "--tb=no")
    page.goto((pytester.path / "report.html").as_uri())
    page.get_by_role("article").locator("summary").click()
    for place in ("test_shop.py:3", "shop.py:2", "KeyError: 'unit'"):
        expect(page.locator(".traceback")).to_contain_text(place)


def test_an_interrupted_run_says_so(pytester, triaged, page):
    pytester.makepyfile(
        "def test_one(): pass\ndef test_two(): raise KeyboardInterrupt\ndef test_three(): pass"
    )
    triaged("--triage-report=report.html")
    page.goto((pytester.path / "report.html").as_uri())
    expect(page.get_by_role("heading", level=1)).to_contain_text("did not finish")
    expect(page.get_by_text("Nothing to do")).to_have_count(0)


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
        expect(page.get_by_role("article")).to_have_count(34)  # one is also flaky
        expect(page.get_by_role("button")).to_have_count(0)
        expect(page.get_by_role("searchbox")).to_have_count(0)
        expect(page.get_by_role("heading", name="Flaky tests")).to_be_visible()
        page.locator("summary", has_text="test_total[29]").click()
        expect(page.get_by_text("basket-29-printed")).to_be_visible()


def test_the_page_from_junit_counts_its_own_run_in_a_flaky_rate(
    pytester, triaged, error_triage, page
):
    flaky = TESTS[TESTS.index("def test_flaky") :]
    for edit in ("", "# other code, on which it has not passed before"):
        pytester.makepyfile(test_shop=flaky + edit)
        triaged("--junitxml=junit.xml")
    error_triage("junit", "junit.xml", "--report=report.html")
    page.goto(f"{(pytester.path / 'report.html').as_uri()}#flaky")
    expect(page.get_by_role("article")).to_contain_text("2 of 2 runs")
