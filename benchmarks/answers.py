"""Time an experiment's answer, as a multiple of one plain pytest run of the failing test.

    python benchmarks/answers.py [blame] [order] [random] [sound]

Run it on an idle machine. The project imports a package that takes a second to load, as pandas or
Django does. `blame` is also raced against `git bisect run`. A wrong answer is a miss, however fast.
The limits are for the time on the clock. The CPU time is that of all processes, on all cores.
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

PYTEST = (sys.executable, "-m", "pytest", "-q")
TRIAGE = (sys.executable, "-m", "pytest_error_triage")
HEAVY = "import time\n\nend = time.process_time() + 1\nwhile time.process_time() < end:\n    pass\n"


class Cost(NamedTuple):
    seconds: float
    cpu: float

    def over(self, other: Cost) -> Cost:
        return Cost(self.seconds / other.seconds, self.cpu / other.cpu)


MISS = Cost(float("inf"), float("inf"))


def cpu_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


class Project:
    def __init__(self, home: Path) -> None:
        self.root, site = home / "project", home / "site-packages"
        self.root.mkdir()
        (site / "heavy-1.0.dist-info").mkdir(parents=True)
        (site / "heavy-1.0.dist-info/METADATA").write_text("Name: heavy\nVersion: 1.0\n")
        (site / "heavy-1.0.dist-info/RECORD").write_text("heavy.py,,\n")
        (site / "heavy.py").write_text(HEAVY)
        self.env = {**os.environ, "PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
        self.env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "-p error_triage"}
        self.write("pytest.ini", "[pytest]\npythonpath = .\n")
        self.run("git", "init", "-q", "-b", "main")

    def write(self, name: str, text: str) -> None:
        (self.root / name).write_text(text)

    def run(self, *command: str) -> tuple[Cost, str]:
        began, cpu = time.perf_counter(), cpu_of_children()
        done = subprocess.run(command, cwd=self.root, env=self.env, capture_output=True, text=True)
        return Cost(time.perf_counter() - began, cpu_of_children() - cpu), done.stdout

    def commit(self) -> str:
        self.run("git", "add", "-A")
        self.run(
            "git", "-c", "user.name=a", "-c", "user.email=a@b.invalid", "commit", "-qm", "step"
        )
        return self.run("git", "rev-parse", "HEAD")[1].strip()

    def median(self, *command: str) -> Cost:
        costs = [self.run(*command)[0] for _ in range(3)]
        return Cost(*map(statistics.median, zip(*costs, strict=True)))


def blame(project: Project) -> tuple[Cost, str]:
    """One bug among 32 commits, each a like edit of a line that the only test runs."""
    terms = ["x + 1"] * 32

    def commit() -> str:
        steps = "".join(
            f"def step_{n}(x):\n    return {term}\n\n\n" for n, term in enumerate(terms)
        )
        project.write("steps.py", f"import heavy\n\n\n{steps}")
        return project.commit()

    total = "sum(getattr(steps, f'step_{n}')(3) for n in range(32))"
    test = f"import steps\n\ndef test_sum():\n    assert {total} == 128\n"
    project.write("test_steps.py", test)
    good = commit()
    for n in range(32):
        terms[n] = "x | 1" if n == 21 else "x - -1" if n % 2 else "x + True"
        commit()
    project.run(*PYTEST, "--triage", f"--triage-base={good}")
    once = project.median(*PYTEST)
    cost, said = project.run(*TRIAGE, "blame", "--json")
    lines = [s["line"] for cause in json.loads(said) for s in cause["suspects"] if s["proven"]]
    project.run("git", "bisect", "start", "HEAD", good)
    bisect = project.run("git", "bisect", "run", *PYTEST)[0]
    return cost.over(once) if lines == [
        89
    ] else MISS, f", git bisect {bisect.over(once).seconds:.1f}x"


def diagnosis(project: Project, tests: str, kind: str | None) -> tuple[Cost, str]:
    project.write("test_a.py", f"import random\nimport heavy\n\nSTATE = []\n\n{tests}")
    project.commit()
    once = project.median(*PYTEST, "test_a.py::test_it")
    cost, said = project.run(*TRIAGE, "diagnose", "test_a.py::test_it", "--json", "--budget=600")
    return cost.over(once) if json.loads(said)["kind"] == kind else MISS, ""


def order(project: Project) -> tuple[Cost, str]:
    """One polluter among 256 tests."""
    others = "".join(
        f"def test_{n}():\n    STATE.extend([1] * {int(n == 77)})\n\n" for n in range(256)
    )
    return diagnosis(project, others + "def test_it():\n    assert not STATE\n", "order")


def random(project: Project) -> tuple[Cost, str]:
    """One seed in twenty fails."""
    return diagnosis(project, "def test_it():\n    assert random.random() > 0.05\n", "random")


def sound(project: Project) -> tuple[Cost, str]:
    """A test that is not flaky, and so goes through every experiment."""
    return diagnosis(project, "def test_it():\n    assert not STATE\n", None)


WORKLOADS: dict[Callable[[Project], tuple[Cost, str]], float] = {
    blame: 5.5,
    order: 7,
    random: 7,
    sound: 30,
}


def main() -> int:
    held = True
    for workload, limit in WORKLOADS.items():
        if workload.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as home:
                multiple, peer = workload(Project(Path(home)))
            figures = f"{multiple.seconds:.1f}x (limit {limit}{peer}), CPU {multiple.cpu:.1f}x"
            print(f"{workload.__name__:7}{figures}", flush=True)
            held &= multiple.seconds <= limit
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
