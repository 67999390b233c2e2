import json
import shutil

import pytest

from pytest_error_triage.changes.packages import Upgrade
from pytest_error_triage.experiment.upgrades.permission import Permission
from pytest_error_triage.model import Package, RunIdentity

PRIVATE = "https://packages.example.invalid/simple"
LOCKED = '[[package]]\nname = "rates"\nversion = "1"\n'


def objection(shop, baseline, name="rates", was="1", now="2"):
    return Permission(shop.root, shop.store, baseline).objection(
        Upgrade(name, was, now, frozenset())
    )


def from_ci(commit):
    return RunIdentity("ab" * 16, 1, commit, packages=(Package("rates", "1"),))


def test_a_version_from_this_machine_may_be_fetched_and_an_imported_one_may_not(shop):
    shop.install("rates", "1")
    shop.commit({"test_a.py": "def test_it(): pass"})
    assert shop.pytest("--triage-state=off", "--junitxml=ci.xml") == 0
    assert shop.cli("import", "ci.xml").returncode == 0
    [(imported, _)] = shop.store.baselines()
    assert ("rates", "1") in imported.packages
    assert "only an imported run" in objection(shop, imported)

    assert shop.pytest() == 0
    own = shop.store.baselines()[0][0]
    assert objection(shop, own) == ""
    assert "only an imported run" in objection(shop, own, was="0.5")


def test_a_lock_vouches_for_an_imported_version_only_from_our_own_history(shop):
    shop.commit({"requirements.txt": "rates==0.9\n"})
    shop.git("checkout", "-b", "fork")
    forked = shop.commit({"requirements.txt": "rates==1\n# theirs\n"})
    shop.git("checkout", "main")
    ours = shop.commit({"requirements.txt": "rates==1\n"})
    shop.commit({"requirements.txt": "rates==2\n"})
    assert objection(shop, from_ci(ours)) == ""
    assert "only an imported run" in objection(shop, from_ci(forked))


@pytest.mark.parametrize(
    ("file", "text", "place"),
    [
        ("requirements.txt", "./vendor/rates-1-py3-none-any.whl", "a local path"),
        ("requirements.txt", "rates @ git+https://example.invalid/rates", "a repository"),
        ("uv.lock", LOCKED + 'source = {url = "https://example.invalid/r.whl"}', "a URL"),
        ("pyproject.toml", '[tool.uv.sources]\nrates = {path = "../rates"}', "a local path"),
        ("pyproject.toml", '[tool.uv.sources]\nrates = {index = "own"}', "an index"),
    ],
)
def test_a_package_from_elsewhere_is_not_fetched_even_once_it_is_gone(shop, file, text, place):
    commit = shop.commit({file: text, "constraints.txt": "rates==1\n"})
    assert objection(shop, from_ci(commit)).startswith(f"it comes from {place}")
    shop.git("rm", file)
    shop.git("commit", "-m", "Drop it")
    assert objection(shop, from_ci(commit), now="").startswith(f"it came from {place}")


def test_the_installer_s_record_of_a_path_counts_beside_a_private_index(shop):
    commit = shop.commit({"requirements.txt": f"-i {PRIVATE}\nrates==1\n"})
    shop.install("rates", "2")
    assert objection(shop, from_ci(commit)) == ""
    (shop.site / "rates-2.dist-info/direct_url.json").write_text(json.dumps({"url": "file:///r"}))
    assert "not fetched by its name" in objection(shop, from_ci(commit))


def test_a_removed_package_is_fetched_only_if_its_run_saw_it_come_from_an_index(shop):
    shop.install("rates", "1")
    shop.install("tax", "1")
    shop.commit({"test_a.py": "def test_it(): pass"})
    (shop.site / "rates-1.dist-info/direct_url.json").write_text(json.dumps({"url": "file:///r"}))
    assert shop.pytest() == 0
    shutil.rmtree(shop.site)
    [(run, _)] = shop.store.baselines()
    assert objection(shop, run, now="").startswith("it came from a path")
    assert objection(shop, run, "tax", now="") == ""
    stored_earlier = run._replace(not_from_index=None)
    assert objection(shop, stored_earlier, "tax", now="").startswith("nothing shows")


@pytest.mark.parametrize(("name", "was"), [("--index-url=x", "1"), ("../up", "1"), ("a", "1 -e .")])
def test_a_name_or_a_version_is_never_taken_for_an_option_or_a_path(shop, name, was):
    assert objection(shop, from_ci(""), name, was) == "that is no valid name and version"
