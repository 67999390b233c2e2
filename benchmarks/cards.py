"""Time `error-triage list` on a store with 10,000 cards: the median of five runs."""

import multiprocessing
import subprocess
import sys
import tempfile
from pathlib import Path

from junit_scale import measure

from pytest_error_triage.classify import Classifier
from pytest_error_triage.model import Attempt, Failure, Frame, Record, RunResults
from pytest_error_triage.recording.recorder import Recorder
from pytest_error_triage.store.store import Store

CARDS = 10_000


def write_cards(root: Path) -> None:
    """Record one run, in which every case of one test fails on the same line."""
    verdict = Classifier().verdict(AssertionError("assert 1485 == 1215"))
    failure = Failure("call", verdict, (Frame("test_many.py", 3),), "E  traceback\n" * 30)
    order = [f"test_many.py::test_n[{number}]" for number in range(CARDS)]
    records = [Record(nodeid, (Attempt((failure,)),)) for nodeid in order]
    results = RunResults(records=records, orders={"": order}, status=1)
    Recorder(root, Store(root / ".triage")).record(results)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pytest.ini").touch()
        # In a process of its own, since a child's peak memory starts from its parent's.
        writer = multiprocessing.Process(target=write_cards, args=(Path(folder),))
        writer.start()
        writer.join()
        for flags in ([], ["--json"]):
            command = [sys.executable, "-m", "pytest_error_triage", "list", *flags]
            listing = subprocess.check_output(command, cwd=folder, text=True)
            listed = listing.count("::test_n[")
            seconds, used = sorted(measure(Path(folder), "list", *flags) for _ in range(5))[2]
            print(f"{' '.join(command[3:])}: {listed:,} cards, {seconds:.2f} s; processor {used}")


if __name__ == "__main__":
    main()
