"""Native code cannot write through the copy's links to the user's files."""

import importlib.util
import subprocess
import sys

import pytest

from pytest_error_triage.experiment import scratch_files
from pytest_error_triage.experiment.lab import Lab
from pytest_error_triage.experiment.world import World
from pytest_error_triage.model import Invocation

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it makes no links")

THROUGH_CTYPES = """
import ctypes, pathlib

def test_a():
    assert ctypes.CDLL(None).truncate(b".env", 0) == 0
    assert ctypes.CDLL(None).truncate(b"large.bin", 0) == 0
    assert len(pathlib.Path("huge.bin").read_bytes()) == 2000
    assert ctypes.CDLL(None).truncate(b"huge.bin", 0) == 0
    assert ctypes.CDLL(None).truncate(b"unread.bin", 0) == -1
"""
# A warm interpreter loads the library before the trial begins.
THROUGH_A_LIBRARY = """
import pathlib, markupsafe._speedups

def test_a():
    assert not any(path.is_symlink() for path in pathlib.Path().iterdir())
    assert pathlib.Path(".env").read_text() == "KEY=1"
"""


@pytest.mark.parametrize("test", [THROUGH_CTYPES, THROUGH_A_LIBRARY], ids=["ctypes", "library"])
def test_no_link_is_left_once_native_code_is_loaded(tmp_path, monkeypatch, test):
    if not importlib.util.find_spec("markupsafe._speedups"):
        pytest.skip("needs a library with a compiled part")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setattr(scratch_files, "MOST_BYTES", 100)
    monkeypatch.setattr(scratch_files, "MOST_BYTES_FOR_NATIVE_CODE", 1000)
    files = {
        ".env": "KEY=1",
        "large.bin": "x" * 200,
        "huge.bin": "x" * 2000,
        "unread.bin": "x" * 3000,
    }
    for name, text in {**files, ".gitignore": "\n".join(files), "test_a.py": test}.items():
        (tmp_path / name).write_text(text)
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)

    with Lab(tmp_path) as lab:
        for seed in range(4):
            world = World(tmp_path, Invocation(), ("test_a.py",))
            seen = lab.run(world.with_seeds(seed, hash_seed=False))
            assert seen.outcomes["test_a.py::test_a"] == "passed", seen.output
    assert {name: (tmp_path / name).read_text() for name in files} == files
