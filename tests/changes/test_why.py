"""`error-triage why` gives each cause the origin that an experiment has earned."""

import json
import shutil
import sys

import pytest

APP = """
    def double(x):
        return x * 2


    def half(x):
        return x // 2


    def old(x):
        return x - 1


    def user():
        return {"id": 1}
"""
TESTS = """
    import app

    SEEN = []

    def test_double():
        assert app.double(3) == 6

    def test_red_on_main():
        assert app.old(1) == 5

    def test_red_in_a_new_way():
        assert app.half(4) == 5

    def test_user():
        assert app.user()["id"] == 1

    def test_pollutes():
        SEEN.append(1)

    def test_victim():
        assert not SEEN
"""


def why(project, *arguments):
    """Give the exit status, and the causes by the names of their tests."""
    result = project.command("why", "--json", *arguments)
    causes = json.loads(result.stdout.str())["causes"]
    named = {test["nodeid"].rpartition("::")[2]: c for c in causes for test in c["tests"]}
    return result.ret, named


def proof(cause):
    return [f"{s['path']}:{s['line']}" for s in cause["suspects"] if s["proven"]]


def branch(project, files):
    project.write(files)
    project.commit()
    project.git("checkout", "-q", "-b", "topic")


def test_each_cause_of_a_pull_request_gets_its_own_origin(project):
    branch(project, {"app.py": APP, "test_app.py": TESTS})
    project.edit("app.py", "x * 2", "x * 3")
    guilty = project.commit()
    project.edit("app.py", "x // 2", "x // two")
    project.edit("app.py", '{"id": 1}', '{"id": 1, "active": False}')
    project.edit("test_app.py", '["id"] == 1', '["id"] == 1\n    assert app.user()["active"]')
    project.write({"test_new.py": "import app\ndef test_wrong(): assert app.old(3) == 3\n"})
    project.commit()
    project.run("--triage-base=main")
    status, found = why(project)
    assert {test: cause["origin"] for test, cause in found.items()} == {
        "test_double": "change",
        "test_red_on_main": "base",
        "test_red_in_a_new_way": "change",  # as the run suspected; no experiment could tell
        "test_user": "change",
        "test_wrong": "change",
        "test_victim": "flaky",
    }
    assert {test: proof(cause) for test, cause in found.items() if proof(cause)} == {
        "test_double": ["app.py:2"]
    }
    assert found["test_double"]["suspects"][0]["commit"] == guilty
    assert found["test_red_on_main"]["suspects"] == []
    assert "in another way" in found["test_red_in_a_new_way"]["not_tried"][0]
    assert "does not pass on the old code either" in found["test_user"]["not_tried"][0]
    assert [suspect["line"] for suspect in found["test_user"]["suspects"]] == [14]
    assert "Only the test changed" in found["test_wrong"]["not_tried"][0]
    assert "test_pollutes" in found["test_victim"]["command"]
    assert status == 1
    assert "proven" in project.command("report").stdout.str()


def test_a_new_test_finds_a_regression_beside_the_feature_that_it_needs(project):
    branch(project, {"app.py": APP})
    project.edit("app.py", "x * 2", "x * 3")
    project.edit("app.py", "def user", "def triple(x):\n    return double(x) + x\n\n\ndef user")
    project.write({"test_it.py": "from app import triple\ndef test_it(): assert triple(1) == 3\n"})
    project.run("--triage-base=main")
    status, found = why(project)
    assert (status, proof(found["test_it"])) == (0, ["app.py:2"])


def test_a_spent_budget_is_said_and_explains_nothing(project):
    branch(project, {"app.py": APP, "test_app.py": TESTS})
    project.edit("app.py", "x * 2", "x * 3")
    project.run("--triage-base=main", "-k", "double")
    status, found = why(project, "--budget=0.01")
    assert (status, proof(found["test_double"])) == (1, [])
    assert "--budget" in found["test_double"]["not_tried"][0]


def test_an_installed_copy_is_undone_and_a_builds_input_needs_the_build(
    project, monkeypatch, tmp_path
):
    files = {
        ".gitignore": "__pycache__/\nstdout\nstderr\nreport.json\nbuilt.py\n",
        "src/shop/__init__.py": APP,
        "size.txt": "1",
        "make.py": "open('built.py', 'w').write('SIZE = ' + open('size.txt').read())\n",
        "test_shop.py": "import shop\ndef test_double(): assert shop.double(3) == 6\n",
        "test_size.py": "import built\ndef test_size(): assert built.SIZE == 1\n",
    }
    branch(project, files)
    project.edit("src/shop/__init__.py", "x * 2", "x * 3")
    project.write({"size.txt": "2", "built.py": "SIZE = 2"})
    shutil.copytree(project.root / "src", tmp_path / "site-packages")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    project.run("--triage-base=main")
    status, found = why(project)
    assert (status, proof(found["test_double"])) == (1, ["src/shop/__init__.py:2"])
    assert found["test_size"]["origin"] != "base"
    assert "size.txt could not be tried" in found["test_size"]["not_tried"][0]

    project.write({"triage.yaml": f"experiments:\n  build: [{sys.executable}, make.py]\n"})
    status, found = why(project, "test_size.py::test_size")
    assert (status, proof(found["test_size"])) == (0, ["size.txt:1"])
    assert (project.root / "built.py").read_text() == "SIZE = 2"


