"""Try triage on the test suites of other projects.

    python benchmarks/suites/run.py FOLDER [--only NAME...] [--steps STEP...]

Each project's source distribution is unpacked into FOLDER, with an environment of its own,
and what each run printed is kept there. The suites run in a network namespace that has only
loopback, so this needs Linux, `ip`, and the right to use `unshare`.
"""

import argparse
import ast
import json
import os
import random
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import mutations

HERE = Path(__file__).resolve().parent
LOOPBACK_ONLY = ["unshare", "-rn" if os.geteuid() else "-n", "sh", "-c"]
LOOPBACK_ONLY += ['ip link set lo up && exec "$@"', "sh"]
PASSED = ["setup passed", "call passed", "teardown passed"]
BUGS, PLACES_TRIED = 5, 16


class Suite(NamedTuple):
    version: str
    needs: str
    arguments: list[str]
    #: Where bugs and mistakes are planted, and the tests that then run.
    module: str
    tests: str


OFFLINE = ["-m", "not network"]
ANYIO = "fileio from_thread lowlevel pytest_plugin synchronization taskgroups to_thread".split()  # noqa: SIM905
SUITES = {
    "click": Suite(
        "8.3.0",
        "pytest<9",
        ["-k", "not via_pager"],  # these race for one file under xdist
        "src/click/types.py",
        "tests/test_basic.py",
    ),
    "attrs": Suite(
        "25.4.0",
        "hypothesis cloudpickle pympler",
        ["--ignore=tests/test_pyright.py"],
        "src/attr/validators.py",
        "tests/test_validators.py",
    ),
    "flask": Suite(
        "3.1.2",
        "asgiref python-dotenv pytest<9",
        [],
        "src/flask/sessions.py",
        "tests/test_basic.py",
    ),
    "httpx": Suite(
        "0.28.1",
        "brotli chardet<6 click<8.2 h2 socksio trio trustme uvicorn zstandard pytest<9",
        # Only the first worker's server has the port that these expect.
        [*OFFLINE, "-k", "not (test_logging_ or (test_main and (test_verbose or test_auth)))"],
        "httpx/_auth.py",
        "tests/client/test_auth.py",
    ),
    "anyio": Suite(
        "4.11.0",
        "blockbuster exceptiongroup hypothesis psutil pytest-mock trio trustme truststore pytest<9",
        [*OFFLINE, "tests/streams", *(f"tests/test_{name}.py" for name in ANYIO)],
        "src/anyio/streams/memory.py",
        "tests/streams/test_memory.py",
    ),
    "more-itertools": Suite(
        "10.8.0",
        "",
        [
            "--doctest-modules",
            "more_itertools",
            "tests/test_recipes.py",
            "-k",
            "not rime and not actor",
        ],
        "more_itertools/more.py",
        "more_itertools/more.py --doctest-modules",
    ),
}


class Checkout:
    def __init__(self, name: str, folder: Path) -> None:
        self.suite, self.home = SUITES[name], folder / name
        self.python = self.home / "env" / "bin" / "python"
        self.root = self.home / f"{name.replace('-', '_')}-{self.suite.version}"
        if not self.root.exists():
            subprocess.run([sys.executable, "-m", "venv", self.home / "env"], check=True)
            pip = [self.python, "-m", "pip", "-q"]
            source = [f"--no-binary={name}", "--no-deps", f"{name}=={self.suite.version}"]
            subprocess.run([*pip, "download", "-d", self.home, *source], check=True)
            shutil.unpack_archive(next(self.home.glob("*.tar.gz")), self.home)
            if name == "httpx":  # its test server has a fixed port, and xdist starts two
                conftest = self.root / "tests" / "conftest.py"
                port = 'port=8000 + int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]), '
                conftest.write_text(conftest.read_text().replace("Config(app", f"Config({port}app"))
            needs = ["-e", self.root, "-e", HERE.parents[1], "pytest-xdist"]
            subprocess.run([*pip, "install", *needs, *self.suite.needs.split()], check=True)
        self.module = self.root / self.suite.module

    def call(self, label: str, *arguments: str) -> int:
        files = {"OUTCOMES": "outcomes.json", "INJECT_RESETS": "resets.json"}
        env = {**os.environ, **{name: str(self.home / file) for name, file in files.items()}}
        env.update(PYTHONPATH=str(HERE), PYTHONHASHSEED="0")
        limit = "30" if label == "planted" else "600"  # a mutation may hang
        command = [*LOOPBACK_ONLY, "timeout", "-k5", limit, self.python, "-m", *arguments]
        with (self.home / f"{label}.txt").open("wb") as log:
            done = subprocess.run(command, cwd=self.root, env=env, stdout=log, stderr=log)
        return done.returncode

    def pytest(self, label: str, *arguments: str) -> dict[str, list[str]]:
        (self.home / "outcomes.json").write_text('{"conftest.py": ["collect failed"]}')
        if self.call(label, "pytest", "-q", "--tb=short", "-poutcomes", *arguments) > 5:
            return {}
        return json.loads((self.home / "outcomes.json").read_text())

    def triage(self, label: str, *arguments: str) -> tuple[dict[str, list[str]], list[dict]]:
        """The results, and the tests that triage reran."""
        shutil.rmtree(self.root / ".triage", ignore_errors=True)
        file = self.home / "report.json"
        flags = ["--triage", "--triage-delay=0.001", f"--triage-report={file}"]
        results = self.pytest(label, *flags, f"--junitxml={self.home / 'junit.xml'}", *arguments)
        report = json.loads(file.read_text())
        tests = report["recovered"] + [test for c in report["causes"] for test in c["tests"]]
        return results, [test for test in tests if len(test["attempts"]) > 1]

    def write(self, source: bytes) -> None:
        self.module.write_bytes(source)
        for cached in self.module.parent.glob(f"__pycache__/{self.module.stem}.*"):
            cached.unlink()

    def planted(self, kind: object, before: set[str]) -> Iterator[tuple[str, set[str]]]:
        """Plant one mutation after another. Yield those that make a test fail, with the tests."""
        source = self.module.read_bytes()
        edits = sorted(set(kind(ast.parse(source))))
        random.Random(0).shuffle(edits)
        try:
            for edit in edits[:PLACES_TRIED]:
                self.write(mutations.applied(source, edit))
                if broken := failing(self.pytest("planted", *self.suite.tests.split())) - before:
                    yield f"{kind.__name__}-{edit[0]}", broken
        finally:
            self.write(source)


