import os
import subprocess

import pytest

from pytest_error_triage.repair.push import KeptLocal, push
from pytest_error_triage.system.edits import Change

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


def test_a_hooks_variables_do_not_lead_to_another_repository(git, tmp_path, monkeypatch):
    with monkeypatch.context() as in_a_hook:
        in_a_hook.setenv("GIT_DIR", str(tmp_path / "another"))
        pushed = push(tmp_path / "app", REPAIR, "Repair")
    assert git(f"show {pushed}:app/a.py") == "new\n"


def test_uncommitted_edits_are_not_published(git, tmp_path):
    with pytest.raises(KeptLocal, match="uncommitted edits"):
        push(tmp_path / "app", {"a.py": Change(b"mine\n", b"new\n")}, "Repair")
    assert "triage" not in git("ls-remote origin")


def test_unpushed_commits_are_not_published(git, tmp_path):
    git("commit --allow-empty -m private")
    with pytest.raises(KeptLocal, match="commits that are not on origin"):
        push(tmp_path / "app", REPAIR, "Repair")
    assert "triage" not in git("ls-remote origin")


def script(file, text):
    file.write_text(f"#!/bin/sh\n{text}\n")
    file.chmod(0o755)


@pytest.mark.parametrize(
    ("hook", "text"),
    [
        ("pre-commit", "git diff --cached --quiet -- '*.py'"),
        ("pre-commit", "touch more.txt && git add more.txt"),
        ("commit-msg", 'grep -q TICKET "$1"'),
        ("pre-push", "read -r _ new _; git diff --quiet main $new -- '*.py'"),
    ],
)
def test_a_hook_sees_the_repair_and_can_refuse_it(git, tmp_path, hook, text):
    script(tmp_path / ".git/hooks" / hook, text)
    with pytest.raises(KeptLocal, match=r"hook|push failed"):
        push(tmp_path / "app", REPAIR, "Repair")
    assert "triage" not in git("ls-remote origin")


def test_the_commit_is_made_as_the_users_own_would_be(git, tmp_path):
    (tmp_path / "app/a.py").write_bytes(b"old\r\n")
    git("commit -am crlf")
    git("push origin main")
    script(tmp_path / ".git/hooks/commit-msg", 'echo Change-Id >> "$1"')
    sign = "cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED D\\n' >&2; echo signature"
    script(tmp_path / ".git/signer", sign)
    for setting in (
        "core.autocrlf true",
        "commit.gpgSign true",
        f"gpg.program {tmp_path}/.git/signer",
    ):
        git(f"config {setting}")
    git("branch triage")
    branch = push(tmp_path / "app", {"a.py": Change(b"old\r\n", b"old\r\nnew\r\n")}, "Repair\n")
    assert git(f"diff --numstat main {branch}").split() == ["1", "0", "app/a.py"]
    assert {"gpgsig", "Change-Id"} <= set(git(f"cat-file commit {branch}").split())


@pytest.mark.parametrize("moved_on", [False, True])
def test_a_shallow_checkout_without_branches_can_push(git, tmp_path, moved_on):
    git("commit --allow-empty -m second")
    git("push origin main")
    head = git("rev-parse HEAD").strip()
    git("init ci")
    git(f"-C ci remote add origin {(tmp_path / '.git/remote').as_uri()}")
    git(f"-C ci fetch --depth=1 origin {head}")
    git(f"-C ci checkout --detach {head}")
    if moved_on:
        git("commit --allow-empty -m third")
        git("push origin main")
    branch = push(tmp_path / "ci/app", REPAIR, "Repair")
    assert branch.removeprefix("origin/") in git("ls-remote origin")
