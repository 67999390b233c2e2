"""Time the first screen of the report and of the live page, with 5,000 failures.

It needs Chromium and the `browser` dependency group. The failures are made up, each with a
traceback of 30 lines and 10 lines of output. Each figure is the median of three loads.

- painted: the first screen is drawn. Its cards open from then on, which takes no script.
- loaded: the whole page is read, and the search works.
- CPU: the time that the page's main thread spent until then, which other jobs disturb less.
- search: the time that the search takes for one key.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, sync_playwright

from pytest_error_triage.model import (
    Attempt,
    ErrorType,
    Failure,
    Frame,
    History,
    Record,
    RunResults,
    Verdict,
)
from pytest_error_triage.recording.recorder import Recorder
from pytest_error_triage.report.files import write_report
from pytest_error_triage.store.store import Store

FAILURES, LOADS = 5000, 3
TIMES = """() => [
  performance.getEntriesByName("first-contentful-paint")[0].startTime,
  performance.getEntriesByType("navigation")[0].domContentLoadedEventEnd,
]"""
SEARCH = """field => {
  const start = performance.now();
  field.value = "order[4999]";
  field.dispatchEvent(new Event("input", { bubbles: true }));
  document.body.offsetHeight;
  return performance.now() - start;
}"""


def failure(number: int, causes: int) -> Record:
    error = f"assert {number} == 1215"
    source = [f'        line_{n} = basket.add("item {number}", quantity={n})' for n in range(26)]
    text = "\n".join(["def test_order():", *source, "> assert total == 1215", f"E {error}", ""])
    verdict = Verdict(ErrorType.VALIDATION, "assertion", "", error, "Look.", "Error", error)
    frames = (Frame("shop/prices.py", 1 + number % causes, "price"),)
    return Record(
        f"tests/test_orders.py::test_order[{number}]",
        (Attempt((Failure("call", verdict, frames, f"{text}{frames[0]}: Error"),)),),
        history=History(("passed",) * 19),
        output=f"INFO shop.basket: added an item to basket {number}\n" * 10,
    )


def load(browser: Browser, address: str) -> list[float]:
    with browser.new_context() as context:
        page = context.new_page()
        meter = context.new_cdp_session(page)
        meter.send("Performance.enable", {"timeDomain": "threadTicks"})
        page.goto(address, timeout=120_000)
        metrics = {m["name"]: m["value"] for m in meter.send("Performance.getMetrics")["metrics"]}
        page.locator("article summary").first.click()
        page.locator("article .traceback").first.wait_for()
        search = page.locator("[type=search]").evaluate(SEARCH)
        return [*page.evaluate(TIMES), metrics["TaskDuration"] * 1000, search]


def measure(browser: Browser, name: str, address: str) -> None:
    loads = [load(browser, address) for _ in range(LOADS)]
    painted, loaded, cpu, search = map(median, zip(*loads, strict=True))
    print(
        f"  {name}: painted {painted:.0f} ms, loaded {loaded:.0f} ms, CPU {cpu:.0f} ms,"
        f" search {search:.0f} ms"
    )


def compare(browser: Browser, root: Path, causes: int) -> None:
    records = [failure(number, causes) for number in range(FAILURES)]
    order = [record.nodeid for record in records]
    results = RunResults(records=records, orders={"": order}, status=1)
    report = Recorder(root, Store(root / ".triage")).record(results)
    path, started = root / "report.html", time.process_time()
    write_report(path, report)
    print(
        f"{report.failing:,} failures from {len(report.causes):,} causes:"
        f" {path.stat().st_size / 1e6:.1f} MB, written in {time.process_time() - started:.1f} s"
    )
    measure(browser, "report", path.as_uri())
    command = [sys.executable, "-m", "pytest_error_triage", "serve", "--port=0", "--no-open"]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as server:
        try:
            measure(browser, "serve", server.stdout.readline().strip())
        finally:
            server.terminate()


def main() -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for causes in map(int, sys.argv[1:] or (20, FAILURES)):
            with tempfile.TemporaryDirectory() as folder:
                compare(browser, Path(folder), causes)


if __name__ == "__main__":
    main()
