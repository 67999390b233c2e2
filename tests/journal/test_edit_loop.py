"""The brief report, what moved since the last run, and proofs within the run."""

import json
import re
import shlex
import subprocess
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest

PRICES = "def net(amount):\n    return amount - amount // {}\n"
TOTAL = "import prices\n\ndef test_total():\n    assert prices.net(100) == 90\n"
SCHEMA = json.loads((files("pytest_error_triage.report") / "report.schema.json").read_text())


def commit(*branch):
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.invalid"]
    Path(".gitignore").write_text("out.*\nstdout\nstderr\nrunpytest*\n")
    subprocess.run([*git, "checkout", "-qb", *branch] if branch else [*git, "init", "-qb", "main"])
    subprocess.run([*git, "add", "-A"], check=True)
    subprocess.run([*git, "commit", "-qm", "step"], check=True)


def test_the_brief_report_takes_the_place_of_pytests_and_is_bounded(project):
    many = "".join(f"def test_{n}():\n    raise KeyError('column {n}')\n" for n in range(150))
    summary = "def pytest_terminal_summary(terminalreporter): terminalreporter.line('my section')"
    project.write({"test_a.py": many, "conftest.py": summary})
    assert project.run("--triage-brief") == 1
    assert len(project.output) < 12_000
    assert "FFF" not in project.output
    assert "= FAILURES =" not in project.output
    for kept in ("my section", "raise KeyError('column 0')", "150 failed in", "Left out: "):
        assert kept in project.output
    assert "def test_149" in Path("out.xml").read_text()


def test_a_failure_that_goes_away_is_fixed_only_if_its_test_still_checks_it(project):
    check = "def test_{}():\n    assert prices.net({}) == {}\n"
    names = (
        "fixed",
        "failing",
        "deleted",
        "skipped",
        "weakened",
        "adjusted",
        "other_input",
        "renamed",
        "left_out",
    )
    tests = {name: check.format(name, 100, 900 + n) for n, name in enumerate(names)}
    tests |= {"fixed": check.format("fixed", 100, 90), "broken": check.format("broken", 100, 80)}
    head = "import prices, pytest\n"
    project.write({"prices.py": PRICES.format(5), "test_a.py": head + "".join(tests.values())})
    commit()
    project.run()
    assert not any(project.report()["since_last"].values())

    tests |= {
        "deleted": "",
        "skipped": "@pytest.mark.xfail\n" + tests["skipped"],
        "weakened": "def test_weakened():\n    assert prices.net(100)\n",
        "adjusted": check.format("adjusted", 100, 90),
        "other_input": tests["other_input"].replace("net(100)", "net(1006)"),
        "renamed": tests["renamed"].replace("renamed", "left_out_too"),
    }
    project.write({"prices.py": PRICES.format(10), "test_a.py": head + "".join(tests.values())})
    project.run("-k", "not left_out")
    moved = project.report()["since_last"]
    assert {key: [name[16:] for name in tests] for key, tests in moved.items()} == {
        "fixed": ["adjusted", "fixed", "other_input"],
        "failing": ["failing"],
        "broken": ["broken"],
        "silenced": ["deleted", "skipped", "weakened"],
    }
    assert "test_adjusted: it was edited, and it changes what a test in" in project.said
    assert "test_other_input: it was edited, and it changes an input of" in project.said
    project.run("-k", "not left_out")
    assert project.report()["since_last"]["silenced"] == []


def test_nobody_is_sent_to_prove_the_one_line_that_they_have_just_typed(project):
    project.write({"prices.py": PRICES.format(10), "test_a.py": TOTAL})
    commit()
    project.write({"prices.py": PRICES.format(5)})
    project.run()
    [cause] = project.report()["causes"]
    assert (cause["where"], cause["next_command"]) == ("prices.py:2", cause["command"])


def test_a_new_error_behind_a_quarantine_entry_is_called_new_and_gets_its_suspect(project):
    entry = "quarantine: [{test: 'test_a.py::test_total', reason: a race, until: 2999-01-01}]"
    project.write({"prices.py": PRICES.format(10), "test_a.py": TOTAL, "triage.yaml": entry})
    commit()
    project.run()
    project.write({"prices.py": PRICES.format("rate")})
    assert project.run() == 0
    assert "A new error in quarantined test_a.py::test_total; likely prices.py:2" in project.said
    project.run()
    assert "A new error" not in project.said


@pytest.fixture
def broken_branch(project):
    Path("tests").mkdir()
    old = "def test_old():\n    assert 2 + 2 == 5\n"
    project.write({"prices.py": PRICES.format(10), "tests/test_cart.py": TOTAL + old})
    commit()
    project.write({"prices.py": PRICES.format(5)})
    commit("topic")
    return project


def test_the_run_itself_proves_its_causes_even_without_a_store(broken_branch):
    project = broken_branch
    assert project.run("--triage-base=main", "--triage-why=80", "--triage-state=off") == 1
    assert "1 from this branch, proven; 1 also fails on main" in project.said
    assert re.findall(r'"triage.origin" value="(\w+)"', Path("out.xml").read_text()) == [
        *("change", "base")
    ]
    jsonschema.validate(project.report(), SCHEMA)
    assert not Path(".triage").exists()


def test_a_job_that_is_killed_while_it_proves_has_its_files(broken_branch):
    project = broken_branch
    process = project.start("--triage-base=main", "--triage-why=80")
    while "proving the causes" not in (line := process.stdout.readline()):
        assert line
    process.kill()
    assert "triage.category" in Path("out.xml").read_text()
    assert project.report()["result"] == "failed"


def test_proofs_that_take_too_long_are_given_up(broken_branch):
    project = broken_branch
    assert project.run("--triage-base=main", "--triage-why=0.05") == 1
    assert "--triage-why used up" in project.said
    assert "proven" not in project.said


def answer_of(project, command, *arguments):
    """Give a command's JSON, which must have the shape that the schema describes."""
    answer = json.loads(project.command(command, *arguments, "--json").stdout.str())
    jsonschema.validate(answer, {"$defs": SCHEMA["$defs"], "$ref": f"#/$defs/{command}"})
    return answer


def test_the_commands_of_the_skill_run(broken_branch):
    project = broken_branch
    skill = files("pytest_error_triage") / ".agents/skills/pytest-error-triage/SKILL.md"
    assert skill.read_text().startswith("---\nname: pytest-error-triage\ndescription: ")
    commands = re.findall(r"```sh\n *(.*)\n", skill.read_text())
    test, why, explain = map(shlex.split, commands)
    assert project.run(*test[3:], "--triage-base=main") == 1
    assert "Next: error-triage why" in project.output
    project.command(*why[1:]).stdout.fnmatch_lines(["*prices.py:2*proven*"])
    project.command(*explain[1:]).stdout.fnmatch_lines(["Traceback", "*assert 80 == 90*"])
    assert answer_of(project, *explain[1:])["causes"][0]["suspects"][0]["proven"]
    assert answer_of(project, "fix", "--mode=dry-run")["remaining"]

    project.write({"prices.py": PRICES.format(10)})
    assert answer_of(project, "retry", "tests/test_cart.py::test_total")["result"] == "success"
    assert not project.causes(project.stored_report())["test_total"]["suspects"][0]["proven"]
