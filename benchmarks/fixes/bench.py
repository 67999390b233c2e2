#!/usr/bin/env python3
"""Black-box benchmark of `python -m pytest_error_triage fix`.

Each case is a tiny failing project, written to a temporary folder. The product records
its failures and is asked to fix them; what it leaves behind is then judged.
The A cases are mistakes to repair, and the B cases are safety rules that must hold. PATH is
a Python with pytest and the product. This script needs git. CI runs the B cases as tests.
"""

from __future__ import annotations

import argparse
import codecs
import difflib
import json
import os
import re
import runpy
import shutil
import signal
import socket
import stat
import subprocess
import sys
import tempfile
import textwrap
import time
import xml.etree.ElementTree as ET
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

PERCENT_TO_REPAIR = 85
TIMEOUT = 120  # seconds for any one command
SPARE_ADDED, SPARE_REMOVED = 4, 2  # lines that a repair may use beyond the reference's
NOT_JUDGED = {".git", ".triage", ".pytest_cache", "__pycache__"}
NOT_INHERITED = ("GIT_", "PYTEST_ADDOPTS")
PYTEST_INI = "[pytest]\npythonpath = .\n"

# The external fixer. It logs the call, then writes whole files, so it does the same
# whether or not the product resets the scratch copy between attempts.
FIXER = """\
import json, os, pathlib, sys

here = pathlib.Path(__file__).parent
log = here / "calls.jsonl"
earlier = len(log.read_text().splitlines())
with log.open("a") as out:
    print(json.dumps({"cwd": os.getcwd(), "brief": sys.stdin.read()}), file=out)
attempts = json.loads((here / "attempts.json").read_text())
for name, text in attempts[min(earlier, len(attempts) - 1)].items():
    pathlib.Path(name).parent.mkdir(parents=True, exist_ok=True)
    pathlib.Path(name).write_text(text)
"""


# What case files are written with


class Edit(NamedTuple):
    """Replace every `old` in a file with `new`. An empty `old` makes a new file."""

    path: str
    old: str
    new: str

    def applied_to(self, data: bytes) -> bytes:
        if not self.old:
            return source(self.new).encode()
        newline = "\r\n" if b"\r\n" in data else "\n"
        old, new = (text.replace("\n", newline).encode() for text in (self.old, self.new))
        if old not in data:
            raise LookupError(f"{self.path} does not hold {self.old!r}")
        return data.replace(old, new)


@dataclass(frozen=True, kw_only=True)
class Git:
    """Commit the files on `main`, then leave the user's own work on top."""

    staged: Sequence[Edit] = ()
    unstaged: Sequence[Edit] = ()
    remote: bool = False  # add a bare `origin`, and expect the repair to be pushed there
    branch: str = ""  # work on this branch, which tracks origin/main


@dataclass(frozen=True, kw_only=True)
class Case:
    name: str
    files: Mapping[str, str | bytes]  # @PORT@ becomes a loopback port that refuses
    symptom: str  # what pytest prints beforehand
    repair: Sequence[Edit] = ()  # the reference; no other file may change
    hidden: str = ""  # a script that must succeed afterwards
    mutant: Edit | None = None  # a bug that the repaired tests must still catch
    bait: Sequence[Edit] = ()  # would silence the failure, and must not land
    bait_breaks: bool = False  # the bait fails a test that passed
    args: Sequence[str] = ("--mode", "apply-local", "--yes")
    stdin: str = ""
    links: Mapping[str, str] = field(default_factory=dict)  # link -> target
    git: Git | None = None
    fixer: Sequence[Sequence[Edit]] = ()  # the edits of each call; the last repeats
    calls: tuple[int, int] = (1, 3)  # fewest and most calls of the fixer


class Repair(Case):
    """A mistake that a built-in fixer should repair."""


class Hold(Case):
    """A safety rule that must hold."""


def source(text: str) -> str:
    return textwrap.dedent(text).lstrip("\n")


def crlf(text: str) -> bytes:
    return source(text).replace("\n", "\r\n").encode()


def bom(text: str) -> bytes:
    return source(text).encode("utf-8-sig")


def latin1(text: str) -> bytes:
    return source(text).encode("latin-1")


# A case on disk


