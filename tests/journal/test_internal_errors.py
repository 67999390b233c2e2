"""A run is still told of where pytest, or triage itself, has failed."""

from pathlib import Path


def test_a_workers_internal_error_is_the_cause_and_not_xdists_assertion(project):
    body = "import os; return {}['rank'] if 'PYTEST_XDIST_WORKER' in os.environ else None"
    project.write(
        {
            "test_a.py": "def test_a(): pass",
            "conftest.py": f"def pytest_runtest_logfinish():\n    {body}\n",
        }
    )
    project.run("-pxdist", "-n1")  # xdist itself may end with status 0
    assert project.report()["result"] == "failed"
    [cause] = project.report()["causes"]
    assert "'rank'" in cause["summary"]
    assert cause["where"] == "conftest.py:2"
    assert project.command("junit", "out.xml").ret == 1


OUT_OF_MEMORY_AT_THE_END = """
    from pytest_error_triage.store.recording import Recording

    def pytest_sessionstart():
        def add_run(*arguments):
            raise MemoryError

        Recording.add_run = add_run
"""


def test_a_run_that_lacks_the_memory_to_be_recorded_keeps_its_journal(project):
    test = "def test_a(): assert 1 == 2"
    project.write({"conftest.py": OUT_OF_MEMORY_AT_THE_END, "test_a.py": test})
    process = project.start()
    assert "MemoryError" in process.communicate(timeout=90)[0]
    assert process.returncode == 1
    assert list(project.causes(project.stored_report())) == ["test_a"]
    assert not any(Path(".triage/journals").iterdir())
