import json
from xml.etree import ElementTree

import pytest

FILES = {
    "test_broken": "import os\nraise ValueError(f'broken in process {os.getpid()}')",
    **{
        f"test_{name}": """
            import os, pytest
            calls = []

            @pytest.mark.xdist_group("db")
            def test_bug():
                assert 1 == 2

            def test_variable():
                os.environ["SHOP_REGION"]

            def test_down():
                raise ConnectionRefusedError(111, "cannot reach db.invalid:5432")

            def test_reset():
                calls.append(1)
                if len(calls) == 1:
                    raise ConnectionResetError(104, "Connection reset by peer")
        """
        for name in "ab"
    },
}


def summary(pytester, result):
    report = json.loads((pytester.path / "out.json").read_text())
    cases = ElementTree.parse(pytester.path / "out.xml").iter("testcase")
    return {
        "outcomes": {k: v for k, v in result.parseoutcomes().items() if "warning" not in k},
        "causes": {c["id"]: sorted(t["nodeid"] for t in c["tests"]) for c in report["causes"]},
        "recovered": sorted(test["nodeid"] for test in report["recovered"]),
        "cases": sorted(
            [p.get("value") for p in case.iter("property") if p.get("name") in KEPT]
            for case in cases
        ),
        "reports": result.stdout.str().count("= triage ="),
    }


KEPT = ("triage.id", "triage.category", "triage.outcome", "triage.cause")


def test_a_distributed_run_matches_a_serial_one(pytester, triaged):
    pytester.makepyfile(**FILES)
    flags = ["-pxdist", "--junitxml=out.xml", "--triage-report=out.json"]
    flags += ["--continue-on-collection-errors", "--tb=short"]
    serial = summary(pytester, triaged(*flags))
    assert serial["outcomes"] == {"failed": 6, "passed": 2, "errors": 1}
    # One mode renames the tests, and the other moves them between workers.
    for mode in ("loadgroup", "worksteal"):
        assert summary(pytester, triaged(*flags, "-n2", f"--dist={mode}")) == serial, mode


def test_a_crashed_worker_becomes_a_card(pytester, triaged, error_triage):
    pytester.makepyfile(test_it="import os\ndef test_dies(): os._exit(3)")
    triaged("-pxdist", "-n1").stdout.fnmatch_lines(["*1 failing from 1 cause*", "*crashed*"])
    [card] = json.loads(error_triage("list", "--json").stdout.str())
    assert card["nodeid"] == "test_it.py::test_dies"
    assert card["category"] != "TRANSIENT"


@pytest.mark.parametrize("file", ["conftest.py", "test_it.py"])
def test_a_workers_recovered_import_is_reported_and_masked(pytester, triaged, file):
    pytester.makepyfile(test_it="", conftest="")
    (pytester.path / file).write_text(
        "import os, pathlib\n"
        "mark = pathlib.Path('mark')\n"
        "if 'PYTEST_XDIST_WORKER' in os.environ and not mark.exists():\n"
        "    mark.touch()\n"
        "    raise ConnectionResetError(104, 'reset for zq81kfh37dks')\n"
    )
    pytester.makepyfile(
        test_later="def test_it(monkeypatch): monkeypatch.setenv('A_TOKEN', 'zq81kfh37dks')"
    )
    result = triaged("-pxdist", "-n1", "--triage-report=report.json")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines([f"*{file}*attempt 2*"])
    result.stdout.no_fnmatch_line("*node down*")
    report = (pytester.path / "report.json").read_text()
    assert "reset for ***" in report
    assert "zq81" not in report
