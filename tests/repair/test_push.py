import os
import subprocess

import pytest

from pytest_error_triage.experiment.edits import Change
from pytest_error_triage.repair.push import KeptLocal, push

REPAIR = {"a.py": Change(b"old\n", b"new\n")}


@pytest.fixture
def git(tmp_path, monkeypatch):
    """A clone whose project is in the folder `app`."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
    (tmp_path / "app").mkdir()
    (tmp_path / "app/a.py").write_bytes(b"old\n")

    def git(words):
        return subprocess.check_output(["git", *words.split()], cwd=tmp_path, text=True)

    for words in ("init -b main", "add app", "commit -m start", "init --bare .git/remote"):
        git(words)
    git(f"remote add origin {tmp_path}/.git/remote")
    git("push origin main")
    return git


def test_only_the_repair_is_pushed_and_the_users_state_is_kept(git, tmp_path):
    (tmp_path / "staged.txt").touch()
    git("add staged.txt")
    before = git("status --short --branch")
    branch = push(tmp_path / "app", REPAIR, "Repair")
    assert git(f"diff --name-only main {branch}") == "app/a.py\n"
    assert git(f"show {branch}:app/a.py") == "new\n"
    assert git("status --short --branch") == before


def test_uncommitted_edits_are_not_published(git, tmp_path):
    with pytest.raises(KeptLocal, match="uncommitted edits"):
        push(tmp_path / "app", {"a.py": Change(b"mine\n", b"new\n")}, "Repair")
    assert "triage" not in git("ls-remote origin")


def test_unpushed_commits_are_not_published(git, tmp_path):
    git("commit --allow-empty -m private")
    with pytest.raises(KeptLocal, match="commits that are not on origin"):
        push(tmp_path / "app", REPAIR, "Repair")
    assert "triage" not in git("ls-remote origin")
