import itertools

import pytest

from pytest_error_triage.classify import Classifier
from pytest_error_triage.config.settings import Settings
from pytest_error_triage.model import Attempt, Frame, Record, Step
from pytest_error_triage.plan import advice
from pytest_error_triage.system import budget

IMPORT = Step("import json in main.py", "low", automatic=True)


@pytest.fixture
def record(tmp_path):
    (tmp_path / "main.py").write_text("json.dumps(1)\n")
    failure = Classifier().failure(NameError("name 'json' is not defined"), root=tmp_path)
    failure = failure._replace(frames=(Frame("main.py", 1, "<module>"),))
    return Record("test_a.py::test_a", (Attempt((failure,)),))


def test_a_run_within_its_budget_gets_its_steps_and_no_note(record, tmp_path):
    adviser = advice.Adviser(tmp_path, Settings())
    assert (adviser.step(record), adviser.notes) == (IMPORT, [])


def test_causes_beyond_the_limit_get_no_step_and_the_report_says_so(record, tmp_path, monkeypatch):
    monkeypatch.setattr(advice, "MOST_CAUSES", 2)
    adviser = advice.Adviser(tmp_path, Settings())
    assert [adviser.step(record) for _ in range(5)] == [IMPORT, IMPORT, None, None, None]
    assert "left out 3 causes" in adviser.notes[0]


def test_a_slow_search_is_cut_short_and_leaves_time_for_the_next(record, tmp_path, monkeypatch):
    faults, asked = [], []
    adviser = advice.Adviser(tmp_path, Settings(), lambda f: asked.append(f) or (), faults.append)
    with monkeypatch.context() as slow:
        slow.setattr(budget, "_now", itertools.count(step=advice.SECONDS / 8).__next__)
        assert adviser.step(record) is None
    assert adviser.step(record) == IMPORT
    monkeypatch.setattr(budget, "_now", itertools.count(step=advice.SECONDS / 8).__next__)
    assert [adviser.step(record) for _ in range(9)] == [None] * 9
    assert (len(asked), faults) == (3, [])
    assert "left out 10 causes" in adviser.notes[0]
