"""A retry has the conditions of the failing run, and says what still differs."""

import os
import subprocess
import sys

import pytest

from pytest_error_triage.cards.conditions import describe_differences, restorable
from pytest_error_triage.changes.identity import identify
from pytest_error_triage.classify import Classifier
from pytest_error_triage.model import (
    Attempt,
    Condition,
    Diagnosis,
    Failure,
    Package,
    Record,
    RunIdentity,
    RunResults,
)
from pytest_error_triage.recording.recorder import Recorder
from pytest_error_triage.store.store import Store

pytestmark = pytest.mark.skipif(os.name == "nt", reason="TZ and LANG do nothing on Windows")


def run_with(conditions, packages=None):
    pairs = tuple(map(Condition._make, conditions.items()))
    installed = tuple(map(Package._make, (packages or {}).items()))
    return RunIdentity("", 0, conditions=pairs, packages=installed)


HERE = run_with({"TZ": "", "utc-offset": "+0200", "LANG": "de_DE.UTF-8", "PYTHONHASHSEED": "1"})


def test_a_failure_from_ci_is_retried_under_its_conditions(pytester, command, cards, monkeypatch):
    pytester.makeini("[pytest]")
    pytester.makepyfile(
        test_it="""
        import os, time
        def test_it():
            assert (time.strftime("%z"), os.getenv("PYTHONHASHSEED")) != ("+1400", "7")
        """
    )
    monkeypatch.setenv("TZ", "UTC")
    here = identify(pytester.path).identity
    in_ci = here._replace(
        commit="3f2a91c" * 5,
        python="3.9.1",
        packages=tuple(Package(n, "0.1" if n == "pluggy" else v) for n, v in here.packages),
        conditions=run_with({"TZ": "Pacific/Kiritimati", "PYTHONHASHSEED": "7"}).conditions,
    )
    attempt = Attempt((Failure("call", Classifier().verdict(AssertionError())),))
    recorder = Recorder(pytester.path, Store(pytester.path / ".triage"))
    run = RunResults(in_ci, records=[Record("test_it.py::test_it", (attempt,))])
    recorder.store([recorder.plan([run])], "import")
    for _ in range(2):  # a retry does not replace the recorded conditions with its own
        result = command("retry", "--all")
        assert result.ret == 1
    assert "As when it failed: PYTHONHASHSEED=7, TZ=Pacific/Kiritimati" in result.stdout.str()
    assert [line for line in result.outlines if line.startswith("CI ")] == [
        "CI had commit 3f2a91c3f2, here none.",
        f"CI had Python 3.9.1, here {here.python}.",
        f"CI had pluggy 0.1, here {dict(here.packages)['pluggy']}.",
    ]
    command("explain", "test_it.py::test_it").stdout.fnmatch_lines(
        ["In CI", "  commit 3f2a91c3f2, Python 3.9.1", "  TZ=Pacific/*", "* 3f2a91c * failed*"]
    )
    result = command("retry", "--all", "--here")
    assert (result.ret, list(cards())) == (1, ["test_it"]), "a pass here does not speak for CI"
    assert "CI had time zone Pacific/Kiritimati, here UTC." in result.outlines


@pytest.mark.parametrize("offset", ["+0000", "+0530", "-0800"])
def test_a_machines_own_zone_is_restored_by_its_offset(offset):
    restored = dict(restorable(run_with({"TZ": "", "utc-offset": offset}), HERE))
    probe = [sys.executable, "-S", "-c", "import time; print(time.strftime('%z'), end='')"]
    assert subprocess.check_output(probe, env=os.environ | restored, text=True) == offset
    now = run_with(dict(HERE.conditions) | restored)
    assert describe_differences("CI", run_with({"TZ": "", "utc-offset": offset}), now, "") == []


@pytest.mark.parametrize(
    "recorded", [{"LANG": "C"}, {"LANG": ""}, {"PYTHONHASHSEED": ""}, {"TZ": "JST-9"}], ids=str
)
def test_a_variable_is_restored_even_to_being_unset(recorded):
    assert dict(restorable(run_with(recorded), HERE)) == recorded


@pytest.mark.parametrize(
    "recorded",
    [
        {"LANG": "xx_XX.UTF-8"},
        {"LANG": "../locale"},
        {"TZ": "Mars/Olympus"},
        {"TZ": ":/etc/localtime"},
        {"TZ": "a\0b"},
        {"PYTHONHASHSEED": "4294967296"},
        {"PYTHONHASHSEED": "seven"},
        {"PYTHONUTF8": "2"},
        {"platform": "win32 AMD64"},
    ],
    ids=ascii,
)
def test_what_cannot_be_restored_is_listed(recorded):
    assert restorable(run_with(recorded), HERE) == ()
    assert len(describe_differences("CI", run_with(recorded), HERE, "")) == 1


def test_no_other_variable_is_taken_from_a_run():
    assert restorable(run_with({"PYTEST_ADDOPTS": "-x", "PYTHONPATH": "."}), HERE) == ()


def test_of_many_packages_those_that_the_failure_names_come_first():
    then = run_with({}, {f"lib-{n}": "1" for n in range(30)} | {"zope": "1", "same": "1"})
    now = run_with({}, {"zope": "2", "lib-9": "2", "ipython": "9", "same": "1"})
    lines = describe_differences("CI", then, now, "site-packages/zope/api.py:3: TypeError")
    assert lines[:2] == ["CI had zope 1, here 2.", "CI had lib-9 1, here 2."]
    assert lines[8:] == ["... and 23 more differences.", "Installed only here: ipython."]


def test_a_diagnosed_test_has_to_pass_under_what_made_it_fail(pytester, triaged, command, cards):
    pytester.makepyfile(test_it="def test_it(): assert 0")
    triaged()
    pytester.makepyfile(test_it="import os\ndef test_it(): assert os.getenv('TZ') != 'JST-9'")
    found = Diagnosis("flaky", "pytest", kind="timezone", conditions=(Condition("TZ", "JST-9"),))
    store = Store(pytester.path / ".triage")
    store.change(store.headings()[0].id, lambda card: card._replace(diagnosis=found))
    assert (command("retry", "--all").ret, cards()) == (1, {"test_it": "failed"})
