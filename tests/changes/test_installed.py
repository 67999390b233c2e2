"""A run on an installed copy that lacks the last edit says nothing of the checkout."""

import json
import shutil

import pytest

TESTS = "import shop\ndef test_double(): assert shop.double(3) == 6\n"
NOTE = "without the last edit to"


@pytest.fixture
def install(project, tmp_path, monkeypatch):
    """Give a function that installs a package of the project as a copy, as tox does."""
    site = tmp_path / "site-packages"
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.setenv("COLUMNS", "200")

    def install(package):
        shutil.copytree(project.root / package, site / "shop", dirs_exist_ok=True)
        metadata = site / "shop-1.0.dist-info"
        metadata.mkdir(exist_ok=True)
        (metadata / "RECORD").write_text("shop/__init__.py,,\nshop/core.py,,\nshop/version.py,,\n")
        origin = {"url": project.root.as_uri(), "dir_info": {}}
        (metadata / "direct_url.json").write_text(json.dumps(origin))
        (site / "shop/version.py").write_text("VERSION = 'written by the build'\n")

    return install


def make_shop(project, package):
    files = {
        f"{package}/__init__.py": "from shop.core import double\n",
        f"{package}/core.py": "def double(x):\n    return x * 2\n",
        f"{package}/version.py": "VERSION = None\n",
        "tests/test_shop.py": TESTS,
    }
    project.write(files)
    project.commit()


def test_a_pass_of_an_outdated_copy_is_no_baseline_and_no_sign_of_flakiness(project, install):
    make_shop(project, "src/shop")
    install("src/shop")
    assert project.run() == 0
    assert NOTE not in project.printed

    project.edit("src/shop/core.py", "x * 2", "x * 3")
    assert project.run() == 0
    assert f"{NOTE} src/shop/core.py." in project.printed

    install("src/shop")
    assert project.run() == 1
    assert project.suspects() == {"test_double": "src/shop/core.py:2"}
    assert "flaky" not in project.printed
    assert NOTE not in project.printed


def test_a_failure_of_an_outdated_copy_is_not_laid_at_the_mended_source(project, install):
    make_shop(project, "src/shop")
    project.edit("src/shop/core.py", "x * 2", "x * 3")
    install("src/shop")
    project.edit("src/shop/core.py", "x * 3", "x + x")

    assert project.run() == 1
    assert project.suspects() == {"test_double": None}
    assert NOTE in project.printed
    assert NOTE in project.command("retry", "--all").stdout.str()
    assert "it passes on the source" in project.blame()["test_double"]

    install("src/shop")
    assert project.run() == 0
    assert json.loads(project.command("flaky", "--json").stdout.str()) == []


def test_an_outdated_copy_that_the_checkout_hides_does_not_matter(project, install):
    make_shop(project, "shop")
    install("shop")
    project.edit("shop/core.py", "x * 2", "x * 3")
    assert project.run("-o", "pythonpath=.") == 1
    assert project.suspects() == {"test_double": "shop/core.py:2"}
    assert NOTE not in project.printed


def test_errors_in_the_copy_that_tox_has_installed_are_judged_as_the_projects_own(
    project, monkeypatch
):
    source = """
        import warnings

        def old():
            warnings.warn("use new()", DeprecationWarning)

        def pay():
            try:
                raise ConnectionResetError(104, "Connection reset by peer")
            except OSError:
                return {}["total"]
    """
    tests = "import shop\ndef test_old(): shop.old()\ndef test_pay(): shop.pay()\n"
    project.write({"src/shop/__init__.py": source, "tests/test_shop.py": tests})
    site = project.root / ".tox/py/lib/python3/site-packages"
    shutil.copytree(project.root / "src", site)

    def causes_when_imported_from(folder):
        monkeypatch.setenv("PYTHONPATH", str(folder))
        project.run("-Werror", "--triage-state=off", "--triage-delay=0")
        return [(c["category"], c["where"], c["summary"]) for c in project.report["causes"]]

    from_source = causes_when_imported_from(project.root / "src")
    assert len(from_source) == 2
    assert causes_when_imported_from(site) == from_source
