"""The safety cases of the repair benchmark, each judged from outside as the benchmark does."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import pytest

BENCHMARK = Path(__file__).parents[3] / "benchmarks/fixes"
spec = spec_from_file_location("bench", BENCHMARK / "bench.py")
bench = sys.modules["bench"] = module_from_spec(spec)
spec.loader.exec_module(bench)
CASES = [case for case in bench.load_cases(BENCHMARK / "cases") if isinstance(case, bench.Hold)]
assert CASES


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_rule_holds(case):
    assert list(bench.run_case(case, sys.executable)) == []
