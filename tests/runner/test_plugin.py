import re
import sys
from xml.etree import ElementTree

import pytest

from pytest_error_triage.store.store import Store

RED = """
    import os

    def test_bug():
        assert 1 == 2

    def test_variable():
        os.environ["SHOP_REGION"]

    def test_transient(calls=[]):
        calls.append(1)
        if len(calls) == 1:
            raise ConnectionResetError(104, "Connection reset by peer")
"""


def test_without_the_flag_everything_is_pytests_own(pytester, triaged, monkeypatch):
    pytester.makepyfile(test_it=RED.replace('os.environ["SHOP_REGION"]', "pass"))
    (pytester.path / "triage.yaml").write_text("not: [valid")

    def run(*arguments):
        result = pytester.run(sys.executable, "-m", "pytest", "--junitxml=out.xml", *arguments)
        junit = (pytester.path / "out.xml").read_text()
        text = f"{result.ret} {result.stdout} {result.stderr} {junit}"
        return re.sub(r'(time|timestamp)="[^"]*"|=+ .* in [\d.]+s =+', "", text)

    switched_off = run("--triage", "--no-triage")
    monkeypatch.delenv("PYTEST_PLUGINS")
    assert switched_off == run()
    assert not (pytester.path / ".triage").exists()


def test_a_green_run_gets_one_line_and_loads_nothing_heavy(pytester, triaged):
    pytester.makepyfile(test_it="def test_it(): pass")
    pytester.makeconftest(
        """
        import sys
        HEAVY = {"rich", "ruamel", "pytest_error_triage.fixers"}
        def pytest_unconfigure():
            print("loaded:", [*HEAVY & sys.modules.keys()])
        """
    )
    lines = triaged("--junitxml=out.xml").outlines
    assert [line for line in lines if line.startswith("triage")] == ["triage: nothing failed"]
    assert "loaded: []" in lines
    assert "triage:" not in triaged("-q").stdout.str()


def test_without_the_flag_only_the_entry_point_is_loaded(pytester, triaged):
    pytester.makepyfile(
        """
        import sys
        def test_it():
            ours = {name.rpartition(".")[2] for name in sys.modules if "error_triage." in name}
            assert ours == {"plugin", "hookspecs", "config", "flags", "runner", "rewriting"}
        """
    )
    triaged("--no-triage").assert_outcomes(passed=1)


def test_a_failure_imports_nothing_and_leaves_the_interpreter_alone(pytester, triaged):
    pytester.makeconftest(
        """
        import gc, sys
        def ours():
            return {name for name in sys.modules if name.startswith("pytest_error_triage")}
        def pytest_collection_finish(session):
            session.config.loaded = ours()
        def pytest_runtest_teardown(item):
            assert ours() == item.config.loaded
            assert type(sys.modules["os"].environ).__name__ == "_Environ"
        def pytest_error_triage_report():
            print("collecting garbage:", gc.isenabled())
        """
    )
    pytester.makepyfile(test_it=RED)
    result = triaged()
    result.assert_outcomes(failed=2, passed=1)
    result.stdout.fnmatch_lines(["*collecting garbage: True"])


def test_colour_follows_pytest(pytester, triaged, monkeypatch):
    pytester.makepyfile(test_it=RED)
    assert "\x1b[1mFix plan" in triaged("--color=yes").stdout.str()
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in triaged().stdout.str()


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({}, ["--triage-retries=-1"], "*--triage-retries: expected a whole number*"),
        ({}, ["--triage-delay=nan"], "*--triage-delay: expected seconds*"),
        ({}, ["--triage-report=out.txt"], "*ends in .md*.json*"),
        ({}, ["--triage-report=.md"], "*ends in .md*.json*"),
        ({}, ["--triage-config=absent.yaml"], "*absent.yaml*"),
        ({"triage.yaml": "retry:\n  max_retrys: 1"}, [], "*triage.yaml:2:*'max_retries'*"),
        *(
            (
                {"test_z.py": "import pytest\n@pytest.mark.triage(retrys=1)\ndef test_z(): pass"},
                arguments,
                "*test_z.py:2: bad triage marker*'retrys'*",
            )
            for arguments in ([], ["-pxdist", "-n1"])
        ),
    ],
)
def test_a_mistake_is_a_usage_error_before_any_test(pytester, triaged, files, arguments, message):
    pytester.makepyfile(test_it="def test_it(): open('ran', 'w').close()")
    for name, text in files.items():
        (pytester.path / name).write_text(text)
    result = triaged(*arguments)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([message])
    assert not (pytester.path / "ran").exists()


