"""What `import` makes of files that hold secrets, and where it sends the reader."""

import subprocess
from pathlib import Path

import pytest

from pytest_error_triage.cli import main
from pytest_error_triage.junit import write
from pytest_error_triage.model import ErrorType, Report, RunIdentity, RunResults, digest
from pytest_error_triage.store.store import Store
from pytest_error_triage.text.masking import Masker

RELEASED = Path(__file__).parent / "samples" / "release-5330279"
HOW = ("passes", "fails", "skipped")


@pytest.fixture
def imported(pytester, capsys):
    pytester.makefile(".ini", pytest="[pytest]")

    def imported(path):
        capsys.readouterr()
        assert main(["import", str(path)]) == 0
        return capsys.readouterr().out.splitlines()

    return imported


def stored_bytes():
    return b"".join(path.read_bytes() for path in Path(".triage").rglob("*") if path.is_file())


@pytest.mark.parametrize("name", ["pytest", "strict"])
def test_a_file_of_5330279_is_imported_whole_and_without_its_secret(imported, name):
    assert "Imported 1 run; 4 open cards." in imported(RELEASED / f"{name}.xml")
    store = Store(Path(".triage"))
    real = [f"tests/test_shop.py::test_login_{how}[password=hunter2]" for how in HOW]
    concealed = list(map(Masker({}).nodeid, real))
    cards = {card.nodeid.partition("::")[2]: card for card in store.cards()}
    assert cards["test_marked"].record.verdict.category is ErrorType.PERMANENT
    assert [str(suspect) for suspect in cards["test_total"].suspects] == ["prices.py:2"]
    assert cards[concealed[1].partition("::")[2]].id == digest(real[1])
    assert store.order(cards["test_marked"])[1:4] == concealed

    tests = [*concealed, "tests/test_shop.py::test_recovers"]
    histories = store.histories(tests)
    assert [histories[nodeid].recent[0] for nodeid in tests] == [
        *("passed", "failed", "skipped", "recovered")
    ]
    run = store.last_report().run
    assert (run.branch, dict(run.conditions)["PYTHONHASHSEED"]) == ("discount", "7")
    assert "pytest" in dict(run.packages)
    assert "hunter2" not in repr(store.last_report()) + repr(store.cards())
    assert b"hunter2" not in stored_bytes()


def test_a_secret_in_a_plain_file_gives_the_card_of_a_live_run(pytester, imported):
    pytester.makepyfile(
        test_shop="""
        import pytest

        @pytest.mark.parametrize("login", ["password=hunter2"])
        class TestLogin:
            def test_passes(self, login): pass
            def test_fails(self, login): assert not login
        """
    )
    pytester.runpytest("--junitxml=plain.xml")
    pytester.runpytest("--triage", "--triage-state=live")
    assert "hunter2" not in "".join(imported("plain.xml"))
    here, live = (Store(pytester.path / name) for name in (".triage", "live"))
    [card], [expected] = here.cards(), live.cards()
    assert (card.id, card.nodeid) == (expected.id, expected.nodeid)
    assert here.order(card) == live.order(expected)
    assert here.histories(here.order(card)).keys() == set(here.order(card))
    assert b"hunter2" not in stored_bytes()


def test_a_red_run_with_no_failing_testcase_is_shown_as_red(imported):
    passed = RunResults(passed={"t.py::test_a"}, orders={"": ["t.py::test_a"]})
    Path("ci.xml").write_text(write.render(Report(status=1, run=RunIdentity("1", 1.0)), passed))
    assert any(line.startswith("failed") for line in imported("ci.xml"))


@pytest.mark.parametrize(
    ("body", "command"),
    [
        ("assert 1 == 2", "why"),
        ("Decimal(1)", "fix"),
        ("raise ConnectionRefusedError(111, 'Connection refused')", "retry --all"),
    ],
)
def test_it_ends_in_the_command_that_is_next(pytester, imported, body, command):
    pytester.makepyfile(test_shop=f"def test_total():\n    {body}")
    pytester.runpytest("--triage", "--triage-retries=0", "--triage-state=off", "--junitxml=ci.xml")
    assert imported("ci.xml")[-1] == f"Next: error-triage {command}"


def git(folder, *arguments):
    command = ["git", "-c", "user.name=ci", "-c", "user.email=ci@example.invalid", *arguments]
    done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
    return done.stdout.strip()


def test_it_says_how_to_fetch_a_merge_commit_that_no_branch_has(
    pytester, imported, monkeypatch, tmp_path
):
    server, clone = pytester.path, tmp_path / "clone"
    git(server, "init", "-b", "main")
    git(server, "add", "pytest.ini")
    git(server, "commit", "-m", "Begin")
    git(server, "switch", "-c", "feature")
    pytester.makepyfile(test_shop="def test_total():\n    assert 1 == 2")
    git(server, "add", "test_shop.py")
    git(server, "commit", "-m", "Add a test")
    git(server, "switch", "--detach", "main")
    git(server, "merge", "--no-ff", "-m", "Merge", "feature")
    git(server, "update-ref", "refs/pull/1/merge", "HEAD")
    tested = git(server, "rev-parse", "HEAD")
    pytester.runpytest("--triage", "--triage-base=main", "--junitxml=ci.xml")
    git(server, "switch", "main")
    git(server, "clone", server.as_uri(), str(clone))

    monkeypatch.chdir(clone)
    lines = imported(server / "ci.xml")
    assert any("merge commit" in line for line in lines)
    assert lines[-1] == "Next: error-triage why"
    [way] = (line.removeprefix("To go there: ") for line in lines if line.startswith("To go"))
    subprocess.run(way, shell=True, check=True)
    assert git(clone, "rev-parse", "HEAD") == tested
