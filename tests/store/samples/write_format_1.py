"""Write the samples of store format 1. Run it with commit e94e774 installed.

Besides the stores, it keeps what that release's commands printed for them.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

SAMPLES = Path(__file__).resolve().parent / "format-1"
PROJECT = Path("/tmp/shop")
ENVIRONMENT = {
    "PATH": os.defpath,
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTEST_PLUGINS": "pytest_error_triage.plugin",
}
SUITE = """
import pytest
calls, basket = [], []

def test_fine(): pass
def test_fills(): basket.append("tea")
def test_empty(): assert not (RED and basket)
def test_total(): assert not RED, "1485 != 1215"
def test_mended(): assert RED != 1
def test_key():
    if RED: raise PermissionError(13, "Permission denied", "keys.pem")
def test_down():
    if RED: raise ConnectionRefusedError(111, "Connection refused")
def test_reset():
    calls.append(1)
    if RED and len(calls) == 1: raise ConnectionResetError(104, "Connection reset by peer")
@pytest.mark.parametrize("item", ["thé"])
def test_aside(item): assert not RED
"""


def run(*arguments):
    command = [sys.executable, "-m", *arguments]
    return subprocess.run(command, cwd=PROJECT, env=ENVIRONMENT, stdout=subprocess.PIPE).stdout


def run_suite(red):
    (PROJECT / "test_shop.py").write_text(f"RED = {red}{SUITE}", encoding="utf-8")
    run("pytest", "--triage", "--triage-delay=0.001", "--tb=short", "-Werror")


if __name__ == "__main__":
    PROJECT.mkdir()
    SAMPLES.mkdir(exist_ok=True)
    (PROJECT / "pytest.ini").touch()
    run_suite(0)
    shutil.copy(PROJECT / ".triage/green-run.json", SAMPLES)
    run("pytest_error_triage", "run", "--", "sh", "-c", "echo 'Permission denied' >&2; exit 3")
    run_suite(1)
    run_suite(2)
    run("pytest_error_triage", "diagnose", "--runs=2", "test_shop.py::test_empty")
    run("pytest_error_triage", "skip", "test_shop.py::test_aside")
    run("pytest_error_triage", "retry", "test_shop.py::test_total")
    shutil.copy(PROJECT / ".triage/triage.db", SAMPLES)
    for name, *flags in (
        ["list", "--all", "--json"],
        ["flaky", "--json"],
        ["report", "--format=json"],
    ):
        (SAMPLES / f"{name}.json").write_bytes(run("pytest_error_triage", name, *flags))
    shutil.rmtree(PROJECT)
