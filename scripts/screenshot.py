"""Give the example a history and a regression, and photograph its page for the README.

It needs Chromium and the `browser` dependency group. With a folder as its argument, it leaves the
project there, beside pictures at a wide and a narrow size, in light and dark.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[1]
FILES = {
    ".gitignore": "__pycache__\n*.html\n",
    "CODEOWNERS": "* @shop/checkout\n*orders.py @shop/warehouse\n",
    "shop/prices.py": """\
def price(unit_cents: int, quantity: int) -> int:
    total = unit_cents * quantity
    if quantity >= 10:
        return total * 90 // 100
    return total
""",
    "tests/test_prices.py": """\
import pytest

from shop.prices import price


@pytest.mark.parametrize("cents", [450, 900, 1350])
def test_bulk_discount(cents):
    print("pricing ten at", cents)
    assert price(cents, quantity=10) == cents * 9
""",
    "tests/test_mail.py": """\
import os


def test_outbox_is_emptied():
    outbox = ["receipt"] if os.environ["RUN"] in "14" else []
    assert outbox == []
""",
}


def red_run(project: Path) -> Path:
    shutil.copytree(ROOT / "examples/shop", project, ignore=shutil.ignore_patterns(".*", "__py*__"))
    for name, text in FILES.items():
        (project / name).write_text(text)
    git = ["git", "-c", "user.name=shop", "-c", "user.email=shop@example.com"]
    for command in ("init -q -b main", "add .", "commit -q -m Start"):
        subprocess.run([*git, *command.split()], cwd=project, check=True)
    pytest = [sys.executable, "-m", "pytest", "--triage", "--triage-delay=0.01"]
    pytest += ["-p", "error_triage"]  # and no other plugin that happens to be installed
    for run in range(5):
        if run == 4:
            (project / "shop/prices.py").write_text(FILES["shop/prices.py"].replace(">=", ">"))
            pytest.append("--triage-report=report.html")
        environ = {**os.environ, "RUN": str(run), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        subprocess.run(pytest, cwd=project, env=environ, stdout=subprocess.DEVNULL)
    return project / "report.html"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = Path(sys.argv[1] if sys.argv[1:] else scratch).absolute()
        report = red_run(folder / "shop")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 1040})
        page.goto(report.as_uri())
        page.locator("article summary").first.click()
        page.mouse.move(0, 0)
        page.screenshot(path=ROOT / "docs/report.png")
        for width in (1280, 390) if sys.argv[1:] else ():
            for scheme in ("light", "dark"):
                page.set_viewport_size({"width": width, "height": 1400})
                page.emulate_media(color_scheme=scheme)
                page.screenshot(path=folder / f"{width}-{scheme}.png")
        browser.close()


if __name__ == "__main__":
    main()
