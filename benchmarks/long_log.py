"""Measure `error-triage run` and `classify` on a long log, with its error in the middle.

python benchmarks/long_log.py [--megabytes 100]
"""

from __future__ import annotations

import argparse
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

TRIAGE = (sys.executable, "-m", "pytest_error_triage")
ERROR = "ld: fatal error: the library libtill is for another architecture\n"
ENDING = "make: *** [all] Error 1\nsaving the cache\ncache saved\n"
#: Each kind of noise, from a random name and a number.
NOISE: dict[str, Callable[[str, int], str]] = {
    "a build": lambda name, n: f"[{n}/900000] Compiling src/{name}/{name[::-1]}.c to an object\n",
    "passing tests": lambda name, n: (
        f"tests/test_errors.py::test_{name}_fails PASSED [{n % 99}%]\n"
    ),
    "a survived error": lambda name, n: f"12:{n % 60}:01 ERROR worker {n}: the cache is cold\n",
    "different errors": lambda name, n: f"12:{n % 60}:01 WARN could not warm {name}: failed\n",
    "one line": lambda name, n: f"{name} ",
}


def write_log(path: Path, noise: Callable[[str, int], str], size: int) -> None:
    rng = random.Random(0)
    with path.open("w") as log:
        for part in (f"\n{ERROR}", f"\n{ENDING}"):
            written = number = 0
            while written < size // 2:
                number += 1
                written += log.write(noise("".join(rng.choices("abcdefghij", k=12)), number))
            log.write(part)


def measure(arguments: list[str], log: Path) -> str:
    """Run the command with the log as its input. Say what it cost, and if it named the error."""
    report = log.with_name("report")
    with log.open() as source, report.open("w") as told:
        process = subprocess.Popen(
            [*TRIAGE, *arguments],
            cwd=log.parent,
            stdin=source,
            stdout=subprocess.DEVNULL if arguments[0] == "run" else told,
            stderr=told,
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    named = "named" if "libtill" in report.read_text() else "MISSED"
    return f"{usage.ru_utime + usage.ru_stime:5.1f} s of CPU, {usage.ru_maxrss >> 10} MiB, {named}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=100)
    size = parser.parse_args().megabytes * 1_000_000
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "build.log")
        for kind, noise in NOISE.items():
            write_log(log, noise, size)
            for arguments in (["run", "--", "sh", "-c", "cat; exit 1"], ["classify"]):
                print(f"{kind:<17} {arguments[0]:<9}{measure(arguments, log)}", flush=True)


if __name__ == "__main__":
    main()
