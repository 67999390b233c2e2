"""Time `error-triage junit` on growing inputs, to show that it grows no faster than they do.

    python benchmarks/junit_scale.py [--testcases N] [--shards N] [--failing SHARE] [--causes N]

Processor time and peak memory are shown where the platform reports them.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FAILURE = """<failure>TypeError: Cannot read properties of undefined (reading 'item{test}')
    at total (/builds/shop/src/module{cause}.js:12:5)
    at Object.run (/builds/shop/test/module{cause}.test.js:{test}:9)
    at runTest (/builds/shop/node_modules/jest-runner/build/index.js:315:7)</failure>"""


def write_shards(folder: Path, testcases: int, args: argparse.Namespace) -> list[Path]:
    """No two failures have the same text, so that no cache flatters the result."""
    paths, failures = [], 0
    for shard in range(args.shards):
        lines = [f'<testsuite name="shard {shard}">']
        for test in range(shard, testcases, args.shards):
            inside = ""
            if int((test + 1) * args.failing) > int(test * args.failing):
                failures += 1
                inside = FAILURE.format(test=test + 1, cause=failures % args.causes)
            lines.append(
                f'<testcase classname="shop" name="t{test}" time="0.1">{inside}</testcase>'
            )
        paths.append(folder / f"shard-{shard}.xml")
        paths[-1].write_text("\n".join([*lines, "</testsuite>"]))
    return paths


def measure(folder: Path, *arguments: str) -> tuple[float, str]:
    """Run the command. Return seconds by the clock, and processor time and peak memory as text."""
    command = [sys.executable, "-m", "pytest_error_triage", *arguments]
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    used = ""
    if hasattr(os, "wait4"):
        usage = os.wait4(process.pid, 0)[2]
        mebibytes = usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10)
        used = f"{usage.ru_utime + usage.ru_stime:>7.2f} s {mebibytes:>5} MiB"
    process.wait()
    return time.perf_counter() - started, used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--testcases", type=int, default=100_000)
    parser.add_argument("--shards", type=int, default=50)
    parser.add_argument("--failing", type=float, default=0.05)
    parser.add_argument("--causes", type=int, default=200)
    args = parser.parse_args()
    print(f"{'testcases':>10} {'input':>9} {'time':>8} {'processor':>9} {'memory':>9}")
    for testcases in (args.testcases // 4, args.testcases // 2, args.testcases):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            paths = write_shards(folder, testcases, args)
            size = sum(path.stat().st_size for path in paths) / 2**20
            seconds, used = measure(folder, "junit", *map(str, paths), "-o", "merged.xml")
            if (folder / "merged.xml").read_bytes().count(b"<testcase ") != testcases:
                sys.exit("the merged file does not hold every testcase")
            print(f"{testcases:>10,} {size:>5.1f} MiB {seconds:>6.1f} s {used}")


if __name__ == "__main__":
    main()
