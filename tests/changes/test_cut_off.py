"""A test that was cut off is blamed on a change only if it ends without that change."""

import json
import subprocess
import sys

import pytest

from pytest_error_triage.cards import blame
from pytest_error_triage.cli import main

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGTERM to handle")

APP = """
    import os, signal, threading

    def wait():
        if os.environ.get("CANCEL"):
            os.kill(os.getpid(), signal.SIGTERM)
        threading.Event().wait()

    def drain():
        return "done"
"""


@pytest.mark.parametrize(("at_base", "origin"), [("None", "change"), ("wait()", None)])
def test_a_deadlock_is_proven_but_never_laid_at_the_base(
    project, monkeypatch, capsys, at_base, origin
):
    test = "import app\ndef test_drain(): app.drain()"
    project.write({"app.py": APP.replace('"done"', at_base), "test_app.py": test})
    project.commit()
    project.git("checkout", "-qb", "topic")
    project.edit("app.py", f"return {at_base}", "return [wait()]")
    with monkeypatch.context() as cancelled:
        cancelled.setenv("CANCEL", "1")
        command = [sys.executable, "-m", "pytest", "--triage", "--triage-base=main"]
        assert "was running when" in subprocess.run(command, capture_output=True, text=True).stdout

    monkeypatch.setattr(blame, "FIRST_TRIAL_SECONDS", 6)
    monkeypatch.setattr("pytest_error_triage.experiment.blame.prover.PAIRS", 1)
    main(["why", "--json"])
    [cause] = json.loads(capsys.readouterr().out)["causes"]
    assert cause["origin"] == origin
    if origin is None:
        assert "may merely be slow" in cause["not_tried"][0]
