"""Whatever the machine does to a run, its exit status is true and no old report is left."""

import subprocess
import sys
from pathlib import Path

import gauntlet
import pytest

RED = "def test_it():\n    assert 1 == 2\n"


@pytest.mark.parametrize(
    "files",
    [
        {"conftest.py": "import sys\nsys.exit('no database')"},
        {"triage.yaml": "not: [valid"},
        {"test_it.py": "import os, signal\ndef test_it(): os.kill(os.getpid(), signal.SIGTERM)"},
    ],
    ids=["conftest", "settings", "terminated"],
)
def test_a_run_that_dies_leaves_no_old_report(pytester, triaged, files):
    for name, text in {"out.json": "old", "real.xml": "old", **files}.items():
        Path(name).write_text(text)
    Path("out.xml").symlink_to("real.xml")
    assert triaged("--triage-report=out.json", "--junitxml=out.xml").ret != 0
    left = [Path(name).read_text() for name in ("out.json", "out.xml") if Path(name).exists()]
    assert [text for text in left if text == "old" or "success" in text] == []
    assert Path("out.xml").is_symlink()


def test_a_run_that_was_cut_short_is_no_success(run_suite):
    run = run_suite({"test_it.py": "def test_a(): pass\ndef test_b(): raise KeyboardInterrupt"})
    assert run.code == 2
    assert run.report["result"] != "success"
    assert "the run did not finish" in run.said


def test_ctrl_c_while_the_report_is_written_keeps_the_exit_status(pytester, triaged):
    pytester.makepyfile(RED)
    pytester.makeconftest("def pytest_error_triage_report(): raise KeyboardInterrupt")
    result = triaged()
    assert (result.ret, result.errlines) == (1, [])
    result.stdout.fnmatch_lines(["triage: warning: interrupted while writing the report"])


def test_a_full_disk_costs_warnings_and_leaves_no_partial_file(pytester, triaged):
    pytester.makepyfile(RED)
    pytester.makeconftest(
        """
        import resource

        def pytest_runtest_logfinish():
            resource.setrlimit(resource.RLIMIT_FSIZE, (10, resource.RLIM_INFINITY))
        """
    )
    command = [*gauntlet.PYTEST, "--triage", "--triage-report=out.json", "-pno:cacheprovider"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")
    assert "1 failing from 1 cause" in done.stdout
    assert "triage: warning: keeping the cards failed" in done.stdout
    assert "triage: warning: writing --triage-report failed" in done.stdout
    assert [*Path().glob("out.json"), *Path().rglob("*.tmp")] == []


def test_a_pipe_that_closes_during_the_run_ends_it_as_it_ends_pytest(pytester):
    pytester.makepyfile(RED)
    pytester.makeconftest(
        """
        import os

        def pytest_terminal_summary():
            reader, writer = os.pipe()
            os.close(reader)
            os.dup2(writer, 1)
        """
    )

    def run(*flags):
        command = [*gauntlet.PYTEST, *flags]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode, "pytest_error_triage" in done.stderr

    assert run("--triage", "--triage-report=conftest.py/out.md") == run()


def test_no_wait_outlasts_the_session_timeout(run_suite):
    suite = """
        import pytest
        from probe import reset

        def test_soon(): reset("soon")

        @pytest.mark.triage(delay=55)
        def test_late(): reset("late")
    """
    settings = "retry: {max_delay: 60}"
    files = {"test_it.py": suite, "triage.yaml": settings}
    run = run_suite(files, "-ptimeout", "--session-timeout=50")
    assert run.events == ["soon", "soon", "late"]
    assert "would outlast --session-timeout" in run.said


def test_a_test_may_replace_what_triage_reads(run_suite):
    suite = """
        import os, sys
        from unittest import mock
        import pytest, probe

        @pytest.mark.parametrize("environ", [lambda: {"PORT": 8080, 1: None}, mock.MagicMock])
        def test_environ(monkeypatch, request, environ):
            monkeypatch.setattr(os, "environ", environ())
            probe.reset(request.node.name)

        def test_folder(monkeypatch, tmp_path):
            monkeypatch.chdir(tmp_path)
            tmp_path.rmdir()
            probe.reset("folder")

        def test_streams(monkeypatch):
            monkeypatch.setattr(sys, "stdout", None)
            monkeypatch.setattr(sys, "stderr", None)
            probe.reset("streams")
    """
    run = run_suite({"test_it.py": suite})
    assert (run.code, len(run.recovered)) == (0, 4)


def test_reading_the_source_of_a_failure_adds_no_warning_to_the_run(pytester, triaged):
    pytester.makepyfile(
        test_it=r"""
        DIGITS = "\d+"
        def test_cleanup():
            try:
                {}["sku"]
            finally:
                raise ConnectionResetError
        def test_wrong_value():
            assert DIGITS == ""
        """
    )
    result = triaged()
    result.assert_outcomes(failed=2, warnings=1)  # the one from importing the file


def test_a_python_that_refuses_to_compare_bytes_with_text_runs_as_usual(pytester):
    pytester.makepyfile(
        """
        import os

        def test_sets_a_secret(monkeypatch):
            monkeypatch.setenv("API_TOKEN", "hunter2-hunter2")
            assert os.environ["API_TOKEN"] == ""

        def test_replaces_the_environment(monkeypatch):
            monkeypatch.setattr(os, "environ", dict(os.environ))
            assert 1 == 2
        """
    )
    flags = ("--triage", "--junitxml=out.xml", "--triage-report=out.json")
    result = pytester.run(sys.executable, "-bb", "-m", "pytest", *flags)
    result.assert_outcomes(failed=2)
    assert "BytesWarning" not in result.stdout.str() + result.stderr.str()
    assert "failed: 2 failing from 2 causes" in result.stdout.str()
    assert "hunter2" not in Path("out.json").read_text()
