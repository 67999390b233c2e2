import os
import subprocess
import sys
import sysconfig
import time
import venv
from pathlib import Path

import pytest

from pytest_error_triage.experiment import processes, scratch_files
from pytest_error_triage.experiment.lab import Lab
from pytest_error_triage.experiment.scratch import Scratch
from pytest_error_triage.experiment.world import World
from pytest_error_triage.model import Invocation
from pytest_error_triage.system.edits import Change

FINDER = """\
import sys, importlib.util
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "shop":
            return importlib.util.spec_from_file_location(name, {0!r} + "/__init__.py")
        if name == "shop.cart":  # as setuptools' finder does
            return importlib.util.spec_from_file_location(name, {0!r} + "/cart.py")
sys.meta_path.append(Finder)
"""


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project/src/shop").mkdir(parents=True)
    (tmp_path / "project/src/shop/__init__.py").touch()
    (tmp_path / "project/src/shop/cart.py").write_text("print('project')\n")
    (tmp_path / "scratch").mkdir()
    return tmp_path / "project"


@pytest.mark.parametrize("kind", ["path", "finder"])
def test_the_copy_is_what_an_editable_install_imports(root, kind):
    venv.create(root / ".venv", symlinks=os.name != "nt")
    places = {"base": str(root / ".venv"), "platbase": str(root / ".venv")}
    scheme = "nt" if os.name == "nt" else "posix_prefix"
    site, scripts = (root / sysconfig.get_path(n, scheme, places) for n in ("purelib", "scripts"))
    (site / "finder.py").write_text(FINDER.format(str(root / "src/shop")))
    (site / "shop.pth").write_text(str(root / "src") if kind == "path" else "import finder")
    scratch = Scratch(root, root.with_name("scratch"))
    scratch.show({"src/shop/cart.py": Change(b"", b"print('copy')\n")})
    argv = [scripts / "python", "-c", "import shop.cart"]
    assert subprocess.check_output(argv, text=True).strip() == "project"
    assert subprocess.check_output(argv, text=True, env=os.environ | scratch.env).strip() == "copy"
    assert not (scratch.root / ".venv").exists()
    scratch.show({"src/shop/cart.py": Change(b"", None), "src/shop/new.py": Change(None, b"")})
    argv[-1] = "import shop.new, shop.cart"
    ran = subprocess.run(argv, capture_output=True, text=True, env=os.environ | scratch.env)
    assert "No module named 'shop.cart'" in ran.stderr


def test_a_deleted_package_leaves_no_folder_and_comes_back(root):
    scratch = Scratch(root, root.with_name("scratch"))
    scratch.show({f"src/shop/{name}.py": Change(b"", None) for name in ("__init__", "cart")})
    assert list(scratch.root.iterdir()) == []
    scratch.show({})
    assert (scratch.root / "src/shop/cart.py").read_text() == "print('project')\n"


WRITER = """
import pathlib, sqlite3, subprocess, _version

def test_writes():
    assert pathlib.Path(".env").read_text() == "KEY=1"
    with open(".env", "a") as file:
        file.write("2")
    pathlib.Path("data/large.bin").write_bytes(b"")
    pathlib.Path("data/new.bin").touch()
    sqlite3.connect("data/dev.db").execute("CREATE TABLE t (n)")
    subprocess.run("echo x | tee -a out.log data/other.bin && git add -A", shell=True, check=True)
"""


def test_ignored_files_can_be_read_but_no_secret_or_bulk_is_copied_or_changed(root, monkeypatch):
    monkeypatch.setattr(scratch_files, "MOST_BYTES", -1)
    monkeypatch.setattr(scratch_files, "MOST_ENTRIES", 5)
    files = {".env": "KEY=1", "_version.py": "#" * 200, "out.log": "", "data/other.bin": "x" * 200}
    files["data/dev.db"] = ""
    files |= {"data/large.bin": "x" * 200, **{f"crowd/{n}": "" for n in range(6)}}
    files[".gitignore"] = "\n".join(path.partition("/")[0] for path in files)
    for path, text in {**files, "test_a.py": WRITER}.items():
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_text(text)
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    monkeypatch.setenv("GIT_DIR", str(root / ".git"))

    def state():
        return {file: file.read_bytes() for file in root.rglob("*") if file.is_file()}

    before = state()
    with Lab(root) as lab:
        scratch = lab.scratch
        links = {file.name for file in scratch.root.rglob("*") if file.is_symlink()}
        assert links == {".env", "dev.db", "large.bin", "other.bin", "out.log"}
        assert scratch.left_out == ["crowd/"]
        scratch.show({}, links=False)
        assert not any(file.is_symlink() for file in scratch.root.rglob("*"))
        assert scratch.edits() == {}
        seen = lab.run(World(root, Invocation(), ("test_a.py",)))
        assert seen.outcomes["test_a.py::test_writes"] == "passed", seen.output
    assert state() == before
    assert not scratch.root.exists()