def test_the_users_word_wins_in_the_order_marker_hook_rule(pytester, triaged):
    (pytester.path / "triage.yaml").write_text(
        "rules:\n  - {id: busy, category: permanent, exception: LookupError}\n"
    )
    pytester.makeconftest(
        """
        def pytest_error_triage_classify(error):
            return "context" if isinstance(error, KeyError) else None
        """
    )
    pytester.makepyfile(
        test_it="""
        import pytest
        def test_rule(): [][0]
        def test_hook(): {}[0]
        @pytest.mark.triage(category="validation")
        def test_marker(): {}[0]
        """
    )
    triaged("--junitxml=out.xml")
    found = {
        case.get("name"): [
            case.find(f".//property[@name='triage.{name}']").get("value")
            for name in ("category", "rule")
        ]
        for case in ElementTree.parse(pytester.path / "out.xml").iter("testcase")
    }
    assert found == {
        "test_rule": ["PERMANENT", "busy"],
        "test_hook": ["CONTEXT", "hook"],
        "test_marker": ["VALIDATION", "marker"],
    }


def test_a_secret_reaches_nothing_that_triage_writes(pytester, triaged, monkeypatch):
    monkeypatch.setenv("SHOP_PLAIN_SETTING", "plain-environment-value")
    pytester.makepyfile(
        test_it="""
        import os
        def test_leak(monkeypatch):
            monkeypatch.setenv("SHOP_TOKEN", "2retnuh-2retnuh"[::-1])
            print(os.environ["SHOP_TOKEN"])
            raise ValueError("refused " + os.environ["SHOP_TOKEN"])
        def test_unset():
            os.environ["SHOP_ABSENT"]
        """
    )
    result = triaged("--junitxml=out.xml", "-ojunit_logging=all", "--triage-report=out.md", "-vv")
    pytests, _, ours = result.stdout.str().partition("= triage =")
    assert "refused hunter2-hunter2" in pytests
    assert "refused ***" in ours
    assert "hunter2" not in ours
    store = Store(pytester.path / ".triage")  # its file is compressed, so no text shows there
    written = [(pytester.path / name).read_text("utf-8") for name in ("out.xml", "out.md")]
    for text in (*written, repr(store.cards()), repr(store.last_report())):
        assert "refused ***" in text.replace("\\*", "*")
        assert "hunter2" not in text
    assert "plain-environment" not in repr((store.cards(), store.last_report()))


def test_a_secret_that_is_gone_when_its_test_ends_is_masked(pytester, triaged):
    pytester.makepyfile(
        """
        import os, pytest
        @pytest.fixture
        def login(monkeypatch):
            monkeypatch.setenv("SHOP_TOKEN", "a-2retnuh"[::-1])
            raise ValueError("refused " + os.environ["SHOP_TOKEN"])
        def test_fails(login):
            pass
        def test_passes(monkeypatch):
            monkeypatch.setenv("SHOP_TOKEN", "b-2retnuh"[::-1])
            print("sent", os.environ["SHOP_TOKEN"])
        """
    )
    result = triaged("--junitxml=out.xml", "-ojunit_logging=all", "-rA")
    result.stdout.fnmatch_lines(["*refused hunter2-a", "sent hunter2-b"])  # pytest's own output
    junit = (pytester.path / "out.xml").read_text()
    assert "refused ***" in junit
    assert "sent ***" in junit
    assert "hunter2" not in junit


def test_a_placeholder_for_a_secret_does_not_garble_other_tests(pytester, triaged):
    pytester.makepyfile(
        """
        def test_a(monkeypatch):
            monkeypatch.setenv("SHOP_TOKEN", "test_token")
        def test_b():
            test_token
        """
    )
    assert "name 'test_token' is not" in triaged().stdout.str().partition("= triage =")[2]


