"""Measure the store: its size after many runs, what a run costs, and a bulk import.

    python benchmarks/store.py history [--tests 20000] [--runs 100]
    python benchmarks/store.py shards [--shards 50] [--tests 2000]

The runs are made up, and planned and stored as the plugin does it. Times are CPU time.
The exit status is 1 if the file reaches 20 MiB, or the import 10 s or 300 MiB for each 100,000
tests.
"""

import argparse
import random
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from pytest_error_triage.classify import Classifier
from pytest_error_triage.model import (
    Attempt,
    EditedFile,
    Failure,
    Frame,
    Package,
    Record,
    RunIdentity,
    RunResults,
    digest,
)
from pytest_error_triage.recording.recorder import Recorder
from pytest_error_triage.store.store import Store

MIB = 2**20
PACKAGES = tuple(Package(f"package-{number}", "1.2.3") for number in range(200))
VERDICT = Classifier().verdict(AssertionError("assert 1485 == 1215"))
chance = random.Random(0)


def node_ids(first: int, number: int) -> list[str]:
    """Make ids of about 90 characters."""
    return [
        f"tests/area_{n // 500}/test_module_{n // 25}.py::TestOrders::test_a_refund_is_booked"
        f"[{digest(n)}]"
        for n in range(first, first + number)
    ]


def made_up_run(number: int, commit: str, tests: list[str], failed: list[str]) -> RunResults:
    """Make a run in random order on 8 workers, with 5 edited files of 10 kB, one of them new."""
    failure = Failure("call", VERDICT, (Frame("shop/cart.py", 41),), "E  traceback\n" * 150)
    records = [Record(nodeid, (Attempt((failure,)),), worker="gw0") for nodeid in failed]
    contents = {digest(number - n): chance.randbytes(5000).hex().encode() for n in range(5)}
    edits = tuple(EditedFile(f"shop/{n}.py", key) for n, key in enumerate(contents))
    identity = RunIdentity(
        str(number), time.time(), commit, "main", edits, commit, "3.12.1", PACKAGES
    )
    order = chance.sample(tests, len(tests))
    orders = {f"gw{n}": order[n::8] for n in range(8)}
    passed, status = {*tests} - {*failed}, 1 if failed else 0
    return RunResults(
        identity, records=records, passed=passed, orders=orders, status=status, contents=contents
    )


def cpu_seconds(action: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    action(*arguments)
    return time.process_time() - start


def history(store: Store, args: argparse.Namespace) -> bool:
    """Record red runs, each with 20 failures among 200 flaky tests, and then green ones."""
    tests = node_ids(0, args.tests or 20_000)
    recorder = Recorder(store.folder.parent, store)
    flaky = chance.sample(tests, min(200, len(tests)))

    def run(number: int, failures: int) -> float:
        failed = chance.sample(flaky, failures)
        return cpu_seconds(recorder.record, made_up_run(number, digest(number // 5), tests, failed))

    red = [run(number, 20) for number in range(args.runs)]
    size = (store.folder / "triage.db").stat().st_size / MIB
    print(f"{len(tests):,} tests, {args.runs} red runs: {size:.1f} MiB")
    print(f"the first run: {red[0]:.3f} s; a later red run: {statistics.median(red):.3f} s")
    print(f"reading the baselines: {cpu_seconds(store.baselines):.3f} s")
    print(f"reading the history of every test that failed: {cpu_seconds(store.entries):.3f} s")
    green = [run(args.runs + number, 0) for number in range(5)]
    print(f"a green run: {statistics.median(green):.3f} s")
    return size < 20


def shards(store: Store, args: argparse.Namespace) -> bool:
    """Import the shards of one CI run, in which one test in a hundred fails."""
    size = args.tests or 2000
    parts = (node_ids(number * size, size) for number in range(args.shards))
    runs = [made_up_run(n, "commit", tests, tests[::100]) for n, tests in enumerate(parts)]
    recorder = Recorder(store.folder.parent, store)
    seconds = cpu_seconds(lambda: recorder.store([recorder.plan(runs)], "import"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    memory = peak / (MIB if sys.platform == "darwin" else 1024)
    print(f"{args.shards} shards of {size:,} tests: {seconds:.1f} s, {memory:.0f} MiB at most")
    scale = max(1, args.shards * size / 100_000)
    return seconds < 10 * scale and memory < 300 * scale


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("history", "shards"))
    parser.add_argument("--tests", type=int)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--shards", type=int, default=50)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure = history if args.what == "history" else shards
        return 0 if measure(Store(Path(folder, ".triage")), args) else 1


if __name__ == "__main__":
    sys.exit(main())
