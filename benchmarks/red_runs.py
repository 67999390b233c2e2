#!/usr/bin/env python3
"""Measure what `--triage` costs on red runs, against bare pytest.

    python red_runs.py [failures] [output] [junit] [--rounds N] [--failures N]

Each figure is a ratio of CPU time, peak memory or file size, so other work on the machine
matters little. The exit status is 1 if a ratio is over its limit. It needs a POSIX system.

Both sides run with --no-summary. pytest's own list of failures takes a time that grows with the
square of their number, which would hide triage's cost. Triage still prints its report.
"""

from __future__ import annotations

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

LIMITS = {
    "failures": {"CPU": 1.3, "memory": 1.5},
    "output": {"CPU": 1.5},
    "junit": {"JUnit size": 3.0},
}
UNITS = {"CPU": "s", "memory": "MiB", "JUnit size": "KiB"}
TRIAGE = ("-p", "error_triage", "--triage")

NOISY = """
def test_noisy():
    for row in range(100_000):
        print(f"{row:06} INFO shop.orders: GET /orders/{row:06}?page=1 200 OK, cache key orders:{row:06}, took 12 ms")
    assert False
"""  # noqa: E501
ONE_BUG = """
import pytest
import receipt

@pytest.mark.parametrize("n", range(500))
def test_cents(n):
    assert receipt.cents(n)
"""


def suite(name: str, failures: int) -> tuple[dict[str, str], int]:
    """Give a workload's files, and how many of its tests fail."""
    if name == "output":
        return {"test_noisy.py": NOISY}, 1
    if name == "junit":
        bug = "def cents(text):\n    return int(Decimal(text) * 100)\n"
        return {"receipt.py": bug, "test_receipt.py": ONE_BUG}, 500
    # Each failure is a cause of its own, which is the most work for the plan.
    tests = [
        f"def test_{n}():\n    assert {{'id': {n}}} == {{'id': -1}}\n" for n in range(failures)
    ]
    files = {f"test_{n:05}.py": "\n".join(tests[n : n + 50]) for n in range(0, failures, 50)}
    return files, failures


def measure(root: Path, failing: int, flags: tuple[str, ...]) -> dict[str, float]:
    shutil.rmtree(root / ".triage", ignore_errors=True)
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [sys.executable, "-m", "pytest", "-q", "--no-summary", "--junitxml=out.xml", *flags]
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, cwd=root, env=environment, stdout=output)
        _, _, usage = os.wait4(process.pid, 0)
        output.seek(0)
        ours = [line for line in output if line.startswith(b"triage: ") or b"= triage =" in line]
    if any(line.startswith(b"triage: warning") for line in ours):
        raise SystemExit("triage printed a warning, so it may have left work undone")
    if flags and failing and not ours:
        raise SystemExit("triage printed no report")
    # A child's peak memory starts from ours, so the file is not held whole.
    failed = 0
    for _, element in ElementTree.iterparse(root / "out.xml"):
        failed += element.tag == "failure"
        element.clear()
    if failed != failing:
        raise SystemExit(f"{failed} tests failed, not {failing}")
    size = (root / "out.xml").stat().st_size
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return {"CPU": usage.ru_utime + usage.ru_stime, "memory": peak, "JUnit size": size / 2**10}


def compare(name: str, rounds: int, failures: int) -> bool:
    files, failing = suite(name, failures)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for path, text in {**files, "pytest.ini": "[pytest]\npythonpath = .\n"}.items():
            (root / path).write_text(text)
        measure(root, 0, (*TRIAGE, "--collect-only"))  # fills the bytecode caches
        pairs = [
            (measure(root, failing, ()), measure(root, failing, TRIAGE)) for _ in range(rounds)
        ]
    held = True
    for what, limit in LIMITS[name].items():
        ratio = statistics.median(ours[what] / bare[what] for bare, ours in pairs)
        usual = statistics.median(bare[what] for bare, _ in pairs)
        bare_figure = f"bare pytest's {usual:,.1f} {UNITS[what]}"
        print(f"{name}: {what} {ratio:.2f} x {bare_figure} (limit {limit})")
        held &= ratio <= limit
    return held


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=", ".join(LIMITS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--failures", type=int, default=5000)
    options = parser.parse_args()
    if unknown := set(options.workloads) - LIMITS.keys():
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    held = [compare(name, options.rounds, options.failures) for name in options.workloads or LIMITS]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
