import os
import subprocess
import sys
import zipfile

import pytest

from pytest_error_triage.experiment.upgrades.environment import Environments, installed_in


@pytest.fixture
def run(shop, tmp_path):
    """Run code in an environment without some packages, and with the contents of some wheels."""

    def run(code, without=(), wheels=(), flags=()):
        added = []
        for wheel in wheels:
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(tmp_path / "cache" / wheel.stem)
            added += installed_in(tmp_path / "cache" / wheel.stem)
        environments = Environments(shop.root, tmp_path / "made", tmp_path / "cache")
        made = environments.make(without, added)
        env = {**os.environ, **made.env, "PYTHONDONTWRITEBYTECODE": ""}
        command = [made.python, *flags, "-c", code]
        done = subprocess.run(command, env=env, cwd=shop.root, capture_output=True, text=True)
        return (done.stdout + done.stderr).strip().splitlines()[-1]

    return run


@pytest.mark.parametrize("shared", [{}, {"acme/__init__.py": ""}], ids=["native", "regular"])
def test_one_member_of_a_namespace_is_replaced_and_the_others_stay(shop, run, shared):
    old = shop.publish("acme_tax", "1", {"acme/tax/__init__.py": "v = 1"})
    shop.install("acme_tax", "2", {"acme/tax/__init__.py": "v = 2", "acme/tax/new.py": ""})
    shop.install("acme_mail", "5", {"acme/mail.py": "v = 5", **shared})
    code = """
import acme.tax, acme.mail, importlib.metadata as m, importlib.util as u
print(acme.tax.v, acme.mail.v, m.version("acme-tax"), u.find_spec("acme.tax.new"))
"""
    assert run(code, ["acme-tax"], [old]) == "1 5 1 None"


def test_a_removed_package_leaves_no_folder_that_could_be_imported(shop, run):
    shop.install("rates", "2")
    subprocess.run([sys.executable, "-m", "compileall", "-q", shop.site], check=True)
    assert "No module named 'rates'" in run("import rates", ["rates"])


def test_an_editable_install_and_the_plugin_are_still_found(shop, run):
    shop.write({"src/cart.py": ""})
    shop.install("cart", "1", {"cart.pth": str(shop.root / "src")})
    code = "import cart, pytest_error_triage.plugin; print(cart.__file__)"
    assert run(code) == str(shop.root / "src" / "cart.py")


@pytest.mark.parametrize("flags", [(), ("-I",)])
def test_nothing_is_written_through_the_links(shop, run, tmp_path, flags):
    shop.install("rates", "2", {"rates/__init__.py": "", "rates/table.txt": "kept"})
    old = shop.publish("tax", "1", {"tax/__init__.py": "", "tax/table.txt": "kept"})
    code = """
import pathlib, shutil, rates, tax
refused = 0
for package in (rates, tax):
    table = pathlib.Path(package.__file__).with_name("table.txt")
    for write in (
        lambda: table.write_text("lost"),
        lambda: table.resolve().open("a"),
        lambda: table.with_name("new").mkdir(),
        lambda: table.rename("moved"),
        table.unlink,
    ):
        try:
            write()
        except PermissionError:
            refused += 1
    table.parent.mkdir(exist_ok=True)
pathlib.Path("own.txt").write_text(table.read_text())
print(refused)
"""
    assert run(code, wheels=[old], flags=flags) == "10"
    assert sorted(os.listdir(shop.site / "rates")) == ["__init__.py", "table.txt"]  # noqa: PTH208
    assert (shop.root / "own.txt").read_text() == "kept"


@pytest.mark.skipif(os.name == "nt", reason="a launcher has its interpreter built in")
def test_a_script_that_a_test_starts_has_the_old_version_too(shop, run):
    old = shop.publish("rates", "1", "v = 1")
    shop.install("rates", "2", "v = 2")
    shop.write({"test_a.py": "import rates\ndef test_it():\n    assert rates.v == 1"})
    code = "import subprocess; subprocess.run(['pytest', '-q'])"
    assert "1 passed" in run(code, ["rates"], [old])