def test_no_exception_outlives_its_verdict(pytester, triaged):
    pytester.makepyfile(
        test_it="""
        import gc, weakref, pytest
        held = []
        class Big: pass

        @pytest.mark.parametrize("error", [ValueError, ConnectionResetError] * 3)
        def test_fails(error):
            big = Big()
            held.append(weakref.ref(big))
            raise error

        def test_released():
            gc.collect()
            assert len(held) > 6
            assert not any(reference() for reference in held)
        """
    )
    triaged().assert_outcomes(failed=6, passed=1)


@pytest.mark.parametrize(
    ("harness", "automatic"), [('{"paths": {"protected": ["app.py"]}}', "no"), ("{broken", "yes")]
)
def test_the_plan_heeds_the_harness_file_unless_it_is_bad(pytester, triaged, harness, automatic):
    (pytester.path / "claude-code-harness.config.json").write_text(harness)
    pytester.makepyfile(
        app="def pi(): return math.pi", test_it="import app\ndef test_it(): app.pi()"
    )
    result = triaged()
    result.stdout.fnmatch_lines([f" 1  import math*low*{automatic}"])
    assert result.ret == 1


def test_tests_that_share_a_name_keep_their_own_testcases(pytester, triaged):
    pytester.makepyfile(
        test_it="""
        import pytest
        @pytest.mark.parametrize("n", [1, 0, 2, 0.0])
        def test_it(n, record_xml_attribute):
            record_xml_attribute("name", "same")
            assert n
        """
    )
    triaged("--junitxml=out.xml", "-ojunit_family=xunit1")
    cases = ElementTree.parse(pytester.path / "out.xml").iter("testcase")
    assert [case.find("failure") is None for case in cases] == [True, False, True, False]


@pytest.mark.parametrize("reason", ["not today", "needs <tok-12345678>"])
def test_a_green_junit_file_has_the_properties_and_no_secret(
    pytester, triaged, monkeypatch, reason
):
    monkeypatch.setenv("SHOP_TOKEN", "tok-12345678")
    pytester.makepyfile(f"import pytest\ndef test_a(): pass\ndef test_b(): pytest.skip({reason!r})")
    triaged("--junitxml=out.xml")
    assert "tok-1" not in (pytester.path / "out.xml").read_text()
    [suite] = ElementTree.parse(pytester.path / "out.xml").iter("testsuite")
    found = {entry.get("name"): entry.get("value") for entry in suite.find("properties")}
    assert (found["triage.result"], found["triage.fix_plan"]) == ("success", "none")
    assert [suite.get("tests"), suite.get("skipped")] == ["2", "1"]


PATCHES = {
    "mocks": (
        "with mock.patch.dict(sys.modules, json=None, hashlib=None), mock.patch('time.sleep'),"
        " mock.patch('time.monotonic'), mock.patch('random.SystemRandom', None),"
        " mock.patch.object(hashlib, 'sha256'), mock.patch('builtins.open', side_effect=OSError):"
        " yield"
    ),
    "pytester": "yield request.getfixturevalue('pytester')",
    "fakes": "with freezegun.freeze_time('2001-01-01'): yield request.getfixturevalue('fs')",
}


@pytest.mark.parametrize("patch", PATCHES.values(), ids=list(PATCHES))
def test_the_first_failure_may_come_while_anything_is_patched(pytester, triaged, patch):
    pytester.makepyfile(
        test_it=f"""
        import hashlib, sys, time
        from unittest import mock
        import freezegun, pytest

        clock, times = [time.monotonic], []

        @pytest.fixture
        def patched(request):
            {patch}

        def test_first(patched):
            assert 1 == 2

        def test_transient():
            times.append(clock[0]())
            if len(times) == 1:
                raise ConnectionResetError(104, "Connection reset by peer")
            assert times[1] - times[0] >= 0.05
        """
    )
    result = triaged(
        "-ppytester", "-ppyfakefs.pytest_plugin", "--junitxml=out.xml", "--triage-delay=0.05"
    )
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["partial: 1 recovered, 1 still failing*", "*VALIDATION*1 == 2"])
    result.stdout.no_fnmatch_line("triage: warning*")
    junit = (pytester.path / "out.xml").read_text()
    assert re.findall('"triage.category" value="(.*?)"', junit) == ["VALIDATION", "TRANSIENT"]
    assert "Mock" not in junit
