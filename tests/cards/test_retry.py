import os
import signal
import subprocess
import sys
import time

import pytest

from pytest_error_triage.model import Diagnosis, digest
from pytest_error_triage.store.store import Store

TOTAL = "tests/test_shop.py::test_total"


def test_a_retry_updates_or_resolves_the_same_card(pytester, red, command, cards):
    assert command("retry", "--all").ret == 1
    assert cards() == {"test_total": "failed", "test_key": "escalated"}
    assert "failed in 2 runs" in command("explain", TOTAL).stdout.str()
    pytester.makepyfile(cart="TOTAL = 2")
    result = command("retry", TOTAL)
    assert result.ret == 0
    assert "it ran alone" in result.stdout.str()
    assert cards() == {"test_key": "escalated"}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def test_other(): pass", "no longer exists"),
        (None, "no longer exists"),
        ("import no_such_module", "cannot be imported"),
        ("import pytest\ndef test_total(): pytest.skip()", "proves nothing"),
        ("import os\ndef test_total(): os._exit(7)", "status 7"),
    ],
)
def test_a_test_that_cannot_pass_keeps_its_card(pytester, red, command, cards, source, message):
    file = pytester.path / "tests" / "test_shop.py"
    file.write_text(source) if source else file.unlink()
    result = command("retry", TOTAL)
    assert (result.ret, message in result.stdout.str()) == (1, True)
    assert cards() == {"test_total": "failed", "test_key": "escalated"}


def test_a_retry_has_the_runs_options_but_not_its_secrets(pytester, triaged, command):
    pytester.makeconftest(
        """
        def pytest_addoption(parser):
            parser.addoption("--region")
            parser.addoption("--api-token")
            parser.addoption("--update-golden", action="store_true")
        """
    )
    pytester.makepyfile(
        test_it="""
        import os, warnings, pytest
        def test_it(pytestconfig):
            assert os.path.exists("mended")
            assert pytestconfig.getoption("region") == "eu"
            assert not pytestconfig.getoption("update_golden")
            with pytest.raises(UserWarning):
                warnings.warn("strict")
        """
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTEST_ADDOPTS", "--region eu --update-golden")
        triaged("--api-token", "opensesame", "-xqW", "error", "--junitxml", "out.xml")
    assert b"opensesame" not in (pytester.path / ".triage" / "triage.db").read_bytes()
    (pytester.path / "out.xml").rename("mended")
    result = command("retry", "--all")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["Left out*: --update-golden.*", "*held a secret was not stored*"])
    assert not (pytester.path / "out.xml").exists()


@pytest.mark.parametrize("file", ["deep/test_it.py", "conftest.py", "deep/conftest.py"])
def test_a_collection_error_is_a_card_too(pytester, triaged, command, cards, file):
    (pytester.mkdir("deep") / "test_it.py").write_text("def test_it(): pass")
    (pytester.path / file).write_text("import mended\ndef test_it(): pass")
    triaged()
    assert command("retry", file).ret == 1
    assert cards() == {file: "failed"}
    pytester.makepyfile(mended="")
    assert command("retry", file).ret == 0
    assert cards() == {}


@pytest.mark.skipif(os.name == "nt", reason="needs process groups")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_card_is_busy_exactly_while_its_retry_lives(pytester, red, command, cards, ending):
    pytester.makepyfile(cart="import time\nopen('started', 'w').close()\ntime.sleep(60)")
    argv = [sys.executable, "-m", "pytest_error_triage", "retry", TOTAL]
    with subprocess.Popen(argv, start_new_session=True) as retry:
        try:
            while not (pytester.path / "started").exists():
                assert retry.poll() is None
                time.sleep(0.02)
            assert cards()["test_total"] == "retrying"
            for action in ("retry", "delete"):
                refused = command(action, TOTAL)
                assert (refused.ret, "is being retried" in refused.stderr.str()) == (2, True)
        finally:
            os.killpg(retry.pid, number := getattr(signal, ending))
    assert retry.returncode == (-number if ending == "SIGKILL" else 128 + number)
    assert cards()["test_total"] == "failed"
    assert "assert 1 == 2" in command("explain", TOTAL).stdout.str()
    assert not list(pytester.path.glob(".triage/*.lock"))


def test_a_test_that_takes_its_process_down_does_not_cost_the_others(pytester, triaged, command):
    pytester.makepyfile(test_it="".join(f"def test_{name}(): assert 0\n" for name in "abcd"))
    triaged()
    source = "".join(f"def test_{name}(): print('in {name}')\n" for name in "acd")
    pytester.makepyfile(test_it=f"import os\ndef test_b(): os._exit(7)\n{source}")
    ids = [heading.id for heading in Store(pytester.path / ".triage").headings()]
    pytester.makefile(".txt", ids="\n".join(ids))
    result = command("retry", "-v", "@ids.txt")
    assert (result.ret, result.stdout.str().count("Retrying")) == (1, 3)
    result.stdout.fnmatch_lines(["in d", "*test_d: passed*", "*test_b: failed again*status 7*"])


def test_a_retry_can_bring_the_order_back(pytester, triaged, command, cards, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    source = """
        basket = []
        def test_fills(): basket.append("tea")
        def test_empty(): assert not basket
        def test_later(): open("later ran", "w").close()
    """
    pytester.makepyfile(test_it=source)
    triaged()
    for written in ("later ran", "stdout"):  # outside git, any file counts as code
        (pytester.path / written).unlink()
    key = digest("test_it.py::test_empty")
    alone = command("retry", key)
    alone.stdout.fnmatch_lines(["*it ran alone*", "*hash seed*", f"*error-triage diagnose {key}"])
    assert command("retry", "--in-order", key).ret == 1
    found = Diagnosis("order-dependent", "pytest", ("test_it.py::test_fills",))
    Store(pytester.path / ".triage").change(key, lambda card: card._replace(diagnosis=found))
    assert command("retry", key).ret == 1
    pytester.makepyfile(test_it=source.replace('basket.append("tea")', "pass"))
    assert "passed (it ran after its polluter)" in command("retry", key).stdout.str()
    assert cards() == {}
    assert not (pytester.path / "later ran").exists()


def test_many_different_failures_do_not_bury_the_report(pytester, triaged, command):
    pytester.makepyfile(
        "import pytest\n@pytest.mark.parametrize('n', range(40))\ndef test_it(n): assert n < 0"
    )
    triaged()
    printed = command("retry", "--all").stdout.str()
    assert printed.count(": failed again: ") == 10
    assert "and 30 more failed again" in printed