def failing(results: dict[str, list[str]]) -> set[str]:
    return {test for test, phases in results.items() if any("failed" in p for p in phases)}


def same(checkout: Checkout) -> Iterator[str]:
    for mode, flags in {"serial": [], "-n2": ["-n2"]}.items():
        bare = checkout.pytest(f"bare{mode}", *flags, *checkout.suite.arguments)
        triaged, _ = checkout.triage(f"triage{mode}", *flags, *checkout.suite.arguments)
        differ = [test for test in bare | triaged if bare.get(test) != triaged.get(test)]
        yield f"{mode}: {len(bare)} tests, {len(failing(bare))} failing bare, differing: {differ}"


def resets(checkout: Checkout) -> Iterator[str]:
    bare = checkout.pytest("bare", *checkout.suite.arguments)
    passing = [test for test, phases in bare.items() if phases == PASSED]
    chance = random.Random(0)
    chosen = chance.sample(passing, len(passing) // 5)
    due = {test: chance.choice(["setup", "before", "after"]) for test in chosen}
    (checkout.home / "resets.json").write_text(json.dumps(due))
    results, rerun = checkout.triage("resets", "-pinject_resets", *checkout.suite.arguments)
    # Not by node id, since the report conceals one that holds a password.
    recovered = sum(test["outcome"] == "recovered" for test in rerun)
    differ = [(test, due.get(test)) for test in bare if bare[test] != results.get(test)]
    yield f"{recovered} of {len(due)} recovered, differing: {differ}"


def bugs(checkout: Checkout) -> Iterator[str]:
    tests = checkout.suite.tests.split()
    before = failing(checkout.pytest("bare", *tests))
    planted = checkout.planted(mutations.inverted_condition, before)
    for _, (label, broken) in zip(range(BUGS), planted, strict=False):
        results, rerun = checkout.triage(label, *tests)
        red = failing(results) - before
        moved = f", differing: {sorted(broken ^ red)}" if broken != red else ""
        yield f"{label}: {len(broken)} failing bare, {len(red)} triaged, {len(rerun)} rerun{moved}"
    planted.close()


def mistakes(checkout: Checkout) -> Iterator[str]:
    tests = checkout.suite.tests.split()
    before = failing(checkout.pytest("bare", *tests))
    original = ast.dump(ast.parse(checkout.module.read_bytes()))
    for kind in mutations.MISTAKES:
        planted = checkout.planted(kind, before)
        for label, _ in planted:
            checkout.triage(label, *tests)
            others = {
                f: f.read_bytes() for f in checkout.root.rglob("*.py") if f != checkout.module
            }
            checkout.call(f"{label}-fix", "pytest_error_triage", "fix", "--yes")
            for file, source in others.items():
                if file.read_bytes() != source:
                    file.write_bytes(source)
                    yield f"{label}: WRONGLY changed {file.name}"
            if failing(checkout.pytest("after", *tests)) - before:
                yield f"{label}: NOT repaired"
            else:
                exact = ast.dump(ast.parse(checkout.module.read_bytes())) == original
                yield f"{label}: repaired{', to the original code' if exact else ''}"
            break
        planted.close()


def main() -> None:
    steps = {step.__name__: step for step in (same, resets, bugs, mistakes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument("--steps", nargs="+", choices=steps, default=steps)
    options = parser.parse_args()
    for name in options.only:
        checkout = Checkout(name, options.folder.resolve())
        for step in options.steps:
            for line in steps[step](checkout):
                print(f"{name} {step} {line}", flush=True)


if __name__ == "__main__":
    main()
