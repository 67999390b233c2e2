"""The old version of a file is what git would check out, or else is said to be unknown."""

import os
import shutil
import subprocess

import pytest

from pytest_error_triage.changes.authors import with_commit
from pytest_error_triage.changes.baselines import Baselines
from pytest_error_triage.changes.hunks import undone
from pytest_error_triage.changes.identity import for_storage, identify
from pytest_error_triage.changes.suspects import suspect_of
from pytest_error_triage.text.masking import Masker

OLD, NEW = "def rate():\n    return 1\n", "def rate():\n    return 2\n"
LOCAL = ("-c", "protocol.file.allow=always")


def compared(root, base=None, snapshot=None):
    """Compare a checkout with a commit, or with a run that was stored earlier."""
    passes = [(snapshot.identity, ["test"])] if snapshot else []
    contents = snapshot.contents if snapshot else {}
    baselines = Baselines(root, identify(root).identity, base, lambda: passes, contents.get)
    [baseline] = baselines.of(["test"])
    return baselines.changes(baseline)[0]


def green_run(root):
    return for_storage(identify(root), root, Masker({}))


def diffs(comparison):
    return {hunk.path: suspect_of(hunk).diff for hunk in comparison.hunks}


EDIT = ("- return 1", "+ return 2")


@pytest.fixture
def edited(project):
    project.write({"api/shop.py": OLD, "web/shop.py": OLD})
    project.first = project.commit()
    project.write({"api/shop.py": NEW, "web/shop.py": NEW})
    project.commit()
    return project


def test_a_blobless_clone_compares_what_it_has_and_fetches_nothing(edited, tmp_path):
    edited.write({"tax.py": "# tax\n" + OLD})
    edited.git("reset", "-q", "--soft", edited.first)
    edited.git("add", "tax.py")
    edited.git("commit", "-qm", "tax", "tax.py")
    base = edited.git("rev-parse", "HEAD")
    edited.commit()
    edited.git("config", "uploadpack.allowFilter", "true")
    clone = tmp_path / "clone"
    edited.git("clone", "-q", "--filter=blob:none", edited.root.as_uri(), clone)
    (clone / "tax.py").write_text("# tax\n" + NEW)
    packs = sorted((clone / ".git/objects/pack").iterdir())

    found = compared(clone, base)
    assert diffs(found) == {"tax.py": EDIT}
    assert set(found.unknown) == {"api/shop.py", "web/shop.py"}
    assert sorted((clone / ".git/objects/pack").iterdir()) == packs

    advice = found.problem.split("`")[1]
    subprocess.run(advice.split(), cwd=clone, check=True, capture_output=True)
    assert len(compared(clone, base).hunks) == 3


def test_a_file_outside_a_sparse_checkout_was_not_deleted(edited):
    edited.git("sparse-checkout", "set", "api")
    assert diffs(compared(edited.root, edited.first)) == {"api/shop.py": EDIT}


def test_a_hooks_variables_do_not_move_the_top_of_the_checkout(edited, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(edited.root / ".git"))
    found = compared(edited.root / "api", edited.first)
    assert diffs(found) == {"shop.py": EDIT, "../web/shop.py": EDIT}


