"""What makes two runs the same code, and what is stored of it."""

import json
import subprocess
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_error_triage.changes.credentials import with_secrets, without_secrets
from pytest_error_triage.changes.identity import copies_to_keep, for_storage, identify
from pytest_error_triage.text.masking import Masker

KEY = "-----BEGIN PRIVATE KEY-----\nMC4CAQAwBQYDK2VwBCIEIb7Tq0Xw3Ls9\n-----END PRIVATE KEY-----\n"


def stored(root):
    identity, contents = for_storage(identify(root), root, Masker({}))
    return {edit.path: contents[edit.digest] for edit in identity.edits if edit.digest in contents}


@pytest.fixture
def cluttered(project, tmp_path):
    """Has an uncommitted file of each kind, all with different contents."""
    tracked = ["shop.py", "rates.csv", "vault.txt", ".npmrc"]
    project.write({**dict.fromkeys(tracked, ""), ".gitattributes": "vault* filter=crypt\n"})
    project.first = project.commit()
    untracked = ["new.py", "notes.txt", "db.cnf", "vault_keys.py"]
    project.write({name: f"# {name}\n" for name in tracked + untracked})
    (tmp_path / "outside.py").write_text("# outside\n")
    (project.root / "link.py").symlink_to(tmp_path / "outside.py")
    project.paths = [*tracked, *untracked, "link.py"]
    return project


def test_only_modules_and_tracked_files_are_stored(cluttered):
    cluttered.write({"signing.py": f'KEY = """{KEY}"""\n'})
    assert set(stored(cluttered.root)) == {"shop.py", "rates.csv", "new.py"}
    digests = dict(identify(cluttered.root).identity.edits)
    assert all(digests[path] for path in cluttered.paths)


@pytest.mark.parametrize("commit_is_lost", [False, True])
def test_a_migration_keeps_what_a_new_run_would(cluttered, commit_is_lost):
    commit = "1" * 40 if commit_is_lost else cluttered.first
    kept = copies_to_keep(cluttered.root, commit, [*cluttered.paths, "../../elsewhere.py"])
    assert kept == {"shop.py", "rates.csv", "new.py"}


def test_a_module_is_stored_without_its_secret_lines(project):
    project.commit()
    source = "USER = 'ada'\nDSN = 'postgres://ada:x81LqPz0Wm@db/shop'\nRATE = 2\n"
    project.write({"settings.py": source})
    copy = stored(project.root)["settings.py"]
    assert b"x81LqPz0Wm" not in copy
    assert with_secrets(copy, [source.replace("2", "3").encode()]) == source.encode()


pieces = [b"a = 1\n", b"\r\n", b"\xff\n", b"# \x0c\n", b"password = 'Zk29xQ7vLm41'\r\n"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(pieces)).map(b"".join))
def test_withheld_lines_hold_no_secret_and_come_back_from_the_file(data):
    copy = without_secrets(data, Masker({}))
    assert b"Zk29xQ7vLm41" not in copy
    assert with_secrets(copy, [data]) == data


def test_reports_and_downloads_are_not_other_code_but_data_is(project):
    project.write({"test_it.py": "def test_it():\n    assert 0\n"})
    project.commit()
    clean = identify(project.root).identity.code
    project.run("--junitxml=results/unit.xml")
    for name in ("ci.json", "ci.md", "ci.html"):
        project.command("junit", "results/unit.xml", f"--report=results/{name}")
    zipfile.ZipFile(project.root / "artifact.zip", "w").close()
    assert len(list((project.root / "results").iterdir())) == 4
    assert identify(project.root).identity.code == clean
    project.write({"results/orders.xml": "<orders/>\n"})
    assert identify(project.root).identity.code != clean


@pytest.mark.parametrize("under_git", [True, False])
def test_an_edit_in_an_editable_package_is_a_suspect_and_is_not_stored(
    project, tmp_path, monkeypatch, under_git
):
    library, site = tmp_path / "library", tmp_path / "site-packages"
    (site / "rates-1.dist-info").mkdir(parents=True)
    origin = {"url": library.as_uri(), "dir_info": {"editable": True}}
    (site / "rates-1.dist-info/direct_url.json").write_text(json.dumps(origin))
    library.mkdir()
    (library / "rates.py").write_text("def vat():\n    return 20\n")
    if under_git:
        subprocess.run(["git", "init", "-q", library], check=True)
        project.git("-C", library, "add", "-A")
        project.git("-C", library, "commit", "-qm", "start")
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", f"{site}:{library}")
    project.write({"test_it.py": "import rates\ndef test_vat():\n    assert rates.vat() == 20\n"})
    project.commit()
    before = identify(project.root).identity.code
    assert project.run() == 0

    (library / "rates.py").write_text("def vat():\n    return 21\n")
    assert identify(project.root).identity.code != before
    assert stored(project.root) == {}
    assert project.run() == 1
    if under_git:
        assert project.suspects()["test_vat"].endswith("/library/rates.py:2")
    else:
        assert project.suspects() == {"test_vat": None}
        assert "was not stored" in project.report["notes"][0]


def test_a_result_that_follows_an_ignored_env_file_is_no_flake(project):
    test = "import pathlib\ndef test_it(): assert 'EUR' in pathlib.Path('.env').read_text()\n"
    project.write({"test_it.py": test, ".git/info/exclude": ".env\n", ".env": "CURRENCY=EUR\n"})
    project.git("init", "-q")
    project.commit()
    assert project.run() == 0
    project.write({".env": "CURRENCY=USD\n"})
    assert project.run() == 1
    assert not project.report["causes"][0]["tests"][0]["flaky"]
    assert json.loads(project.command("flaky", "--json").stdout.str()) == []


def test_a_pass_with_a_switch_of_the_project_resolves_nothing_and_makes_no_flake(
    project, monkeypatch
):
    test = "import os\ndef test_it(): assert 1 + len(os.getenv('FAST_SHOP_PURE', '')) == 2\n"
    project.write({"test_it.py": test, "site/fast_shop-1.0.dist-info/direct_url.json": "{}"})
    project.commit()
    monkeypatch.setenv("PYTHONPATH", str(project.root / "site"))
    monkeypatch.syspath_prepend(project.root / "site")
    assert project.run() == 1
    with monkeypatch.context() as switched:
        switched.setenv("FAST_SHOP_PURE", "1")
        assert project.run() == 0
    assert "test_it" in project.command("list").stdout.str()
    assert json.loads(project.command("flaky", "--json").stdout.str()) == []

    project.edit("test_it.py", "1 + ", "2 + ")
    monkeypatch.setenv("FAST_SHOP_BUILD_ID", "4711")
    assert project.run() == 0
    assert "test_it" not in project.command("list").stdout.str()
