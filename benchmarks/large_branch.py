#!/usr/bin/env python3
"""Measure what a large branch costs a run, as a multiple of bare pytest's CPU time.

    python large_branch.py [--scale N] [--rounds N]

Each workload is measured at its usual size and at N times that size. The extra seconds should
grow no faster than the size.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

PYTEST = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider")
TRIAGE = ("-p", "error_triage", "--triage", "--triage-base=HEAD~1", "--triage-state=off")
GIT = ("git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")
PASSES = "def test_it():\n    pass\n"

#: Gives a project's files at some scale, before the branch (0) or on it (1).
Workload = Callable[[int, int], dict[str, str]]


def modules(count: int, functions: int, version: int) -> dict[str, str]:
    source = ""
    for n in range(functions):
        source += f"def f{n}(x):\n    return x + {n + version * (n % 200 == 0)}\n\n"
    return {f"part_{n}.py": source for n in range(count)}


def unused_modules(scale: int, version: int) -> dict[str, str]:
    return {**modules(100, 1000 * scale, version), "test_it.py": PASSES}


def imported_modules(scale: int, version: int) -> dict[str, str]:
    imports = "".join(f"import part_{n}\n" for n in range(20))
    return {**modules(20, 300 * scale, version), "test_it.py": imports + PASSES}


def new_constants(scale: int, version: int) -> dict[str, str]:
    constants = "".join(f"CODE_{n} = {n}\n" for n in range(1500 * scale * version))
    return {"codes.py": constants, "test_it.py": f"import codes\n{PASSES}"}


def regenerated_data_and_a_failure(scale: int, version: int) -> dict[str, str]:
    records = [{"id": n, "seen": f"{version} {n}"} for n in range(500 * scale)]
    test = "def test_it():\n    assert '\"0 0\"' in open('orders.json').read()\n"
    return {"orders.json": json.dumps(records, indent=1), "test_it.py": test}


def cpu_seconds(root: Path, command: tuple[str, ...], rounds: int) -> float:
    environ = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    costs = []
    for _ in range(rounds):
        before = os.times()
        done = subprocess.run(command, cwd=root, env=environ, capture_output=True, text=True)
        after = os.times()
        if done.returncode > 1 or "triage: warning" in done.stdout:
            sys.exit(done.stdout + done.stderr)
        costs.append(sum(after[2:4]) - sum(before[2:4]))
    return min(costs)


def measure(workload: Workload, scale: int, rounds: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        subprocess.run([*GIT, "init", "-q"], cwd=root, check=True)
        for version in (0, 1):
            for name, text in workload(scale, version).items():
                (root / name).write_text(text, encoding="utf-8")
            subprocess.run([*GIT, "add", "-A"], cwd=root, check=True)
            subprocess.run([*GIT, "commit", "-qm", "step"], cwd=root, check=True)
        bare = cpu_seconds(root, PYTEST, rounds)
        triaged = cpu_seconds(root, (*PYTEST, *TRIAGE), rounds)
    return f"{triaged / bare:.2f}x ({triaged - bare:+.2f} s)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    workloads = unused_modules, imported_modules, new_constants, regenerated_data_and_a_failure
    for workload in workloads:
        usual, large = (measure(workload, scale, options.rounds) for scale in (1, options.scale))
        print(f"{workload.__name__:<32} {usual}; at {options.scale} times the size, {large}")


if __name__ == "__main__":
    main()