def test_a_checkout_that_git_distrusts_gets_the_setting_to_change(edited, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    assert "safe.directory" in compared(edited.root).problem


def test_a_filtered_file_is_undone_to_its_clear_text_and_never_shown(project):
    project.commit()
    project.git("config", "filter.crypt.clean", "base64")
    project.git("config", "filter.crypt.smudge", "base64 -d")
    project.git("config", "filter.crypt.required", "true")
    project.write({".gitattributes": "*.yml filter=crypt\n", "bank.yml": "pin: 1\n"})
    project.commit()
    project.write({"bank.yml": "pin: 22\n"})
    found = compared(project.root)
    assert undone(found.hunks, found.files) == {"bank.yml": b"pin: 1\n"}
    assert diffs(found) == {"bank.yml": ()}

    project.git("config", "filter.crypt.smudge", "false")
    found = compared(project.root)
    assert (found.hunks, "filter" in found.problem) == ([], True)


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs Git LFS")
def test_lfs_gives_the_old_content_that_it_has_and_downloads_none(project, tmp_path):
    project.commit()
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.csv")
    project.write({"rates.csv": "1\n"})
    first = project.commit()
    project.write({"rates.csv": "22\n"})
    project.commit()
    assert diffs(compared(project.root, first)) == {"rates.csv": ("- 1", "+ 22")}

    project.git("clone", "-q", "--bare", ".", tmp_path / "origin")
    project.git("remote", "add", "origin", (tmp_path / "origin").as_uri())
    (project.root / ".git/lfs").rename(tmp_path / "origin/lfs")
    found = compared(project.root, first)
    assert (found.hunks, "LFS" in found.problem) == ([], True)


def test_converted_line_ends_are_kept_when_a_hunk_is_undone(project):
    project.write({".gitattributes": "*.csv text eol=crlf\n"})
    (project.root / "rates.csv").write_bytes(b"a\r\nb\r\n")
    project.commit()
    (project.root / "rates.csv").write_bytes(b"a\r\ncc\r\n")
    found = compared(project.root)
    assert undone(found.hunks, found.files) == {"rates.csv": b"a\r\nb\r\n"}


def test_a_submodule_is_compared_through_its_edits_its_commits_and_its_pin(project, tmp_path):
    library = tmp_path / "library"
    library.mkdir()
    (library / "shop.py").write_text(OLD)
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "start"]):
        project.git("-C", library, *command)
    project.commit()
    project.git(*LOCAL, "submodule", "add", "-q", library, "vendor")
    project.commit()
    before = green_run(project.root)
    steps = [
        lambda: project.write({"vendor/shop.py": NEW}),
        lambda: project.git("-C", "vendor", "commit", "-qam", "edit"),
        project.commit,
    ]
    for step in steps:
        step()
        assert identify(project.root).identity.code != before.identity.code
        assert diffs(compared(project.root, snapshot=before)) == {"vendor/shop.py": EDIT}


def test_what_was_not_stored_is_unknown_only_once_it_changes(project):
    project.commit()
    module = "TOKEN = 'ghp_{}'\n\n\n{}"
    project.write({"same.csv": "1\n", "other.csv": "2\n", "shop.py": module.format("a1" * 12, OLD)})
    before = green_run(project.root)
    project.write({"other.csv": "3\n", "shop.py": module.format("b2" * 12, NEW)})
    project.commit()
    found = compared(project.root, snapshot=before)
    assert diffs(found) == {"shop.py": EDIT}
    assert set(found.unknown) == {"other.csv", "shop.py"}


def test_no_line_of_a_credential_file_is_shown(project):
    key = "-----BEGIN EC PRIVATE KEY-----\n{}\n{}\n-----END EC PRIVATE KEY-----\n"
    names = ["deploy/.netrc", "config/secrets.yml", "prod.env", "credentials.py"]
    project.write({**dict.fromkeys(names, "a = 1\n"), "signer.txt": key.format("Q" * 64, "A")})
    project.commit()
    project.write({**dict.fromkeys(names, "a = 2\n"), "signer.txt": key.format("Q" * 64, "B")})
    project.write({"never-committed.txt": "hunter2\n"})
    found = diffs(compared(project.root))
    assert len(found) == 6
    assert [path for path, diff in found.items() if diff] == ["credentials.py"]


def test_a_huge_file_is_said_to_have_changed(project):
    project.write({"model.bin": ""})
    project.commit()
    os.truncate(project.root / "model.bin", 6_000_000)
    assert compared(project.root).problem == "model.bin has changed, but it is too large to compare"


def test_a_committed_change_has_its_commit_and_author(project):
    source = "a = 1\n#\nb = 1\n#\nc = 1\n#\nd = 1\n"
    project.write({"m.py": source})
    first = project.commit()
    project.edit("m.py", "a = 1", "a = 2")
    edit = project.commit()
    project.edit("m.py", "b = 1\n", "")
    deletion = project.commit()
    project.edit("m.py", "c = 1", "c = 2")
    hunks = compared(project.root, first).hunks
    suspects = [with_commit(project.root, suspect_of(hunk), hunks, first) for hunk in hunks]
    assert [(suspect.commit, suspect.author) for suspect in suspects] == [
        (edit, "tests"),
        (deletion, "tests"),
        ("", ""),
    ]


def test_a_run_of_the_same_code_on_another_python_stays_a_baseline_of_its_own(edited):
    now = identify(edited.root).identity
    on_old_python = now._replace(id="old", python="3.9.1")
    passes = [(now, ["passes_on_both"]), (on_old_python, ["fails_on_the_new"])]
    baselines = Baselines(edited.root, now, None, lambda: passes, {}.get)
    [baseline] = baselines.of(["fails_on_the_new"])
    assert baselines.changes(baseline)[0].python.was == "3.9.1"
