"""Real runs of pytest, before and after small packages change."""

import pytest

from pytest_error_triage.experiment.upgrades import prover


@pytest.fixture(autouse=True)
def one_pair_confirms(monkeypatch):
    monkeypatch.setattr(prover, "PAIRS", 1)


def break_by(shop, tests, upgrade):
    shop.commit({"test_shop.py": tests})
    assert shop.pytest() == 0
    upgrade()
    assert shop.pytest() != 0


def by_test(findings):
    return {card.nodeid.rpartition("_")[2]: found for found in findings for card in found.cards}


def proven(finding):
    assert all(suspect.proven for suspect in finding.suspects)
    return [str(suspect) for suspect in finding.suspects]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_each_test_gets_its_own_smallest_set_and_the_environment_stays_as_it_is(shop):
    names = ("rates", "idle", "left", "right")
    for name in names:
        shop.install(name, "1", "value = 1\ndef old(): pass")
    tests = """\
import idle, left, rates, right
def test_call():
    rates.old()
def test_both():
    assert (left.value, right.value) == (1, 1)
"""
    break_by(shop, tests, lambda: [shop.install(name, "2", "value = 2") for name in names])
    for bytecode in shop.site.rglob("*.pyc"):
        bytecode.unlink()
    before = contents(shop.site)

    found = by_test(shop.prove())

    assert proven(found["call"]) == ["rates 1 → 2"]
    assert found["call"].suspects[0].step == (
        "Adapt test_shop.py:3 to rates 2. Or go back: `pip install rates==1`"
    )
    assert proven(found["both"]) == ["left 1 → 2", "right 1 → 2"]
    assert contents(shop.site) == before
    assert shop.said[0].endswith("idle==1 left==1 rates==1 right==1")


def test_a_package_that_only_has_to_come_along_is_pinned_and_not_blamed(shop):
    shop.install("core", "1", "value = 1")
    shop.install("addon", "1", requires=["core"])

    def upgrade():
        shop.install("core", "2", "value = 2")
        shop.install("addon", "2", requires=["core>=2"])

    break_by(shop, "import core\ndef test_it():\n    assert core.value == 1", upgrade)
    [found] = shop.prove()
    assert proven(found) == ["core 1 → 2"]
    assert found.suspects[0].step.endswith("`pip install addon==1 core==1`")


def test_packages_that_work_only_as_a_pair_move_together(shop):
    def install(version):
        shop.install("engine", version, f"value = {version}")
        check = f"from engine import value\nassert value == {version}"
        shop.install("wrapper", version, check, [f"engine=={version}"])

    install("1")
    tests = "def test_it():\n    import wrapper\n    assert wrapper.value == 1"
    break_by(shop, tests, lambda: install("2"))
    [found] = shop.prove()
    assert proven(found) == ["engine 1 → 2", "wrapper 1 → 2"]


def test_a_package_is_not_blamed_for_the_one_that_has_to_go_back_with_it(shop):
    """The error names `base`, and putting that back drags `top` along, which is the cause."""
    shop.install("base", "1", "def check(value): 1 / value")
    shop.install("top", "1", "value = 1", ["base"])

    def upgrade():
        shop.install("base", "2", "def check(value): 1 / value")
        shop.install("top", "2", "value = 0", ["base>=2"])

    break_by(shop, "import base, top\ndef test_it():\n    base.check(top.value)", upgrade)
    [found] = shop.prove()
    assert proven(found) == ["top 1 → 2"]
    assert found.suspects[0].step.endswith("`pip install top==1`")


