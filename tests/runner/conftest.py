import json
from types import SimpleNamespace

import gauntlet
import pytest


@pytest.fixture
def run_suite(tmp_path):
    """Run files that may import `probe` under --triage. Give the output and the JSON report."""

    def run_suite(files, *arguments, warnings=0):
        gauntlet.write_suite(tmp_path, files)
        flags = ["--triage", "--triage-delay=0", "--triage-report=../out.json", "--tb=short"]
        code, output = gauntlet.run_pytest([*gauntlet.PYTEST, *flags, *arguments], tmp_path)
        print(output)
        assert "INTERNALERROR" not in output
        assert output.count("triage: warning") == warnings
        report = json.loads((tmp_path / "out.json").read_text())
        failing = [test for cause in report["causes"] for test in cause["tests"]]
        return SimpleNamespace(
            code=code,
            output=output,
            said=" ".join(output.partition("= triage =")[2].split()),
            report=report,
            failing=_by_name(failing),
            recovered=_by_name(report["recovered"]),
            events=(tmp_path / "events").read_text().splitlines(),
        )

    return run_suite


def _by_name(tests):
    return {test["nodeid"].rpartition("::")[2]: test for test in tests}
