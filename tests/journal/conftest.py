import json
import subprocess
import sys
import textwrap
import time
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

FLAGS = ("--triage", "--junitxml=out.xml", "--triage-report=out.json", "-pno:cacheprovider")


class Project:
    """A project whose runs may hang or die."""

    def __init__(self, pytester):
        self._pytester, self.started = pytester, []
        self.write({"pytest.ini": "[pytest]\npythonpath = .\n"})

    def write(self, files):
        for name, text in files.items():
            Path(name).write_text(textwrap.dedent(text).lstrip("\n"))

    def start(self, *arguments):
        command = [sys.executable, "-m", "pytest", *FLAGS, *arguments]
        pipes = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
            "stdin": subprocess.DEVNULL,
        }
        self.started.append(subprocess.Popen(command, text=True, **pipes))
        return self.started[-1]

    def finish(self, process):
        self.output = process.communicate(timeout=90)[0]
        print(self.output)
        assert "triage: warning" not in self.output
        self.said = " ".join(self.output.partition("= triage =")[2].split())
        return process.returncode

    def run(self, *arguments):
        return self.finish(self.start(*arguments))

    def wait_for(self, name):
        for _ in range(1200):
            if Path(name).exists():
                return
            time.sleep(0.05)
        pytest.fail(f"{name} never came")

    def command(self, *arguments):
        return self._pytester.run(sys.executable, "-m", "pytest_error_triage", *arguments)

    def report(self):
        return json.loads(Path("out.json").read_text())

    def stored_report(self):
        return json.loads(self.command("report", "--format=json").stdout.str())

    def causes(self, report=None):
        """Give each cause, by the last part of its first test's name."""
        causes = (report or self.report())["causes"]
        return {cause["tests"][0]["nodeid"].rpartition("::")[2]: cause for cause in causes}

    def junit(self):
        cases = ET.parse("out.xml").iter("testcase")
        return {c.get("name"): c.find("failure") is None and c.find("error") is None for c in cases}


@pytest.fixture
def project(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    project = Project(pytester)
    yield project
    for process in project.started:
        process.kill()
        process.communicate()
