"""A failure is repeated with the interpreter, and the options for it, that its run had."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from pytest_error_triage.model import Invocation
from pytest_error_triage.plan.replay import from_elsewhere


def causes():
    return json.loads(Path("out.json").read_text())["causes"]


def test_a_warning_that_python_made_an_error_is_not_resolved_without_that(pytester):
    def error_triage(*arguments):
        return pytester.run(sys.executable, "-m", "pytest_error_triage", *arguments)

    pytester.makepyfile(test_a="def test_a():\n    assert b'host' != 'host'\n")
    run = ("-m", "pytest", "--triage", "--triage-report=out.json")
    assert pytester.run(sys.executable, "-bb", *run).ret == 1
    assert causes()[0]["command"] == "python -bb -m pytest test_a.py::test_a"
    assert "failed again" in error_triage("retry", "--all").stdout.str()

    assert pytester.run(sys.executable, *run).ret == 0
    assert len(json.loads(error_triage("list", "--json").stdout.str())) == 1
    assert json.loads(error_triage("flaky", "--json").stdout.str()) == []

    pytester.makepyfile(test_a="def test_a():\n    assert b'host' != b'hostname'\n")
    assert error_triage("retry", "--all").ret == 0


def test_an_imported_run_chooses_no_module_and_no_program():
    options = ("-bb", "-Werror::DeprecationWarning", "-Werror::evil.Warning", "-cprint()")
    safe = from_elsewhere(Invocation(python_options=options, scripts="evil"))
    assert (safe.python_options, safe.scripts) == (options[:2], "")


@pytest.mark.skipif(os.name == "nt", reason="the command is given to sh")
def test_under_tox_the_printed_command_works_in_a_shell_that_has_no_pytest(pytester, monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    environment = pytester.path / ".tox" / "unit"
    venv.create(environment, symlinks=True)
    [site] = environment.glob("lib/*/site-packages")
    ours = sysconfig.get_path("purelib")
    (site / "ours.pth").write_text(f"import site; site.addsitedir({ours!r})\n")
    pytester.makepyfile(**{"tests/test_a": "def test_a():\n    assert 1 == 2\n"})
    pytester.makeini("[pytest]")

    flags = ("--triage", "--triage-report=out.json")
    subprocess.run([environment / "bin/python", "-m", "pytest", *flags], capture_output=True)
    [cause] = causes()
    assert cause["command"] == ".tox/unit/bin/python -m pytest tests/test_a.py::test_a"
    assert cause["next_command"] == ".tox/unit/bin/error-triage why"
    pasted = subprocess.run(cause["command"], shell=True, env={}, capture_output=True, text=True)
    assert "1 failed" in pasted.stdout
