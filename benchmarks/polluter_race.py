"""Count the runs and the CPU that `diagnose` and detect-test-pollution need to name a polluter.

    python benchmarks/polluter_race.py                    four generated suites
    python benchmarks/polluter_race.py DIR NODEID TESTS   a real one; TESTS is a path in DIR

Both tools start from a run that has just failed, with the victim after all the other tests.
It needs `pip install detect-test-pollution`.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

COUNTER = """
import os

def pytest_sessionstart():
    with open(os.environ["RUNS_FILE"], "a") as file:
        file.write(".")

def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.nodeid == os.environ.get("LAST_TEST"))
"""
SHOP = """
import functools, os

RATES = {"tax": 1}

@functools.cache
def cached_rate():
    return RATES["tax"]
"""
#: The number of tests, the polluter's code and the victim's.
SUITES = {
    "a variable": (16, "os.environ['MODE'] = 'x'", "assert 'MODE' not in os.environ"),
    "a global": (128, "shop.RATES['tax'] = 2", "assert shop.RATES['tax'] == 1"),
    "the working folder": (1024, "os.chdir('..')", "assert os.path.exists('shop.py')"),
    # The victim protects itself by running first, so that only bisection can find this one.
    "a cache": (128, "shop.RATES['tax'] = 2", "assert shop.cached_rate() == 1"),
}


def cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def race(project: Path, victim: str, tests: str = ".") -> str:
    with tempfile.TemporaryDirectory() as name:
        folder, runs = Path(name), Path(name, "runs")
        (folder / "count_runs.py").write_text(COUNTER)
        path = os.pathsep.join(filter(None, (name, os.environ.get("PYTHONPATH"))))
        env = {**os.environ, "PYTHONPATH": path, "PYTEST_PLUGINS": "count_runs"}

        def run(program: str, *arguments: str, last: str = "") -> tuple[str, str]:
            runs.write_text("")
            start = cpu_seconds()
            done = subprocess.run(
                [Path(sys.executable).with_name(program), *arguments],
                cwd=project,
                env=env | {"RUNS_FILE": str(runs), "LAST_TEST": last},
                capture_output=True,
                text=True,
            )
            cost = f"{len(runs.read_text())} runs in {cpu_seconds() - start:.1f} s of CPU"
            return cost, done.stdout

        state = f"--triage-state={folder / 'state'}"
        run("pytest", "--triage", state, tests, last=victim)
        ours, answer = run("error-triage", "diagnose", victim, state, "--json", "--budget=900")
        theirs, said = run("detect-test-pollution", "--failing-test", victim, "--tests", tests)
    found = json.loads(answer)
    return (
        f"\n  diagnose, {ours}: {found['polluter']}, which changes {found['state']}"
        f"\n  detect-test-pollution, {theirs}: {said.splitlines()[-1]}"
    )


def main() -> None:
    if sys.argv[1:]:
        print(race(Path(sys.argv[1]), *sys.argv[2:]))
        return
    for state, (size, polluter, victim) in SUITES.items():
        bodies = ["pass"] * (size - 1) + [victim]
        bodies[size // 3] = polluter
        tests = "".join(f"def test_{n}(): {body}\n" for n, body in enumerate(bodies))
        with tempfile.TemporaryDirectory() as name:
            Path(name, "pytest.ini").touch()
            Path(name, "shop.py").write_text(SHOP)
            Path(name, "test_it.py").write_text(f"import os, shop\n{tests}")
            result = race(Path(name), f"test_it.py::test_{size - 1}")
        print(f"{state}, {size} tests:{result}", flush=True)


if __name__ == "__main__":
    main()
