"""`error-triage blame` proves a suspect, or says why it cannot."""

import json

from pytest_error_triage.experiment.blame.prover import PAIRS

APP = """
    def double(x):
        return x * 2


    def scale(x):
        return x * 10


    def offset(x):
        return x + 1


    def both(x):
        return offset(scale(x))


    def greet(name):
        return "Hello " + name
"""
TESTS = """
    import app, pathlib, pytest, os

    @pytest.mark.parametrize("x", [3, 4])
    def test_double(x): assert app.double(x) == x + x
    def test_both(): assert app.both(1) == 11
    def test_greet(): assert app.greet("you") == "Hello you"
    def test_broken(): assert app.double(0) == 5

    def test_coin():
        counter = pathlib.Path(os.environ["COUNTER"])
        counter.write_text(counter.read_text() + "x")
        assert app.double(0) in (0, 1) and len(counter.read_text()) % 2
"""


def state(root):
    files = (path for path in root.rglob("*") if path.is_file())
    ours = {".triage", "stdout", "stderr"}
    return {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in files if ours.isdisjoint(p.parts)}


def test_one_bug_is_proven_without_a_search_and_the_proof_stays_on_its_cards(project):
    project.write({"app.py": APP, "test_app.py": TESTS})
    project.commit()
    project.edit("app.py", "x * 2", "x * 3")
    project.edit("app.py", '"Hello " + name', 'f"Hello {name}"')
    project.run("-k", "double or greet")
    before = state(project.root)
    assert project.blame() == {"test_double[3]": ["app.py:2"], "test_double[4]": ["app.py:2"]}
    assert project.runs <= 4 + 2 * PAIRS
    assert state(project.root) == before
    assert (
        "proven" in project.command("explain", "test_app.py::test_double[3]").stdout.str().lower()
    )
    project.run("-k", "double or greet")
    [cause] = project.report["causes"]
    assert (cause["suspects"][0]["proven"], cause["summary"]) == (True, "proven: this change")


def test_two_bugs_a_tangle_an_old_failure_and_a_flaky_test_are_told_apart(
    project, monkeypatch, tmp_path
):
    (tmp_path / "counter").touch()
    monkeypatch.setenv("COUNTER", str(tmp_path / "counter"))
    project.write({"app.py": APP, "test_app.py": TESTS})
    project.commit()
    project.run()
    project.edit("app.py", "x * 2", "x * 3")
    # Either of these breaks test_both.
    project.edit("app.py", "x * 10", "x * 100")
    project.edit("app.py", "x + 1", "x + 2")
    project.write({"words.py": "HELLO = 'Hallo '\n"})
    project.edit("app.py", '"Hello " + name', "__import__('words').HELLO + name")
    project.commit()
    project.run()
    found = project.blame("--base", "HEAD~")
    assert "error-triage diagnose" in found.pop("test_coin")
    assert "fails in the same way at the base" in found.pop("test_broken")
    assert found == {
        "test_double[3]": ["app.py:2"],
        "test_double[4]": ["app.py:2"],
        "test_both": ["app.py:10", "app.py:6"],
        "test_greet": ["app.py:18"],
    }


def test_a_renamed_module_is_proven_and_a_new_test_is_not_undone(project):
    project.write({"app.py": APP, "test_app.py": "import app\ndef test_it(): pass\n"})
    project.commit()
    (project.root / "app.py").rename(project.root / "core.py")
    project.write({"test_new.py": "def test_new(): assert 1 == 2\n"})
    project.run()
    found = project.blame()
    assert found["test_app.py"] == ["core.py:1"]
    assert "only the test changed" in found["test_new"]


def test_bad_requests_are_refused_and_a_green_project_has_nothing_to_blame(project):
    refused = project.command("blame")
    assert (refused.ret, "pytest --triage" in refused.stderr.str()) == (2, True)
    project.write({"test_it.py": "def test_it(): pass\n"})
    project.commit()
    project.run()
    assert json.loads(project.command("blame", "--json").stdout.str()) == []
    project.write({"test_it.py": "def test_it(): assert 0\n"})
    project.run()
    refused = project.command("blame", "--base", "nope")
    assert (refused.ret, "git knows no nope" in refused.stderr.str()) == (2, True)


def test_a_change_that_stops_conftest_from_loading_is_named_and_proven(project):
    project.write({"app.py": APP, "conftest.py": "from app import greet\n"})
    project.write({"test_it.py": "def test_it(): pass\n"})
    project.commit()
    project.edit("app.py", "def greet", "def welcome")
    project.edit("app.py", "x * 2", "x + x")
    project.run()
    assert project.suspects() == {"conftest.py": "app.py:17"}
    assert project.blame() == {"conftest.py": ["app.py:17"]}


