"""Count what `--triage`, pytest-rerunfailures and pytest-retry do with the same failures.

    python benchmarks/other_tools.py

It needs `pip install pytest-rerunfailures pytest-retry`. Each tool may rerun a test three times.
A tuned one reruns only errors of connection and timeouts, and pytest-rerunfailures then also
stops after ten reruns in all. The result is a Markdown table.
"""

import tempfile
import time
import xml.etree.ElementTree as ET
from importlib.metadata import version
from pathlib import Path

import race

RETRY = ["-p", "pytest-retry", "--retries", "3", "--retry-delay", race.DELAY]
TOOLS = {
    "triage": race.CONTENDERS["triage"],
    "rerunfailures": race.CONTENDERS["rerunfailures"],
    "rerunfailures, tuned": [*race.CONTENDERS["rerunfailures-tuned"], "--max-suite-reruns", "10"],
    "retry": RETRY,
    "retry, tuned": [*RETRY, "-p", "retry_filter"],
}
# pytest-retry does not match subclasses, so each class is named.
RETRY_FILTER = """
def pytest_set_filtered_exceptions():
    return [ConnectionResetError, ConnectionRefusedError, TimeoutError]
"""
TESTS = 10
HEADER = f"""\
import socket, pytest
from concurrent.futures import Future

@pytest.fixture(autouse=True, params=range({TESTS}))
def first(request, calls):
    with open("attempts", "a") as file:
        file.write(".")
    calls[request.param] += 1
    return calls[request.param] == 1

def reset():
    raise ConnectionResetError(104, "Connection reset by peer")

@pytest.fixture
def connection(first):
    if first:
        reset()

"""
#: The test's parameters and body. `first` is true in its first attempt.
FAILURES = {
    "a connection is reset once": "(first):\n    if first: reset()",
    "the same, in a fixture": "(connection): pass",
    "a harmless error of no known kind, once": "(first):\n    if first: raise RuntimeError('cold')",
    "a bug that passes on a second try": "(first): assert not first",
    "a race that shows as a timeout, once": "(first):\n    if first: Future().result(0.01)",
    "a plain bug": "(): assert 1 + 1 == 3",
    "a dead service": "(dead_service): socket.create_connection(dead_service)",
}


def outcome(root: Path, flags: list[str]) -> str:
    attempts = root / "attempts"
    attempts.write_text("")
    race.run(root, "bare", time.perf_counter, *flags)
    cases = list(ET.parse(root / "out.xml").iter("testcase"))
    red = {c.get("name") for c in cases if any(part.tag in ("failure", "error") for part in c)}
    return f"{TESTS - len(red)} / {len(attempts.read_text()) - TESTS}"


def main() -> None:
    packages = ("pytest", "pytest-rerunfailures", "pytest-retry")
    print(", ".join(f"{name} {version(name)}" for name in packages), end="\n\n")
    print(f"| {TESTS} tests: green / reruns | {' | '.join(TOOLS)} |")
    print("| --- " * (len(TOOLS) + 1) + "|")
    for failure, test in FAILURES.items():
        with tempfile.TemporaryDirectory() as name:
            root = Path(name)
            (root / "pytest.ini").write_text("[pytest]\n")
            (root / "conftest.py").write_text(race.CONFTEST)
            (root / "retry_filter.py").write_text(RETRY_FILTER)
            (root / "test_it.py").write_text(f"{HEADER}def test_it{test}\n")
            cells = [outcome(root, flags) for flags in TOOLS.values()]
        print(f"| {failure} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
