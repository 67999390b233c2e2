"""`why --install` and `blame --install`."""

import json

from pytest_error_triage.model.nodeids import RUN_START


def test_an_upgrade_is_proven_only_when_installing_is_allowed(shop):
    shop.install("rates", "1.0", "VAT = 20\n")
    shop.commit({"test_it.py": "import rates\ndef test_it(): assert rates.VAT == 20\n"})
    assert shop.pytest() == 0
    shop.install("rates", "2.0", "VAT = 200\n")
    assert shop.pytest() == 1
    [unproven] = json.loads(shop.cli("blame", "--json").stdout)
    assert "--install tries the old packages: rates 1.0" in unproven["why_not"]
    done = shop.cli("why", "--install", "--json")
    [cause] = json.loads(done.stdout)["causes"]
    assert (done.returncode, cause["origin"]) == (0, "dependency")
    assert [(s["name"], s["proven"]) for s in cause["suspects"]] == [("rates", True)]
    assert "Or go back: `pip install rates==1.0`" in json.dumps(cause["fix_plan"])
    # The pin outlasts the next run, as the proof does.
    shop.pytest("--triage-report=out.json")
    assert "Or go back" in (shop.root / "out.json").read_text()


def test_a_plugin_that_keeps_pytest_from_starting_is_proven(shop, monkeypatch):
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_error_triage.plugin,extra")
    shop.install("extra", "1.0", "")
    shop.commit({"test_it.py": "def test_it(): pass"})
    assert shop.pytest() == 0
    shop.install("extra", "2.0", "def pytest_configure(config): config.no_such_thing")
    assert shop.pytest() != 0
    [cause] = json.loads(shop.cli("blame", "--install", "--json").stdout)
    assert (cause["tests"], cause["why_not"]) == ([RUN_START], "")
    assert [suspect["name"] for suspect in cause["suspects"]] == ["extra"]
    assert cause["step"].endswith("`pip install extra==1.0`")


def test_a_plugin_that_no_longer_takes_an_option_is_proven(shop, monkeypatch):
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_error_triage.plugin,extra")
    plugin = "def pytest_addoption(parser): parser.addoption('--{}', action='store_true')"
    shop.install("extra", "1.0", plugin.format("fast"))
    shop.commit({"test_it.py": "def test_it(): pass", "pytest.ini": "[pytest]\naddopts = --fast"})
    assert shop.pytest() == 0
    shop.install("extra", "2.0", plugin.format("quick"))
    assert shop.pytest() == 4
    [cause] = json.loads(shop.cli("blame", "--install", "--json").stdout)
    assert (cause["tests"], cause["why_not"]) == ([RUN_START], "")
    assert [suspect["name"] for suspect in cause["suspects"]] == ["extra"]