def test_a_project_inside_a_checkout_gets_the_files_above_it(root):
    for name in (".env", "shared.json", "notes.txt"):
        (root / name).write_text("kept")
    subprocess.run("git init -q && git add shared.json src", shell=True, cwd=root, check=True)
    scratch = Scratch(root / "src/shop", root.with_name("scratch"))
    top = scratch.root.parents[1]
    scratch.show({"../../shared.json": Change(b"kept", b"undone")})
    assert sorted(file.name for file in top.iterdir()) == [".env", ".git", "shared.json", "src"]
    assert ((top / "shared.json").read_text(), scratch.edits()) == ("undone", {})
    argv = [sys.executable, "-c", "open('../../.env', 'a').write('!')"]
    subprocess.run(argv, cwd=scratch.root, env=os.environ | scratch.env, check=True)
    assert ((top / ".env").read_text(), (root / ".env").read_text()) == ("kept!", "kept")
    with pytest.raises(ValueError, match="outside the copy"):
        scratch.show({"../../../a": Change(None, b"")})


def test_the_copy_goes_when_its_process_is_killed(root):
    script = (
        "import sys, pathlib; from pytest_error_triage.experiment.scratch import scratch_copy\n"
        "with scratch_copy(pathlib.Path(sys.argv[1])) as s: print(s.root, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script, root], **pipes) as process:
        copy = Path(process.stdout.readline().strip())
        assert (copy / "src/shop/cart.py").exists()
        process.kill()
        process.wait()
    deadline = time.monotonic() + 60
    while copy.parents[1].exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not copy.parents[1].exists()


def test_no_link_leads_out_of_the_copy(root):
    outside = root.with_name("outside")
    outside.mkdir()
    (outside / "a.py").write_text("kept")
    (root / "out").symlink_to(outside)
    (root / "up").symlink_to(root.parent)
    (root / "in.py").symlink_to(root / "src/shop/cart.py")
    scratch = Scratch(root, root.with_name("scratch"))
    (scratch.root / "out/a.py").write_text("changed")
    (scratch.root / "in.py").write_text("changed")
    assert (outside / "a.py").read_text() == "kept"
    assert "project" in (root / "in.py").read_text()
    assert list(scratch.edits()) == ["out/a.py", "src/shop/cart.py"]


def test_what_a_run_left_behind_is_gone_before_the_next(root):
    scratch = Scratch(root, root.with_name("scratch"))
    (scratch.root / "made").mkdir()
    (scratch.root / "made/marker").touch()
    (scratch.root / "src/shop/cart.py").unlink()
    scratch.show({})
    assert (scratch.root / "src/shop/cart.py").exists()
    assert not (scratch.root / "made").exists()


def test_a_program_is_stopped_at_its_time_limit(tmp_path):
    argv = [sys.executable, "-c", "import time; time.sleep(60)"]
    assert processes.call(argv, tmp_path, 0.1) == "stopped after 0.1 s"


def test_bytecode_is_kept_in_the_copy_alone_where_python_was_told_to_keep_none(root, monkeypatch):
    library = root.with_name("library")
    library.mkdir()
    (library / "outside.py").touch()
    (library / "outside_plugin.py").touch()
    (root / "pytest.ini").write_text("[pytest]\npythonpath = src")
    source = "import outside, shop.cart\npytest_plugins = ['outside_plugin']\ndef test_it(): pass"
    (root / "test_it.py").write_text(source)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("PYTHONPATH", str(library))
    world = World(root, Invocation(), ("test_it.py::test_it",))
    with Lab(root) as lab:
        for run in (lab.run, lab.run, lab.run_in_place):
            assert run(world).with_outcome("passed") >= {"test_it.py::test_it"}
        cached = {file.name.partition(".")[0] for file in lab.scratch.root.rglob("*.pyc")}
    assert cached == {"__init__", "cart", "test_it"}
    assert not [*root.rglob("__pycache__"), *library.rglob("__pycache__")]


def test_what_a_pytest_that_cannot_start_prints_names_the_project(root):
    (root / "conftest.py").write_text("def pytest_configure(unknown): pass")
    with Lab(root) as lab:
        seen = lab.run(World(root, Invocation()))
    assert f"Plugin {str(root / 'conftest.py')!r}" in seen.output
