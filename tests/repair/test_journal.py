import os
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pytest_error_triage.config.settings import Paths
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.repair import journal
from pytest_error_triage.system.edits import Change, content

FOLDERS = ["src", "..", ".", "vendor", "out", "alias", "env", ".git", ".github", "secrets", "docs"]
NAMES = ["a.py", "link.py", ".env", "triage.yaml"]


def files(top):
    found = (Path(folder, name) for folder, _, names in os.walk(top) for name in names)
    return {file: file.read_bytes() for file in found if not file.is_symlink()}


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.sampled_from(FOLDERS), max_size=2), st.sampled_from(NAMES))
@example([], "a.py")
def test_no_path_outside_the_allowed_ones_is_ever_written(folders, name):
    with tempfile.TemporaryDirectory() as folder:
        top = Path(folder).resolve()
        root, src = top / "project", top / "project/src"
        for made in (src / "vendor", src / "env", root / "docs", top / "outside", top / "state"):
            made.mkdir(parents=True)
        (src / "env/pyvenv.cfg").touch()
        (top / "outside/a.py").touch()
        (src / "out").symlink_to(top / "outside")
        (src / "alias").symlink_to(root / "docs")
        (src / "link.py").symlink_to(top / "outside/a.py")
        before, path = files(top), "/".join(["src", *folders, name])
        allowed = Paths(("src/",), ("src/vendor/", "!.env"))
        with suppress(Refusal):
            changes = {path: Change(content(root / path), b"new")}
            journal.apply(root, top / "state", changes, allowed, {})
        written = [f for f, data in files(top).items() if before.get(f) != data == b"new"]
        assert written or folders or name != "a.py"
        for file in written:
            parts = file.relative_to(src).parts
            assert parts[0] not in ("vendor", "env")
            assert not {".git", ".github", "secrets", ".env", "triage.yaml"} & set(parts)


@pytest.fixture
def changes(tmp_path):
    for name in ("a.py", "b.py"):
        (tmp_path / name).write_bytes(b"old")
    return dict.fromkeys(("a.py", "b.py"), Change(b"old", b"new"))


def test_an_interrupt_between_two_files_leaves_both_as_they_were(tmp_path, changes, monkeypatch):
    def interrupted(file, data, replace=journal.replace_file, **options):
        if file.name == "b.py":
            raise KeyboardInterrupt
        replace(file, data)

    monkeypatch.setattr(journal, "replace_file", interrupted)
    with pytest.raises(KeyboardInterrupt):
        journal.apply(tmp_path, tmp_path, changes, Paths(), {})
    assert list(files(tmp_path).values()) == [b"old", b"old"]


def test_undo_does_not_overwrite_later_edits(tmp_path, changes):
    journal.apply(tmp_path, tmp_path, changes, Paths(), {})
    (tmp_path / "b.py").write_bytes(b"mine")
    with pytest.raises(Refusal, match="has changed since the repair"):
        journal.undo(tmp_path, tmp_path, Paths())
    assert [content(tmp_path / name) for name in changes] == [b"new", b"mine"]
