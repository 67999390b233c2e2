"""A claim is held back where another change, or another environment, could be the reason."""

import json
import sys

import pytest

BEFORE = """
    def wait(limit, jitter=False):
        low = float(limit)
        if not jitter:
            return 0
        return low + 1
"""
TESTS = """
    import app, pytest

    def test_jitter():
        assert app.wait("1", jitter=True) > 1

    @pytest.mark.parametrize("limit", range(9))
    def test_plain(limit):
        assert app.wait(limit) == 0
"""


def test_a_line_that_raises_is_not_likely_if_another_change_set_its_value(project):
    project.write({"app.py": BEFORE, "test_app.py": TESTS})
    project.commit()
    project.edit("app.py", "float(limit)", "limit")
    project.edit("app.py", "low + 1", "min(low + 1, 10)")
    assert project.run() == 1
    [cause] = project.report["causes"]
    assert {suspect["line"] for suspect in cause["suspects"]} == {2, 5}
    assert not any(suspect["likely"] for suspect in cause["suspects"])


def test_a_failure_is_compared_with_the_last_pass_in_its_own_environment(project):
    test = """
        import os, app

        def test_it():
            assert app.limit() == 1 or os.environ.get("LENIENT")
    """
    project.write({"app.py": "def limit():\n    return 1\n", "test_app.py": test})
    project.write({"lenient.py": "import os\nos.environ['LENIENT'] = '1'\n"})
    project.commit()
    assert project.run("--triage-env=strict") == 0
    project.edit("app.py", "1", "2")
    project.commit()
    assert project.run("--triage-env=strict") == 1
    assert project.run("--triage-env=lenient", "-p", "lenient") == 0
    assert project.blame() == {"test_it": ["app.py:2"]}


@pytest.mark.skipif(sys.version_info < (3, 12), reason="older Pythons leave no trace")
@pytest.mark.parametrize(("decorator", "suspect"), [("", None), ("@functools.cache", "app.py:4")])
def test_a_branch_is_not_suspected_by_a_test_that_did_not_run_it(project, decorator, suspect):
    app = f"""
        import functools

        def rate():
            return 2

        {decorator}
        def price(taxed):
            return rate() if taxed else 0
    """
    tests = f"""
        import app

        def test_first():
            assert app.price(True)

        def test_second():
            assert app.price({bool(decorator)}) == 2
    """
    project.write({"app.py": app, "test_app.py": tests})
    project.commit()
    project.git("checkout", "-q", "-b", "topic")
    project.edit("app.py", "return 2", "return 3")
    assert project.run("--triage-base=main") == 1
    assert project.suspects() == {"test_second": suspect}


def test_why_does_not_count_the_old_name_of_a_renamed_test(project):
    test = "import app\n\ndef test_old():\n    assert app.ONE == 1\n"
    project.write({"app.py": "ONE = 1\n", "test_app.py": test})
    project.commit()
    project.edit("app.py", "1", "2")
    assert project.run() == 1
    project.edit("test_app.py", "test_old", "test_new")
    assert project.run() == 1
    result = project.command("why", "--json")
    assert (result.ret, json.loads(result.stdout.str())["counts"]["failing"]) == (0, 1)
    assert "leaving out 1 older card" in result.stderr.str()


def proven_and_other(project):
    [cause] = json.loads(project.command("why", "--json", "--base=main").stdout.str())["causes"]
    proven = [suspect["line"] for suspect in cause["suspects"] if suspect["proven"]]
    return (
        proven,
        [suspect["line"] for suspect in cause["suspects"] if not suspect["proven"]],
        cause,
    )


def test_a_proof_names_the_place_to_which_its_code_has_moved(project):
    app = """
        def serve(enabled, length, wanted):
            if not enabled or not length or not wanted:
                return "all"
            part = "part"
            return part
    """
    test = "import app\n\ndef test_it():\n    assert app.serve(True, 9, False) == 'all'\n"
    project.write({"app.py": app, "test_app.py": test})
    project.commit()
    project.edit("app.py", " or not length or not wanted", "")
    project.edit(
        "app.py",
        "    return part",
        "    if not (length or wanted):\n        return 'all'\n    return part",
    )
    assert project.run() == 1
    proven, others, cause = proven_and_other(project)
    assert (proven, others) == ([2], [5])
    assert "or the new code that goes with it" in cause["summary"]


def test_a_new_test_that_passes_nowhere_keeps_the_constant_that_it_used(project):
    app = "DIGITS = '01'\n\n\ndef parse(text):\n    assert not text.strip(DIGITS)\n"
    project.write({"app.py": app, "test_app.py": "import app\n"})
    project.commit()
    project.edit("app.py", "'01'", "'01a'")
    project.edit("app.py", "parse(text)", "parse(text, base=2)")
    project.edit("test_app.py", "app\n", "app\n\ndef test_hex():\n    app.parse('A', 16)\n")
    assert project.run() == 1
    _, others, cause = proven_and_other(project)
    assert sorted(others) == [1, 4]
    assert not any(suspect["likely"] for suspect in cause["suspects"])


def test_a_leak_between_failing_tests_is_proven_with_all_of_them(project):
    app = """
        OPEN = []

        def name():
            return "shop"

        def use():
            OPEN.append(name())
            count = len(OPEN)
            OPEN.clear()
            return count
    """
    tests = """
        import app

        def test_first():
            app.use()
            assert not app.OPEN

        def test_second():
            assert app.use() == 1
    """
    project.write({"app.py": app, "test_app.py": tests})
    project.commit()
    project.edit("app.py", '"shop"', "'shop'.lower()")
    project.edit("app.py", "    OPEN.clear()\n", "")
    assert project.run() == 1
    found = project.blame("test_app.py::test_first", "test_app.py::test_second")
    assert found == {"test_first": ["app.py:9"], "test_second": ["app.py:9"]}


def test_a_test_file_that_cannot_be_half_undone_stays_as_it_is(project):
    tests = """
        import app

        def test_other():
            file = open(__file__)

            assert file.read()

        def test_it():
            assert app.ONE == 1
    """
    project.write({"app.py": "ONE = 1\n", "test_app.py": tests})
    project.commit()
    project.edit("test_app.py", "file = open(__file__)", "with open(__file__) as file:")
    project.edit("test_app.py", "assert file", "    assert file")
    project.edit("app.py", "1", "2")
    assert project.run() == 1
    result = project.command("blame")
    assert result.ret == 0
    assert "could not be tried" not in result.stderr.str()
