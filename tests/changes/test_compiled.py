"""Native code leaves no trace, and may be older than its source."""

import json
import shutil
import subprocess
import sys
import sysconfig

import pytest

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("cc"), reason="needs a C compiler"
)

SOURCE = """
    #include <Python.h>

    static PyObject *rate(PyObject *self, PyObject *unused) {
        return PyLong_FromLong(20);
    }

    static PyMethodDef methods[] = {{"rate", rate, METH_NOARGS, 0}, {0}};
    static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "tax", 0, -1, methods};
    PyMODINIT_FUNC PyInit_tax(void) { return PyModule_Create(&module); }
"""
SHOP = """
    import tax

    def gross(net):
        return net + tax.rate()

    def name():
        return "shop"
"""
TESTS = """
    import pytest, shop, tax

    def test_gross():
        assert shop.gross(100) == 120

    @pytest.mark.parametrize("n", range(30))
    def test_other(n):
        assert tax.__name__
"""
BUILD = ["cc", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}", "tax.c", "-o", "tax.so"]
SETTINGS = {"triage.yaml": f"experiments:\n  build: {json.dumps(BUILD)}\n"}


def build():
    subprocess.run(BUILD, check=True)


def run(project, *arguments):
    """Use a process of its own, since a module cannot be loaded twice. Give the stored report."""
    command = [sys.executable, "-m", "pytest", "--triage", "-pno:cacheprovider", *arguments]
    subprocess.run(command, capture_output=True, check=False)
    return json.loads(project.command("report", "--format=json").stdout.str())


def why(project):
    [cause] = json.loads(project.command("why", "--json").stdout.str())["causes"]
    return cause


def paths(cause):
    return [suspect["path"] for suspect in cause["suspects"]]


@pytest.fixture
def shop(project):
    project.write({"tax.c": SOURCE, "shop.py": SHOP, "test_shop.py": TESTS})
    project.edit(".gitignore", "stdout", "stdout\n*.so\ntriage.yaml")
    project.commit()
    build()
    assert run(project)["result"] == "success"
    return project


def test_a_stale_build_makes_no_flake_and_no_baseline(shop):
    shop.edit("tax.c", "(20)", "(21)")
    assert run(shop)["result"] == "success"
    build()
    report = run(shop)
    assert paths(report["causes"][0]) == ["tax.c"]
    assert not report["notes"]

    shop.git("checkout", "tax.c")
    assert "tax.c is newer than the last build" in run(shop)["notes"][0]
    assert "tax.c is newer than its build" in why(shop)["not_tried"][0]
    shop.write(SETTINGS)
    assert "It passes with a new build" in why(shop)["not_tried"][0]
    build()
    assert run(shop)["since_last"]["fixed"] == ["test_shop.py::test_gross"]
    assert "No test has both passed and failed" in shop.command("flaky").stdout.str()


def test_a_branchs_build_does_not_make_the_base_fail(shop):
    shop.git("checkout", "-qb", "topic")
    shop.edit("tax.c", "(20)", "(21)")
    shop.commit()
    build()
    shop.git("checkout", "-q", "main")
    assert run(shop)["result"] == "failed"
    shop.git("checkout", "-q", "topic")
    [cause] = run(shop, "--triage-base=main")["causes"]
    assert (cause["origin"], paths(cause)) == (None, ["tax.c"])


def test_a_crash_is_laid_at_native_code_before_the_line_that_called_it(shop):
    shop.edit("shop.py", "net + tax.rate()", "tax.rate() + net")
    shop.edit("tax.c", "return PyLong_FromLong(20)", "return *(PyObject *volatile *)0")
    build()
    [cause] = run(shop)["causes"]
    assert paths(cause)[0] == "tax.c"


def test_a_line_that_the_test_ran_is_not_likely_beside_changed_native_code(shop):
    shop.edit("shop.py", "net + tax.rate()", "tax.rate() + net")
    shop.edit("tax.c", "(20)", "(21)")
    build()
    [cause] = run(shop)["causes"]
    assert sorted(paths(cause)) == ["shop.py", "tax.c"]
    assert not any(suspect["likely"] for suspect in cause["suspects"])


def test_native_code_stays_the_suspect_of_a_new_expectation(shop):
    shop.write(SETTINGS)
    shop.edit("tax.c", "(20)", "(24)")
    shop.edit("shop.py", "def name", "LIMIT = 1\n\ndef name")
    shop.edit("test_shop.py", "shop.gross(100) == 120", "tax.rate() == 25")
    build()
    run(shop)
    assert paths(why(shop)) == ["tax.c"]