@pytest.mark.parametrize(
    "start",
    [
        "[sys.executable, *SHOW], env={}",
        "[sys.executable, '-I', *SHOW]",
        "shlex.join(['env', '-i', sys.executable, *SHOW]), shell=True",
    ],
)
def test_a_child_that_runs_the_project_itself_shows_nothing_about_the_base(project, start):
    # As an editable install does, this leads to the project whatever the child's variables are.
    code = (
        f"import sys; sys.path.insert(0, {str(project.root)!r}); import app; print(app.double(3))"
    )
    test = f"""
        import shlex, subprocess, sys
        SHOW = ["-c", {code!r}]
        def test_child(): assert int(subprocess.check_output({start})) == 6
    """
    branch(project, {"app.py": APP, "test_it.py": test})
    project.edit("app.py", "x * 2", "x * 3")
    project.run("--triage-base=main")
    status, found = why(project)
    assert (status, found["test_child"]["origin"]) == (1, None)
    assert "without our PYTHONPATH" in found["test_child"]["not_tried"][0]


def test_a_verbose_runs_error_is_recognised_and_its_proof_goes_with_the_mistake(project):
    test = "import app\ndef test_it(): assert [*map(app.double, range(40))] == [*range(0, 80, 2)]"
    branch(project, {"app.py": APP, "test_app.py": test})
    project.edit("app.py", "x * 2", "x * 3")
    project.run("-vv")
    assert proof(why(project)[1]["test_it"]) == ["app.py:2"]
    project.edit("app.py", "x * 3", "x + x")
    cause = why(project)[1]["test_it"]
    assert (cause["suspects"], cause["origin"]) == ([], None)
    assert "passes now" in cause["not_tried"][0]


def test_a_polluters_other_victims_need_no_diagnosis_each_and_a_crash_is_proven(project, triaged):
    tests = """
        import app, pytest
        SEEN = []

        def test_pollutes(): SEEN.append(1)
        @pytest.mark.parametrize("n", range(3))
        def test_victim(n): assert not SEEN
        def test_dies(): assert app.half(4) == 2
    """
    branch(project, {"app.py": APP, "test_app.py": tests})
    project.edit("app.py", "x // 2", "__import__('os').abort()")
    triaged("--triage-base=main")
    result = project.command("why", "--json")
    causes = json.loads(result.stdout.str())["causes"]
    found = {cause["origin"]: (len(cause["tests"]), proof(cause)) for cause in causes}
    assert (result.ret, found) == (0, {"flaky": (3, []), "change": (1, ["app.py:6"])})
    assert result.stderr.str().count("trying other conditions") == 1


def test_a_proven_call_names_the_new_code_that_may_hold_the_slip(project):
    branch(project, {"app.py": APP, "test_app.py": TESTS})
    project.write({"sums.py": "def times(x, n):\n    return x * n + 1\n"})
    project.edit("app.py", "def double(x):", "import sums\n\n\ndef double(x):")
    project.edit("app.py", "x * 2", "sums.times(x, 2)")
    project.edit("app.py", '{"id": 1}', '{"id": 2}')
    arguments = ("--triage-base=main", "-k", "double or user")
    project.run(*arguments)
    _, causes = why(project)
    assert proof(causes["test_double"]) == ["app.py:5"]
    assert [s["path"] for s in causes["test_double"]["suspects"]] == ["app.py", "sums.py"]
    assert [s["proven"] for s in causes["test_user"]["suspects"]] == [True]
    assert "Proven: app.py:5, or the new code that goes with it" in project.command().stdout.str()

    # It outlasts the next run, as the proof does.
    project.run(*arguments)
    said = " ".join(project.printed.split())
    assert "or mend the new code" in said
    assert "at sums.py:1" in said
    assert "return x * n + 1" in said


def test_the_tests_of_a_new_feature_share_one_note(project):
    branch(project, {"app.py": APP, "test_app.py": "import app\n"})
    project.edit("app.py", "def old(x):", "def triple(x):\n    return x * 4\n\n\ndef old(x):")
    project.edit("app.py", '{"id": 1}', "dict(id=1)")
    tests = """
        import app
        def test_one(): assert app.triple(1) == 3
        def test_two(): assert app.user() and app.triple(2) == 6
    """
    project.write({"test_app.py": tests})
    project.run("--triage-base=main")
    _, causes = why(project)
    assert all(len(cause["not_tried"]) == 1 for cause in causes.values())
    assert causes["test_one"]["not_tried"] == causes["test_two"]["not_tried"]
    assert causes["test_one"]["suspects"][0]["reason"] == "it runs before the failure"


def test_a_change_that_is_gone_is_no_suspect_of_a_test_that_cannot_be_tried(project):
    branch(project, {"app.py": APP, "test_app.py": TESTS})
    project.edit("app.py", "x * 2", "x * 3")
    project.run("--triage-base=main", "-k", "double")
    assert project.suspects() == {"test_double": "app.py:2"}
    project.edit("app.py", "x * 3", "x * 2")
    project.edit("test_app.py", "def test_double", "def test_twice")
    _, causes = why(project)
    assert "no such test" in causes["test_double"]["not_tried"][0]
    assert causes["test_double"]["suspects"] == []
