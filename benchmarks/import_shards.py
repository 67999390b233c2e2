"""Time `error-triage import` on the shards of one large run, and on ten times as many.

    python benchmarks/import_shards.py [--shards N] [--tests N] [--failing SHARE] [--plain]

The files are shaped as pytest's and annotated by the plugin's own code, unless --plain is given.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
from pathlib import Path

from junit_scale import measure

from pytest_error_triage.classify import Classifier
from pytest_error_triage.junit.write import annotate
from pytest_error_triage.model import Attempt, Package, Record, RunIdentity, RunResults
from pytest_error_triage.recording.recorder import Recorder
from pytest_error_triage.store.store import Store
from pytest_error_triage.text.masking import Masker

TRACE = """Traceback (most recent call last):
  File "{path}", line {number}, in test_total
    assert total(cart)
  File "shop/part{cause}.py", line 12, in total
    return prices[item]
KeyError: 'item-{shard}-{number}'"""
PACKAGES = tuple(Package(f"package-{number}", "1.2.3") for number in range(150))


def write_shard(root: Path, shard: int, args: argparse.Namespace) -> int:
    """Write one shard's file, and return how many of its tests fail. No two fail alike."""
    cases, order, records, classifier = [], [], [], Classifier()
    for number in range(args.tests):
        module, name = f"tests/area{shard}/test_part{number // 50}", f"test_total[case-{number}]"
        order.append(f"{module}.py::{name}")
        inside = ""
        if int((number + 1) * args.failing) > int(number * args.failing):
            text = TRACE.format(path=f"{module}.py", number=number, shard=shard, cause=len(records))
            records.append(Record(order[-1], (Attempt((classifier.failure(text, root=root),)),)))
            inside = f"<failure>{text}</failure>"
        names = f'classname="{module.replace("/", ".")}" name="{name}"'
        cases.append(f'<testcase {names} time="0.012">{inside}</testcase>')
    path = root / "results" / f"{shard}.xml"
    path.write_text(
        f'<testsuites><testsuite name="pytest">{"".join(cases)}</testsuite></testsuites>'
    )
    if not args.plain:
        run = RunIdentity(f"shard-{shard}", time.time(), "a" * 40, code="c", packages=PACKAGES)
        passed = set(order) - {record.nodeid for record in records}
        results = RunResults(run, records=records, passed=passed, orders={"": order}, status=1)
        annotate(path, Recorder(root, None).record(results), results, Masker({}))
    return len(records)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shards", type=int, nargs="+", default=[50, 500])
    parser.add_argument("--tests", type=int, default=2000, help="in each shard")
    parser.add_argument("--failing", type=float, default=0.01)
    parser.add_argument("--plain", action="store_true", help="files from pytest without triage")
    args = parser.parse_args()
    print(f"{'shards':>6} {'tests':>10} {'failing':>8} {'time':>8} {'processor':>9} {'memory':>9}")
    for shards in args.shards:
        with tempfile.TemporaryDirectory() as name:
            root = Path(name)
            (root / "results").mkdir()
            (root / "pytest.ini").touch()
            failing = sum(write_shard(root, shard, args) for shard in range(shards))
            seconds, used = measure(root, "import", "results")
            if len(Store(root / ".triage").headings()) != failing:
                sys.exit("the store does not hold a card for every failure")
            print(f"{shards:>6} {shards * args.tests:>10,} {failing:>8,} {seconds:>6.1f} s {used}")


if __name__ == "__main__":
    main()
