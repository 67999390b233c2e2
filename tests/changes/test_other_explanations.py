"""A claim is held back where another change, or another environment, could be the reason."""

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
