import json
import subprocess
import sys
import textwrap

import pytest


class Project:
    """A git repository whose tests run under triage."""

    def __init__(self, pytester, triaged):
        self.root, self._pytester, self._triaged = pytester.path, pytester, triaged
        self.write({".gitignore": "__pycache__/\nstdout\nstderr\nreport.json\nsite*/\n"})

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")

    def edit(self, name, old, new):
        text = (self.root / name).read_text(encoding="utf-8")
        assert text.count(old) == 1, old
        (self.root / name).write_text(text.replace(old, new), encoding="utf-8")

    def git(self, *arguments):
        who = ("-c", "user.name=tests", "-c", "user.email=tests@example.invalid")
        return subprocess.check_output(["git", *who, *arguments], cwd=self.root, text=True).strip()

    def commit(self):
        if not (self.root / ".git").exists():
            self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-q", "-m", "step")
        return self.git("rev-parse", "HEAD")

    def run(self, *arguments):
        flags = ("--triage-report=report.json", "--continue-on-collection-errors")
        result = self._triaged(*flags, *arguments)
        self.printed = result.stdout.str()
        assert "triage: warning" not in self.printed or "--triage-base" in " ".join(arguments)
        self.report = json.loads((self.root / "report.json").read_text(encoding="utf-8"))
        return result.ret

    def suspects(self):
        """Give each failing test's first suspect, by the test's own name."""
        return {
            short(test["nodeid"]): place(cause["suspects"][0]) if cause["suspects"] else None
            for cause in self.report["causes"]
            for test in cause["tests"]
        }

    def command(self, *arguments):
        return self._pytester.run(sys.executable, "-m", "pytest_error_triage", *arguments)

    def blame(self, *arguments):
        """Give each test's proven suspects, or else the reason why it has none."""
        result = self.command("blame", "--json", *arguments)
        self.runs = result.stderr.str().count(" undone: ")
        causes = json.loads(result.stdout.str())
        self.proof_ids = {cause["id"] for cause in causes if not cause["why_not"]}
        return {
            short(test): cause["why_not"]
            or sorted(place(s) for s in cause["suspects"] if s["proven"])
            for cause in causes
            for test in cause["tests"]
        }


def short(nodeid):
    return nodeid.rpartition("::")[2]


def place(suspect):
    if suspect["kind"] == "code":
        return f"{suspect['path']}:{suspect['line']}"
    return f"{suspect['name']} {suspect['was']} {suspect['now']}"


@pytest.fixture
def project(pytester, triaged, monkeypatch):
    # Python would miss an edit of the same length within the same second.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    return Project(pytester, triaged)
