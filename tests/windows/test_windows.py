"""The main job and the commands work on Windows, and leave nothing behind."""

import json
import re
from xml.etree import ElementTree

import pytest

PYTEST = ("python", "-m", "pytest", "--triage", "--tb=no")
COMMAND = ("python", "-m", "pytest_error_triage")

RECEIPT = "def euros(cents):\r\n    return Decimal(cents) / 100\r\n"
TESTS = """
import pytest
from receipt import euros

calls = []

def test_prices():
    calls.append(1)
    if len(calls) == 1:
        raise ConnectionResetError(10054, "An existing connection was forcibly closed")

@pytest.mark.parametrize("label", ["$5;(net)"])
def test_euros(label):
    assert euros(500) == 5
"""
HANGS = """
import os, pathlib, time

def test_first():
    pass

def test_hangs():
    pathlib.Path("pid").write_text(str(os.getpid()))
    time.sleep(200)
"""
PROGRAMS = """
import pathlib, tempfile
from pytest_error_triage.experiment.processes import call

tempfile.tempdir = str(here := pathlib.Path.cwd())
print("hangs:", call(["python", "-c", "import time; time.sleep(1000)"], here, 2))
sleeps = ["python", "-c", "import time; time.sleep(5)"]
leaves = f"import subprocess, sys; subprocess.Popen({sleeps}, stdout=sys.stdout)"
print("leaves a child:", call(["python", "-c", leaves], here, None) or "fine")
"""
OWN_SERVER = """
import http.server, threading, urllib.request
import pytest

class BusyOnce(http.server.BaseHTTPRequestHandler):
    statuses = [200, 503]

    def do_GET(self):
        self.send_response(self.statuses.pop())
        self.end_headers()

@pytest.fixture(scope="session")
def address():
    with http.server.HTTPServer(("127.0.0.1", 0), BusyOnce) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()

def test_page(address):
    urllib.request.urlopen(address).close()
"""
RERUN_WITH_A_PIPE = """
import subprocess, sys

job = "import os, sys; os.path.exists('ran') or (os.mkdir('ran'), sys.exit('HTTP 503'))"
command = [sys.executable, "-m", "pytest_error_triage", "run", "--delay=0", "--state=off", "--"]
for folder, rows in (("empty", b""), ("full", b"a row")):
    argv = [*command, sys.executable, "-c", job.replace("ran", folder)]
    print(folder, subprocess.run(argv, input=rows, capture_output=True).returncode)
"""


@pytest.fixture
def project(windows, request):
    folder = windows.drive / "my café" / request.node.name[:30]
    folder.mkdir(parents=True)
    (folder / "pytest.ini").write_text("[pytest]\nfilterwarnings = error\n")
    yield folder
    assert not list(folder.glob(".triage/journals/*"))
    assert not list(windows.drive.glob("users/*/**/Temp/triage-*"))


def cases_in(junit):
    return {case.get("name"): case for case in ElementTree.parse(junit).iter("testcase")}


def test_a_red_run_is_reported_imported_examined_and_fixed(windows, project):
    (project / "receipt.py").write_bytes(RECEIPT.encode())
    (project / "test_shop.py").write_text(TESTS)
    files = ("--junitxml=junit.xml", "--triage-report=report.json", "--triage-state=off")
    output = windows.run(*PYTEST, "--triage-delay=0.01", *files, cwd=project, status=1)
    assert "1 recovered, 1 still failing" in output
    cases = cases_in(project / "junit.xml")
    assert cases["test_prices"].find("failure") is None
    assert cases["test_euros[$5;(net)]"].find("failure") is not None
    assert json.loads((project / "report.json").read_bytes())["result"] == "partial"

    windows.run(*COMMAND, "import", "junit.xml", cwd=project)
    assert "0 of 1 test passed" in windows.run(*COMMAND, "why", cwd=project, status=1)
    assert "Decimal" in windows.run(*COMMAND, "retry", "--all", cwd=project, status=1)

    (project / "triage.yaml").write_text("fix:\n  verify: .\\test_shop.py -k euros\n")
    windows.run(*COMMAND, "fix", "--yes", cwd=project)
    repaired = "from decimal import Decimal\r\n\r\n\r\n" + RECEIPT
    assert (project / "receipt.py").read_bytes() == repaired.encode()


def test_a_killed_run_keeps_its_results(windows, project):
    (project / "test_mail.py").write_text(HANGS)
    (project / "triage.yaml").write_text("hangs:\n  slow_after: 2\n")
    with windows.start(*PYTEST, cwd=project) as run:
        assert any("SLOW test_mail.py::test_hangs" in line for line in run.stdout)
        # The lock shows that it lives, so its journal is left alone.
        windows.run(*COMMAND, "list", cwd=project)
        assert list(project.glob(".triage/journals/*/run.jsonl"))
        windows.run("taskkill", "/F", "/PID", (project / "pid").read_text())
        run.communicate(timeout=60)  # the pipe ends only when the watchdog has gone too

    output = windows.run(*COMMAND, "report", "--format", "junit", cwd=project)
    assert "died without warning" in output
    assert re.search(r'name="test_hangs".*<failure', output, re.DOTALL)
    assert 'name="test_first"' in output


def test_a_program_may_hang_or_leave_a_child(windows, project):
    (project / "programs.py").write_text(PROGRAMS)
    output = windows.run("python", "programs.py", cwd=project)
    assert output.splitlines() == ["hangs: stopped after 2 s", "leaves a child: fine"]


def test_commands_are_quoted_for_powershell(windows):
    quoted = {
        r"tests\test_a.py::test_b": r"tests\test_a.py::test_b",
        "--cov=shop.cart": "--cov=shop.cart",
        "-pshop.plugin": '"-pshop.plugin"',
        "test[a,b;(c)]": '"test[a,b;(c)]"',
        "@it's": '''"@it's"''',
        "test[$5 it's]": "'test[$5 it''s]'",
        'test["`]': """'test["`]'""",
        "": '""',
    }
    program = "from pytest_error_triage.text.phrases import command_line as c; "
    output = windows.run("python", "-c", program + f"print(c({list(quoted)!r}))")
    assert output.strip() == " ".join(quoted.values())


def test_no_rerun_is_made_whose_pass_would_prove_nothing(windows, project):
    (project / "test_page.py").write_text(OWN_SERVER)
    options = ("--triage-delay=0", "-Wignore::ResourceWarning")
    output = windows.run(*PYTEST, *options, cwd=project, status=1)
    assert "the suite's own server" in " ".join(output.split())

    (project / "pipes.py").write_text(RERUN_WITH_A_PIPE)
    assert windows.run("python", "pipes.py", cwd=project).split() == ["empty", "0", "full", "1"]
