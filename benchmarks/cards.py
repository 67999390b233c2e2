"""Time `error-triage list` on a store with 10,000 cards: the median of five runs."""

import subprocess
import sys
import tempfile
from pathlib import Path

from junit_scale import measure

CARDS = 10_000
SUITE = f"import pytest\n@pytest.mark.parametrize('n', range({CARDS}))\ndef test_n(n): assert n < 0"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pytest.ini").touch()
        Path(folder, "test_many.py").write_text(SUITE)
        record = [sys.executable, "-m", "pytest", "--triage", "--tb=line", "--no-summary"]
        subprocess.run(record, cwd=folder, capture_output=True)
        for flags in ([], ["--json"]):
            command = [sys.executable, "-m", "pytest_error_triage", "list", *flags]
            listing = subprocess.check_output(command, cwd=folder, text=True)
            listed = listing.count("::test_n[")
            seconds, used = sorted(measure(Path(folder), "list", *flags) for _ in range(5))[2]
            print(f"{' '.join(command[3:])}: {listed:,} cards, {seconds:.2f} s; processor {used}")


if __name__ == "__main__":
    main()