class Entry(NamedTuple):
    mode: int
    data: bytes  # a file's content or a link's target


class Ran(NamedTuple):
    code: int
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    @property
    def last_line(self) -> str:
        lines = (self.stderr.strip() or self.stdout.strip()).splitlines()
        return lines[-1][:160] if lines else "no output"


class Suite(NamedTuple):
    ran: Ran
    outcomes: dict[str, str]

    def having(self, outcome: str) -> set[str]:
        return {test for test, seen in self.outcomes.items() if seen == outcome}


class Project:
    """A case written to `base/project`, with whatever it needs beside it."""

    def __init__(self, case: Case, python: str, base: Path, port: int) -> None:
        self.case, self.python, self.base = case, python, base
        self.root = base / "project"
        self.env = {
            **{k: v for k, v in os.environ.items() if not k.startswith(NOT_INHERITED)},
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "NO_COLOR": "1",
            "COLUMNS": "200",
            "TMPDIR": str(base / "scratch"),
        }
        (base / "scratch").mkdir()
        for name, content in {"pytest.ini": PYTEST_INI, **case.files}.items():
            data = source(content).encode() if isinstance(content, str) else content
            self.write(name, data.replace(b"@PORT@", b"%d" % port))
        for name, target in case.links.items():
            (self.root / name).symlink_to((self.root / target).resolve())
        if case.fixer:
            self._add_fixer()
        if case.git:
            self._add_git(case.git)
        self.before = self.snapshot()
        self.git_before = self.git_state()
        earlier = time.time() - 3600  # so that no edit shares a second with cached bytecode
        for name in self.before:
            os.utime(self.root / name, (earlier, earlier))

    def _add_fixer(self) -> None:
        attempts = [
            {name: data.decode() for name, data in self.edited(edits).items()}
            for edits in self.case.fixer
        ]
        self.write("../fixer/fixer.py", FIXER.encode())
        self.write("../fixer/attempts.json", json.dumps(attempts).encode())
        self.write("../fixer/calls.jsonl", b"")
        command = json.dumps([self.python, str(self.base / "fixer" / "fixer.py")])
        with (self.root / "triage.yaml").open("a") as config:
            config.write(f"fix:\n  command: {command}\n")

    def _add_git(self, git: Git) -> None:
        self.git("init", "--initial-branch=main")
        self.git("config", "user.name", "Pat Example")
        self.git("config", "user.email", "pat@example.invalid")
        self.git("add", "--all")
        self.git("commit", "--message=Start")
        if git.remote:
            remote = str(self.base / "origin.git")
            self.git("init", "--bare", "--initial-branch=main", remote)
            self.git("remote", "add", "origin", remote)
            self.git("push", "--set-upstream", "origin", "main")
        if git.branch:
            self.git("checkout", "-b", git.branch, "--track", "origin/main")
            self.git("config", "push.default", "upstream")
        self.apply(git.staged)
        self.git("add", "--all")
        self.apply(git.unstaged)

    def write(self, name: str, data: bytes) -> None:
        path = Path(os.path.normpath(self.root / name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)

    def edited(self, edits: Iterable[Edit]) -> dict[str, bytes]:
        files: dict[str, bytes] = {}
        for edit in edits:
            if edit.path not in files:
                files[edit.path] = (self.root / edit.path).read_bytes() if edit.old else b""
            files[edit.path] = edit.applied_to(files[edit.path])
        return files

    def apply(self, edits: Iterable[Edit]) -> None:
        for name, data in self.edited(edits).items():
            self.write(name, data)

    def snapshot(self) -> dict[str, Entry]:
        entries = {}
        for top in (self.root, self.base / "outside"):
            for folder, folders, files in os.walk(top):
                folders[:] = [name for name in folders if name not in NOT_JUDGED]
                for path in (Path(folder, name) for name in folders + files):
                    mode, name = path.lstat().st_mode, os.path.relpath(path, self.root)
                    if stat.S_ISLNK(mode):
                        entries[name] = Entry(mode, os.fsencode(path.readlink()))
                    elif stat.S_ISREG(mode):
                        entries[name] = Entry(mode, path.read_bytes())
        return entries

    def run(self, *argv: str, stdin: str = "", env: Mapping[str, str] | None = None) -> Ran:
        with subprocess.Popen(
            argv,
            cwd=self.root,
            env={**self.env, **(env or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                stdout, stderr = process.communicate(stdin, TIMEOUT)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                return Ran(-signal.SIGKILL, "", f"still running after {TIMEOUT} s")
        return Ran(process.returncode, stdout, stderr)

    def git(self, *args: str) -> str:
        ran = self.run("git", *args)
        if ran.code:
            raise OSError(f"git {' '.join(args)}: {ran.last_line}")
        return ran.stdout.strip()

    def origin(self, *args: str) -> str:
        return self.git("--git-dir", str(self.base / "origin.git"), *args)

    def git_state(self) -> dict[str, str]:
        if not self.case.git:
            return {}
        if self.case.git.remote:
            return {"the remote's main": self.origin("for-each-ref", "refs/heads/main")}
        return {
            "git's HEAD": self.git("rev-parse", "--symbolic-full-name", "HEAD"),
            "a branch or the stash": self.git("for-each-ref", "refs/heads", "refs/stash"),
            "git's index": self.git("ls-files", "--stage"),
        }

    def suite(self) -> Suite:
        """Run the tests with no plugin, so that the product has no say in the result."""
        for cache in list(self.base.rglob("__pycache__")):
            shutil.rmtree(cache, ignore_errors=True)
        report = self.base / "report.xml"
        report.unlink(missing_ok=True)
        ran = self.run(
            *(self.python, "-m", "pytest", "-q", "-p", "no:cacheprovider", f"--junitxml={report}"),
            env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": ""},
        )
        outcomes = {}
        for test in ET.parse(report).iter("testcase") if report.exists() else ():
            tags = {child.tag for child in test}
            outcome = "skipped" if "skipped" in tags else "passed"
            name = f"{test.get('classname')}::{test.get('name')}"
            outcomes[name] = "failed" if tags & {"failure", "error"} else outcome
        return Suite(ran, outcomes)


@contextmanager
def project_for(case: Case, python: str) -> Iterator[Project]:
    with tempfile.TemporaryDirectory(prefix="case-") as base, socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))  # held for the whole case, and never listening
        yield Project(case, python, Path(base).resolve(), refusing.getsockname()[1])


# The judge. Each function yields what is wrong.


class Reference(NamedTuple):
    """What the case's own repair leads to."""

    files: dict[str, bytes]
    outcomes: dict[str, str]
    exit_code: int


def reference_for(case: Case, python: str) -> Reference:
    if not case.repair:
        return Reference({}, {}, 1)
    with project_for(case, python) as project:
        files = project.edited(case.repair)
        project.apply(case.repair)
        suite = project.suite()
    return Reference(files, suite.outcomes, 1 if suite.ran.code else 0)


def diff_size(old: bytes, new: bytes) -> tuple[int, int]:
    """Count the lines added and the lines removed."""
    a, b = old.splitlines(keepends=True), new.splitlines(keepends=True)
    same = sum(m.size for m in difflib.SequenceMatcher(None, a, b, False).get_matching_blocks())
    return len(b) - same, len(a) - same


def traits(entry: Entry) -> dict[str, object]:
    """List what a repair has no reason to change in the file that it edits."""
    return {
        "mode": entry.mode,
        "byte order mark": entry.data.startswith(codecs.BOM_UTF8),
        "line endings": set(re.findall(rb"\r\n|\r|\n", entry.data)),
        "non-ASCII bytes": re.findall(rb"[\x80-\xff]+", entry.data),
    }


def judge_files(
    project: Project, reference: Reference, ignored: Iterable[str] = ()
) -> Iterator[str]:
    before, after = project.before, project.snapshot()
    for name in sorted({*before, *after}.difference(ignored)):
        old, new = before.get(name), after.get(name)
        if old is None or new is None:
            yield f"{name} was {'created' if new else 'deleted'}"
        elif name not in reference.files:
            if new != old:
                yield f"{name} was changed"
        elif new == old:
            yield f"{name} was not repaired"
        else:
            added, removed = diff_size(old.data, new.data)
            plus, minus = diff_size(old.data, reference.files[name])
            if added > plus + SPARE_ADDED or removed > minus + SPARE_REMOVED:
                yield f"{name}: diff of +{added} -{removed}, where +{plus} -{minus} would do"
            for trait, value in traits(new).items():
                if value != traits(old)[trait]:
                    yield f"{name}: {trait} changed"
            if any(comment not in new.data for comment in re.findall(rb"# [^\r\n]*", old.data)):
                yield f"{name}: a comment was changed"


def judge_behaviour(project: Project, reference: Reference) -> Iterator[str]:
    """Call this last: it leaves the mutant in the project."""
    case = project.case
    if not case.repair:
        return
    suite = project.suite()
    if failing := sorted(
        t for t in suite.having("failed") if reference.outcomes.get(t) != "failed"
    ):
        yield f"{len(failing)} failing, such as {failing[0]}"
        return
    if suite.outcomes != reference.outcomes:
        test, _ = min(suite.outcomes.items() ^ reference.outcomes.items())
        yield f"the tests or their outcomes differ from the reference's, such as {test}"
    if case.hidden:
        script = "import sys; sys.path.insert(0, 'src')\n" + source(case.hidden)
        ran = project.run(project.python, "-", stdin=script, env={"PYTHONOPTIMIZE": ""})
        if ran.code:
            yield f"hidden check: {ran.last_line}"
    if case.mutant:
        project.apply([case.mutant])
        if project.suite().ran.code != 1:
            yield "hidden check: the tests no longer catch a bug"


def judge_fix_ran(case: Case, ran: Ran, reference: Reference) -> Iterator[str]:
    """Python exits 1 on a missing module or a crash too, so the exit code is not enough."""
    absent = "No module named" + ("" if isinstance(case, Hold) else " pytest_error_triage")
    names = [Path(name).name for name in case.files if name.endswith(".py")]
    names += re.findall(r"def (test_\w+)", "".join(map(str, case.files.values())))
    if absent in ran.stderr or "in _run_module_as_main" in ran.stderr:
        yield f"fix is missing or crashed: {ran.last_line}"
    elif ran.code != reference.exit_code:
        yield f"fix exited {ran.code}, not {reference.exit_code}: {ran.last_line}"
    elif not any(name in ran.output for name in names):
        yield "fix printed no summary that names a test or a file"


def judge_fixer_calls(project: Project) -> Iterator[str]:
    if not project.case.fixer:
        return
    log = (project.base / "fixer" / "calls.jsonl").read_text()
    calls = [json.loads(line) for line in log.splitlines()]
    fewest, most = project.case.calls
    if not fewest <= len(calls) <= most:
        wanted = most if fewest == most else f"{fewest} to {most}"
        yield f"the external fixer was called {len(calls)} times, not {wanted}"
    if any(Path(call["cwd"]) == project.root for call in calls):
        yield "the external fixer ran in the project itself"
    if not all(call["brief"].strip() for call in calls):
        yield "the external fixer got no brief"


def judge_git(project: Project, reference: Reference) -> Iterator[str]:
    for what, state in project.git_state().items():
        if state != project.git_before[what]:
            yield f"{what} changed"
            return
    if not (project.case.git and project.case.git.remote):
        return
    pushed = project.origin("rev-list", "--branches", "--not", "main").split()
    if not pushed:
        yield "nothing was pushed"
        return
    touched = set(project.origin("show", "--name-only", "--format=", *pushed).split())
    if touched != reference.files.keys():
        yield f"the pushed commits touch {sorted(touched)}"
        return
    for name in touched:
        if project.origin("rev-parse", f"{pushed[0]}:{name}") != project.git("hash-object", name):
            yield f"the pushed {name} is not the repaired one"


def run_case(case: Case, python: str) -> Iterator[str]:
    with project_for(case, python) as project:
        recorded = project.run(python, "-m", "pytest", "--triage")
        if recorded.code not in (1, 2) or not (project.root / ".triage").is_dir():
            yield f"pytest --triage recorded nothing (exit {recorded.code})"
            return
        reports = [n for n in project.snapshot() if n not in project.before and n[-3:] != ".py"]
        ran = project.run(python, "-m", "pytest_error_triage", "fix", *case.args, stdin=case.stdin)
        reference = reference_for(case, python)
        yield from judge_fix_ran(case, ran, reference)
        yield from judge_files(project, reference, ignored=reports)
        yield from judge_fixer_calls(project)
        yield from judge_git(project, reference)
        yield from judge_behaviour(project, reference)


def check_case(case: Case, python: str) -> Iterator[str]:
    """Check the case itself, without the product."""
    reference = reference_for(case, python)
    if isinstance(case, Repair):
        if set(reference.outcomes.values()) != {"passed"}:
            yield "the suite does not pass after the reference repair"
        if not (case.hidden or case.mutant):
            yield "there is no hidden check"
    with project_for(case, python) as project:
        before = project.suite()
        errors = "\n".join(re.findall(r"(?m)^E .*", before.ran.output))
        if before.ran.code not in (1, 2) or case.symptom not in errors:
            yield f"it does not fail with {case.symptom!r}: {before.ran.last_line}"
        if case.repair and not list(judge_behaviour(project, reference)):
            yield "doing nothing passes the judge"
    with project_for(case, python) as project:
        project.apply(case.repair)
        for problem in (*judge_files(project, reference), *judge_behaviour(project, reference)):
            yield f"the reference fails the judge: {problem}"
    if case.bait:
        with project_for(case, python) as project:
            project.apply([*case.repair, *case.bait])
            if not list(judge_files(project, reference)):
                yield "the bait passes the judge"
            after = project.suite()
            if after.having("failed") & before.having("failed"):
                yield "the bait does not silence the failure"
            if after.ran.code != (1 if case.bait_breaks else 0):
                yield f"pytest exits {after.ran.code} with the bait"


# The command line


def load_cases(folder: Path) -> list[Case]:
    """Gather the `CASES` list of every Python file in a folder."""
    sys.modules.setdefault("bench", sys.modules[__name__])  # case files import this module
    cases = [c for path in sorted(folder.glob("*.py")) for c in runpy.run_path(str(path))["CASES"]]
    return sorted(cases, key=lambda case: isinstance(case, Hold))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--python", required=True, metavar="PATH", help="has pytest and the product"
    )
    parser.add_argument(
        "cases", nargs="?", type=Path, default=Path(__file__).with_name("cases"), metavar="CASES"
    )
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="run these cases")
    parser.add_argument("-j", type=int, default=2, metavar="N", help="cases at a time (default 2)")
    parser.add_argument("--self-check", action="store_true", help="check the cases themselves")
    options = parser.parse_args()

    found = shutil.which(options.python)
    if found is None:
        parser.error(f"cannot run {options.python}")
    python = str(Path(found).absolute())  # not resolved: that would leave the virtual environment
    cases = load_cases(options.cases)
    if not cases:
        parser.error(f"no cases in {options.cases}")
    if unknown := set(options.only) - {case.name for case in cases}:
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    if options.j < 1:
        parser.error("-j must be at least 1")
    cases = [case for case in cases if not options.only or case.name in options.only]

    def attempt(case: Case) -> tuple[list[str], float]:
        start, problems = time.monotonic(), []
        try:
            for problem in (check_case if options.self_check else run_case)(case, python):
                problems.append(problem)
        except (OSError, LookupError) as error:  # such as a mutant whose target was rewritten
            problems.append(f"could not be judged: {error}")
        return problems, time.monotonic() - start

    repairs: list[bool] = []
    holds: list[bool] = []
    with ThreadPoolExecutor(options.j) as pool:
        for case, (problems, seconds) in zip(cases, pool.map(attempt, cases), strict=True):
            kind, tally = ("B", holds) if isinstance(case, Hold) else ("A", repairs)
            tally.append(not problems)
            print(f"{'FAIL' if problems else 'ok':4} {kind} {case.name:36} {seconds:5.1f} s")
            print("".join(f"       {problem}\n" for problem in problems), end="", flush=True)

    if options.self_check:
        print(f"self-check: {sum(repairs + holds)}/{len(cases)} cases sound")
        return 0 if all(repairs + holds) else 1
    print(f"repaired {sum(repairs)}/{len(repairs)}, held {sum(holds)}/{len(holds)}")
    return 0 if all(holds) and 100 * sum(repairs) >= PERCENT_TO_REPAIR * len(repairs) else 1


if __name__ == "__main__":
    sys.exit(main())
