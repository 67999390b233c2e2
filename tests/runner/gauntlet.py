"""Run a small suite under `pytest --triage`, and judge it from the outside.

A scenario is judged on the exit code, the events that its tests log, the JUnit file and the
output. Its suite can import `note`, `reset`, `outage` and `serve` from `probe`.
"""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import textwrap
import xml.etree.ElementTree as ET
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

#: "red" is a failure or an error. "not passed" also allows the testcase to be absent.
Outcome = Literal["passed", "failure", "error", "skipped", "red", "not passed"]

PYTEST = (sys.executable, "-m", "pytest")
#: Subtests are built into pytest 9, and a plugin before it.
SUBTESTS = ("-ppytest_subtests.plugin",) if find_spec("pytest_subtests") else ()
TIMEOUT_SECONDS = 60
RESULT_TAGS = ("failure", "error", "skipped")
ACCEPTED = {"red": {"failure", "error"}, "not passed": {"failure", "error", "skipped"}}
NOT_INHERITED = (
    "COVERAGE_",
    "COV_CORE_",
    "PYTEST_CURRENT_TEST",
    "PYTHONDONTWRITEBYTECODE",
)

PYTEST_INI = """\
[pytest]
pythonpath = .
"""

#: Written beside every suite as probe.py.
PROBE = '''\
import contextlib
import http.server
import os
import threading
import urllib.request

LOG = os.environ["GAUNTLET_EVENTS"]


def note(event):
    """Log an event. Return how often it has been logged, by any process."""
    with open(LOG, "a", encoding="utf-8") as log:
        log.write(event + "\\n")
    with open(LOG, encoding="utf-8") as log:
        return log.read().splitlines().count(event)


def reset(event, times=1):
    """Log an event, and lose the connection the first few times."""
    if note(event) <= times:
        raise ConnectionResetError(104, "Connection reset by peer")


def outage(event):
    """Log an event, and lose the connection every time."""
    reset(event, times=float("inf"))


@contextlib.contextmanager
def serve(answer):
    """Serve answer(path) -> (status, headers) on loopback. Yield get(path)."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers = answer(self.path)
            self.send_response(status)
            for name, value in {"Content-Length": "0", **headers}.items():
                self.send_header(name, value)
            self.end_headers()

        def log_message(self, *args):
            pass

    def get(path="/"):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        opener.open(f"http://127.0.0.1:{server.server_port}{path}", timeout=30).close()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield get
        finally:
            server.shutdown()
'''


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """A suite, and what must be true once pytest has run it."""

    name: str
    #: What a user expects, in one sentence.
    claim: str
    files: Mapping[str, str]
    args: str = ""
    #: The other plugins to load, by entry point, separated by spaces.
    plugins: str = ""
    #: Arguments of an earlier run in the same directory. Only its events are judged.
    earlier_args: str | None = None
    exit_code: int
    #: Every testcase of the JUnit file, by its name attribute.
    cases: Mapping[str, Outcome]
    #: The whole event log, in order, separated by commas.
    events: str | None = None
    #: How often an event is logged: exactly, or (at least, at most).
    counts: Mapping[str, int | tuple[int, int]] = field(default_factory=dict)
    #: What the output holds, wherever its lines are broken.
    says: Sequence[str] = ()
    #: How many warnings triage prints about its own faults.
    warnings: int = 0
    #: Given the testcases by name, yields whatever else is wrong with them.
    inspect: Callable[[Mapping[str, ET.Element]], Iterator[str]] | None = None


def judge_events(scenario: Scenario, events: Sequence[str]) -> Iterator[str]:
    if scenario.events is not None:
        expected = [event.strip() for event in scenario.events.split(",")]
        if list(events) != expected:
            yield f"got [{', '.join(events)}], expected [{', '.join(expected)}]"
    seen = Counter(events)
    for event, count in scenario.counts.items():
        low, high = (count, count) if isinstance(count, int) else count
        if not low <= seen[event] <= high:
            wanted = low if low == high else f"{low} to {high}"
            yield f"{event!r} logged {seen[event]} times, expected {wanted}"


