import os
import subprocess
import sys
import sysconfig
import venv

import pytest

from pytest_error_triage.experiment.edits import Change
from pytest_error_triage.experiment.scratch import Scratch
from pytest_error_triage.repair import programs

FINDER = """\
import sys, importlib.util
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "shop":
            return importlib.util.spec_from_file_location(name, {!r})
sys.meta_path.insert(0, Finder)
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
    (site / "finder.py").write_text(FINDER.format(str(root / "src/shop/__init__.py")))
    (site / "shop.pth").write_text(str(root / "src") if kind == "path" else "import finder")
    scratch = Scratch(root, root.with_name("scratch"))
    scratch.show({"src/shop/cart.py": Change(b"", b"print('copy')\n")})
    argv = [scripts / "python", "-c", "import shop.cart"]
    assert subprocess.check_output(argv, text=True).strip() == "project"
    assert subprocess.check_output(argv, text=True, env=os.environ | scratch.env).strip() == "copy"
    assert not (scratch.root / ".venv").exists()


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
    assert programs.call(argv, tmp_path, 0.1) == "stopped after 0.1 s"