def test_a_test_that_mends_itself_or_needs_a_polluter_proves_nothing(
    project, monkeypatch, tmp_path
):
    tests = """
        import app, atexit, os, pathlib

        MENDED = pathlib.Path(os.environ["MENDED"])
        LEFT = []

        def test_mends():
            atexit.register(MENDED.touch)
            assert app.greet("you") and MENDED.exists()
        def test_pollutes():
            LEFT.append(1)
            assert app.double(2) == 5
        def test_victim(): assert app.scale(1) and not LEFT
    """
    monkeypatch.setenv("MENDED", str(tmp_path / "mended"))
    project.write({"app.py": APP, "test_app.py": tests})
    project.commit()
    project.edit("app.py", '"Hello " + name', 'f"Hello {name}"')
    project.edit("app.py", "x * 10", "10 * x")
    project.run()
    (tmp_path / "mended").unlink()
    assert "seems flaky" in project.blame("test_app.py::test_mends")["test_mends"]
    found = project.blame("test_app.py::test_pollutes", "test_app.py::test_victim")
    assert "does not fail when run alone" in found["test_victim"]


def test_a_change_outside_the_root_is_proven(project, monkeypatch):
    project.write({"lib/app.py": APP, "api/pytest.ini": "[pytest]\npythonpath = ../lib\n"})
    project.write({"api/test_it.py": "import app\ndef test_it(): assert app.double(3) == 6\n"})
    project.commit()
    project.edit("lib/app.py", "x * 2", "x * 3")
    monkeypatch.chdir("api")
    project.run(f"--triage-report={project.root / 'report.json'}")
    assert project.blame()["test_it"] == ["../lib/app.py:2"]


def test_trials_show_no_tracebacks_and_a_service_is_not_blamed_on_a_change(
    project, monkeypatch, tmp_path
):
    monkeypatch.setenv("STYLES", str(tmp_path / "styles"))
    test = """
        import os, pathlib

        def test_service(pytestconfig):
            pathlib.Path(os.environ["STYLES"]).write_text(pytestconfig.option.tbstyle)
            raise ConnectionRefusedError(111, "Connection refused")
    """
    project.write({"app.py": APP, "test_app.py": test})
    project.commit()
    project.edit("app.py", "x * 2", "x * 3")
    project.run("--triage-retries=0")
    assert project.blame()["test_service"].endswith("outside the code: connection refused")
    assert (tmp_path / "styles").read_text() == "line"


def test_a_proof_of_two_hunks_takes_no_test_that_needs_only_one(project):
    test = """
        import app

        def test_both(): assert app.both(1) == 11
        def test_offset(): assert app.offset(1) == 2
        def test_scale(): assert app.scale(1) == 10
    """
    project.write({"app.py": APP, "test_app.py": test})
    project.commit()
    project.edit("app.py", "x * 10", "x * 100")
    project.edit("app.py", "x + 1", "x + 2")
    project.run()
    assert project.blame() == {
        "test_both": ["app.py:10", "app.py:6"],
        "test_offset": ["app.py:10"],
        "test_scale": ["app.py:6"],
    }
    assert len(project.proof_ids) == 3


def test_a_setting_that_forks_would_miss_does_not_hide_the_bug(project, tmp_path, monkeypatch):
    site = tmp_path / "installed"
    (site / "lib-1.0.dist-info").mkdir(parents=True)
    (site / "lib.py").write_text("import types\nsettings = types.SimpleNamespace(is_strict=False)")
    (site / "lib_checks.py").write_text("import lib\nIS_STRICT = lib.settings.is_strict")
    monkeypatch.setenv("PYTHONPATH", str(site))
    test = """
        import app, lib
        lib.settings.is_strict = True
        import lib_checks

        def test_it(): assert app.double(3) == 6 and lib_checks.IS_STRICT
        """
    project.write({"app.py": APP, "test_it.py": test})
    project.commit()
    project.edit("app.py", "Hello", "Hi")
    project.edit("app.py", "x * 2", "x * 3")
    project.run()
    assert project.blame() == {"test_it": ["app.py:2"]}


def test_an_error_in_an_installed_copy_is_placed_in_the_source(project, tmp_path, monkeypatch):
    site = tmp_path.parent / f"{tmp_path.name}-env" / "site-packages"
    (site / "app-1.0.dist-info").mkdir(parents=True)
    monkeypatch.setenv("PYTHONPATH", str(site))
    test = "import app\ndef test_it(): assert app.double(3) == 6\n"
    project.write({"src/app.py": APP, "test_it.py": test})
    project.commit()
    project.edit("src/app.py", "x * 2", "x * {}['two']")
    (site / "app.py").write_bytes((project.root / "src/app.py").read_bytes())
    project.run()
    assert project.blame() == {"test_it": ["src/app.py:2"]}


def test_a_new_method_is_not_proven_without_the_caller_whose_slip_it_reaches(project):
    shelf = "class Box(dict):\n    size = 0\n{}\n\nclass Shelf(Box):\n    count = 0\n{}"
    project.write({"app.py": shelf.format("", ""), "test_it.py": "import app\n"})
    project.commit()
    sound = "    def clear(self):\n        self.size = self.count\n"
    slip = "    def clear(self):\n        self.count = 1\n        Box.clear(self)\n"
    test = "import app\ndef test_it():\n    (s := app.Shelf()).clear()\n    assert s.size == 0\n"
    project.write({"app.py": shelf.format(sound, slip), "test_it.py": test})
    project.run()
    assert "app.py:9" in " ".join(project.blame()["test_it"]).replace(":10", ":9")
