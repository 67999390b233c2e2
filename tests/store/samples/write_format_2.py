"""Write the samples of store format 2. Run it with commit 5330279 installed.

Besides the store, it keeps what that release's commands printed for it.
"""

import shutil
import subprocess

import write_format_1
from write_format_1 import ENVIRONMENT, PROJECT, run, run_suite

SAMPLES = write_format_1.SAMPLES.with_name("format-2")


def git(*arguments):
    author = ["-c", "user.name=shop", "-c", "user.email=shop@example.invalid"]
    subprocess.run(["git", *author, *arguments], cwd=PROJECT, env=ENVIRONMENT, check=True)


if __name__ == "__main__":
    PROJECT.mkdir()
    SAMPLES.mkdir(exist_ok=True)
    (PROJECT / "pytest.ini").touch()
    git("init", "-q", "-b", "main")
    git("add", "-A")
    git("commit", "-qm", "start")
    # That release copied this file into the store.
    (PROJECT / ".netrc").write_text("machine shop.test login ci password Zq81LmPw0cXr\n")
    run_suite(0)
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
