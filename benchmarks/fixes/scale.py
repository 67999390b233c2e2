"""Measure the CPU time of `error-triage fix` on ever more causes, all in one test file.

Run it with a Python that has the product: `python benchmarks/fixes/scale.py [CAUSES...]`.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

#: Wrong values that the different fixers each look into.
CHECKS = ("len('') == {}", "lookup({}) is not None", "lookup(0) == {}")


def seconds_for(causes: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        checks = (CHECKS[n % len(CHECKS)].format(n + 1) for n in range(causes))
        tests = "".join(f"def test_{n}():\n    assert {c}\n" for n, c in enumerate(checks))
        Path(folder, "test_many.py").write_text(
            f"async def idle(): ...\nlookup = {{}}.get\n{tests}"
        )

        def run(*words: str) -> str:
            argv = [sys.executable, "-m", *words]
            return subprocess.run(argv, cwd=folder, capture_output=True, text=True).stdout

        run("pytest", "--triage", "--tb=native")
        before = sum(os.times()[2:4])
        output = run("pytest_error_triage", "fix", "--yes")
        if "test_many.py" not in output:
            sys.exit(f"fix did not see the failures:\n{output}")
        return sum(os.times()[2:4]) - before


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or (500, 5000)):
        print(f"{size:6,} causes: {seconds_for(size):.1f} CPU-seconds")