def test_an_added_and_a_removed_package_are_put_back(shop):
    shop.install("helper", "1")
    shop.commit({"requirements.txt": "helper==1\n"})
    tests = """\
import importlib.util
def test_removed():
    import helper
def test_added():
    assert not importlib.util.find_spec("speedups")
"""

    def upgrade():
        shop.uninstall("helper")
        shop.install("speedups", "3")
        shop.write({"requirements.txt": ""})

    break_by(shop, tests, upgrade)
    found = by_test(shop.prove())
    assert proven(found["removed"]) == ["helper 1 → absent"]
    assert found["removed"].suspects[0].step.endswith("in requirements.txt, pin `helper==1`")
    assert proven(found["added"]) == ["speedups absent → 3"]
    assert found["added"].suspects[0].step.endswith("`pip uninstall speedups`")


def test_a_version_that_cannot_be_installed_clears_nothing(shop):
    for name in ("rates", "idle"):
        shop.install(name, "1", "value = 1")

    def upgrade():
        for name in ("rates", "idle"):
            shop.install(name, "2", "value = 2")
        next(shop.wheels.glob("rates-1-*")).unlink()

    break_by(shop, "import rates\ndef test_it():\n    assert rates.value == 1", upgrade)
    [found] = shop.prove()
    assert found.why_not.startswith("rates 1 could not be tried: it cannot be installed")
    assert found.why_not.endswith("with idle 1, it fails in the same way")
    assert (found.suspects, found.cleared) == ((), False)


def test_failures_that_no_package_decides_are_not_proven(shop, tmp_path, monkeypatch):
    shop.install("rates", "1")
    tests = f"""\
import os, pathlib, rates
def test_setting():
    if "REGION" in os.environ:
        raise ValueError("REGION is set")
def test_gone():
    if "ONCE" in os.environ:
        raise ValueError("ONCE is set")
def test_lucky():
    runs = pathlib.Path({str(tmp_path / "runs")!r})
    with runs.open("a") as file:
        file.write(".")
    if len(runs.read_text()) in (2, 3):  # the red run, and the control
        raise ValueError("bad luck")
"""

    def upgrade():
        shop.install("rates", "2")
        monkeypatch.setenv("REGION", "us")
        monkeypatch.setenv("ONCE", "1")

    break_by(shop, tests, upgrade)
    monkeypatch.delenv("ONCE")
    found = by_test(shop.prove())
    assert not any(finding.suspects for finding in found.values())
    assert found["setting"].cleared
    assert found["gone"].may_be_flaky
    assert found["lucky"].why_not == "it seems flaky, as no package decides its result"


def test_nothing_is_tried_where_the_control_gives_another_error(shop, monkeypatch):
    shop.install("rates", "1", "value = 1")
    tests = """\
import os, rates
def test_it():
    if rates.value == 2:
        raise (KeyError if "OTHER" in os.environ else ValueError)("no rate")
"""
    break_by(shop, tests, lambda: shop.install("rates", "2", "value = 2"))
    monkeypatch.setenv("OTHER", "1")
    [found] = shop.prove()
    assert "with the new ones, it fails in another way" in found.why_not
    assert not any(line.startswith("installing") for line in shop.said)


def test_one_package_is_found_although_the_project_needs_the_new_version_of_another(shop):
    for name in ("able", "rates"):
        shop.install(name, "1", "value = 1")

    def upgrade():
        shop.install("able", "2", "def new(): pass")
        shop.install("rates", "2", "value = 2")
        shop.write({"test_shop.py": tests.replace("pass", "able.new()")})

    tests = "import able, rates\ndef test_it():\n    pass\n    assert int(rates.value) == 1"
    break_by(shop, tests, upgrade)
    [found] = shop.prove()
    assert proven(found) == ["rates 1 → 2"]


def test_a_package_that_keeps_pytest_from_starting_is_proven(shop):
    shop.install("hooks", "1")
    shop.commit({"pytest.ini": "[pytest]\naddopts = -p hooks\n"})
    broken = "def pytest_sessionstart():\n    raise RuntimeError('no such setting')"
    break_by(shop, "def test_it(): pass", lambda: shop.install("hooks", "2", broken))
    [found] = shop.prove()
    assert proven(found) == ["hooks 1 → 2"]
    assert found.suspects[0].reason == "putting it back lets pytest start"
