"""Time `blame --install` and DepBisect on one upgrade that has just turned a project red.

    python benchmarks/upgrade_race.py DEPBISECT PINS [--runs N]

Run it in the project, with the project's Python, after a green and then a red `pytest --triage`.
DEPBISECT is that program. PINS is a file of `name==version` lines, which the last commit changed.

DepBisect gets a uv project of those pins, since it is quicker with uv than with pip, and runs only
the tests that failed, as `blame` does. The downloads of both tools are cached beforehand.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from importlib import metadata
from pathlib import Path

from pytest_error_triage.store.store import Store

GIT = ("git", "-c", "user.name=race", "-c", "user.email=race@example.invalid")


def call(*command: str, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


def timed(*command: str, cwd: Path | None = None) -> tuple[subprocess.CompletedProcess[str], str]:
    cpu, wall = sum(os.times()[2:4]), time.monotonic()
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    cpu, wall = sum(os.times()[2:4]) - cpu, time.monotonic() - wall
    return done, f"{cpu:5.1f} s CPU {wall:6.1f} s wall"


def race_blame() -> str:
    command = (sys.executable, "-m", "pytest_error_triage", "blame", "--install", "--json")
    timed(*command)  # which fills the cache
    done, times = timed(*command)
    suspects = [suspect for cause in json.loads(done.stdout) for suspect in cause["suspects"]]
    names = sorted({suspect["name"] for suspect in suspects if suspect["proven"]})
    runs = len(re.findall(r"(?m)^blame: (?:again )?with ", done.stderr))
    return f"{times} {runs:3} runs  {' '.join(names) or 'no proof'}"


def lock_pins(folder: Path, pins: str) -> None:
    """Commit a uv project that has these pins, and fill uv's cache with them."""
    python = "{}.{}".format(*sys.version_info)
    (folder / "pyproject.toml").write_text(
        f'[project]\nname = "race"\nversion = "0"\nrequires-python = "=={python}.*"\n'
        f"dependencies = {json.dumps(pins.split())}\n"
    )
    call("uv", "sync", cwd=folder)
    call(*GIT, "add", "pyproject.toml", "uv.lock", cwd=folder)
    call(*GIT, "commit", "-m", "Lock", cwd=folder)


def project_path(folder: Path) -> str:
    """Give a PYTHONPATH with the project's source, and the metadata of its editable install."""
    root = Path.cwd()
    for distribution in metadata.distributions():
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        if origin.get("url") == root.as_uri():
            info = folder / f"{distribution.name}-{distribution.version}.dist-info"
            info.mkdir()
            (info / "METADATA").write_text(distribution.read_text("METADATA") or "")
    return os.pathsep.join(map(str, (root / "src", root, folder)))


def race_depbisect(program: str, pins: str, runs: int) -> str:
    tests = [card.nodeid for card in Store(Path(".triage")).cards()]
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryDirectory() as other:
        folder, counter = Path(name), Path(other, "runs")
        call(*GIT, "init", cwd=folder)
        for commit in ("HEAD~1", "HEAD"):
            lock_pins(folder, call("git", "show", f"{commit}:./{pins}"))
        script = 'echo >> "$1"; cd "$2"; export PYTHONPATH="$3"; shift 3; python -m pytest "$@"'
        verify = ["uv", "run", "--", "sh", "-c", script, "sh", str(counter), str(Path.cwd())]
        verify += [project_path(Path(other)), "-q", "--tb=line", "-p", "no:cacheprovider", *tests]
        options = ("--base", "HEAD~1", "--runs", str(runs), "--quiet")
        done, times = timed(program, "run", *options, "--", *verify, cwd=folder)
        answer = " ".join(re.findall(r"(\S+) +\S+ -> ", done.stdout)) or done.stdout + done.stderr
        return f"{times} {len(counter.read_text()):3} runs  {answer}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("depbisect")
    parser.add_argument("pins")
    parser.add_argument("--runs", type=int, nargs="+", default=[1], help="DepBisect's --runs")
    args = parser.parse_args()
    # Both would compile pytest in every run, which hides what the tools themselves cost.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["UV_PYTHON"] = os.path.realpath(sys.executable)
    print(f"blame --install     {race_blame()}", flush=True)
    for runs in args.runs:
        print(
            f"depbisect --runs {runs}  {race_depbisect(args.depbisect, args.pins, runs)}",
            flush=True,
        )
