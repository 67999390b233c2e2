"""A real Chromium, from PATH, driven by Playwright."""

import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

# A step may wait for a whole run of pytest, on a busy machine.
expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need `chromium` on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def context(browser):
    """Tabs of one window, in which any script error, dialog or breach of the policy fails."""
    faults = []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        context.on("console", lambda line: "Security Policy" in line.text and faults.append(line))
        yield context
    assert faults == []


@pytest.fixture
def page(context):
    return context.new_page()


@pytest.fixture
def check_accessibility():
    """Run axe on a wide light page and on a phone's dark one, which must not scroll sideways."""

    def check(page):
        for width, scheme in ((390, "dark"), (1280, "light")):
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(color_scheme=scheme)
            found = Axe().run(page)
            assert not found.violations_count, found.generate_report()
            assert page.evaluate("document.documentElement.scrollWidth") <= width

    return check