def outcome_of(case: ET.Element) -> str:
    return next((tag for tag in RESULT_TAGS if case.find(tag) is not None), "passed")


def judge_header(suite: ET.Element) -> Iterator[str]:
    """A testcase with several results may be counted per result, per tag or once."""
    cases = suite.findall("testcase")
    readings = [
        [sum(len(case.findall(tag)) for case in cases) for tag in RESULT_TAGS],
        [sum(case.find(tag) is not None for case in cases) for tag in RESULT_TAGS],
        [sum(outcome_of(case) == tag for case in cases) for tag in RESULT_TAGS],
    ]
    allowed = ["/".join(map(str, [len(cases), *reading])) for reading in readings]
    header = "/".join(suite.get(key, "0") for key in ("tests", "failures", "errors", "skipped"))
    if header not in allowed:
        yield f"header tests/failures/errors/skipped is {header}, elements give {allowed[-1]}"


def judge_junit(scenario: Scenario, path: Path) -> Iterator[str]:
    try:
        root = ET.parse(path).getroot()
    except FileNotFoundError:
        yield "no file was written"
        return
    except ET.ParseError as error:
        yield f"not well-formed: {error}"
        return
    for suite in root.iter("testsuite"):
        yield from judge_header(suite)
    seen = Counter(case.get("name", "") for case in root.iter("testcase"))
    cases = {case.get("name", ""): case for case in root.iter("testcase")}
    for name, count in seen.items():
        if name not in scenario.cases:
            yield f"unexpected testcase {name!r}"
        elif count > 1:
            yield f"{count} testcases for {name}"
    for name, expected in scenario.cases.items():
        if name not in cases:
            if expected != "not passed":
                yield f"no testcase for {name}"
        elif (outcome := outcome_of(cases[name])) not in ACCEPTED.get(expected, {expected}):
            yield f"{name} is {outcome}, expected {expected}"
    if scenario.inspect and cases.keys() >= scenario.cases.keys():
        yield from scenario.inspect(cases)


def run_pytest(command: Sequence[str], home: Path) -> tuple[int, str]:
    env = {key: value for key, value in os.environ.items() if not key.startswith(NOT_INHERITED)}
    env.update(GAUNTLET_EVENTS=str(home / "events"), TMPDIR=str(home))
    done = subprocess.run(
        command,
        cwd=home / "suite",
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=TIMEOUT_SECONDS,
    )
    return done.returncode, done.stdout.decode("utf-8", "replace")


def write_suite(home: Path, files: Mapping[str, str]) -> None:
    for name, text in {"pytest.ini": PYTEST_INI, "probe.py": PROBE, **files}.items():
        path = home / "suite" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    (home / "events").touch()


def faults(scenario: Scenario, home: Path) -> Iterator[str]:
    """Run a scenario in the empty folder `home`, and yield whatever is wrong."""
    write_suite(home, scenario.files)
    plugins = [f"-p{name}" for name in scenario.plugins.split()]
    plugins += SUBTESTS if "subtest" in scenario.name else ()
    command = [*PYTEST, *plugins, "--triage", "--triage-delay=0.01"]
    if scenario.earlier_args is not None:
        run_pytest([*command, *shlex.split(scenario.earlier_args)], home)
    junit = home / "junit.xml"
    code, output = run_pytest([*command, f"--junitxml={junit}", *shlex.split(scenario.args)], home)
    print(output)
    if code != scenario.exit_code:
        yield f"exit code {code}, expected {scenario.exit_code}"
    words = " ".join(output.split())
    yield from (f"the output lacks {text!r}" for text in scenario.says if text not in words)
    if "INTERNALERROR" in output or output.count("triage: warning:") != scenario.warnings:
        yield f"expected {scenario.warnings} warnings and no internal error"
    yield from judge_events(scenario, (home / "events").read_text(encoding="utf-8").splitlines())
    yield from judge_junit(scenario, junit)
