import json
import random
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from pytest_error_triage.experiment.flakiness.diagnosis import diagnose
from pytest_error_triage.experiment.flakiness.trials import Subject, Trials
from pytest_error_triage.experiment.lab import OutOfBudget
from pytest_error_triage.experiment.world import Observation
from pytest_error_triage.model import Attempt, ErrorType, Failure, Frame, Record, Verdict

TEST = "test_it.py::test_it"


def failure_at(line):
    verdict = Verdict(ErrorType.VALIDATION, "rule", "", f"check {line}", "", "No")
    return Record(TEST, (Attempt((Failure("call", verdict, (Frame("test_it.py", line),)),)),))


@pytest.fixture
def simulate(tmp_path):
    """Diagnose a test that is a function of its circumstances, with no process started.

    The function gets the conditions, the tests that ran `before` it, the files `imported`, whether
    it runs in a `fork`, and a generator for `chance`. It gives the line at which the test fails, or
    a false value. `failed_at` is the line at which it failed in the recorded run. `touches` are the
    notes of `--triage-with=touches`, or a function that gives them for the tests that run; without
    any, the test may use anything. Each run takes a second.
    """

    def simulate(
        fails,
        others=(),
        before=(),
        chance=0,
        budget=6000,
        failed_at=None,
        recorded=(),
        touches=None,
        source="",
    ):
        chance, worlds = random.Random(chance), []
        (tmp_path / "test_it.py").write_text(source)

        def observe(world):
            tests, conditions = world.tests, world.conditions
            worlds.append(world)
            if len(worlds) == budget:
                raise OutOfBudget
            if world.collect_only:
                return Observation({}, {}, (), 0, "", 1, True, collected=(*others, TEST))
            given = {"PYTHONHASHSEED": chance.getrandbits(30), "seed": chance.getrandbits(30)}
            given |= dict(conditions)
            if "touches" in given and touches is not None:
                notes = [*(touches(tests) if callable(touches) else touches), ["end"]]
                Path(given["touches"]).write_text("".join(f"{json.dumps(n)}\n" for n in notes))
            ran, counts, results, records = [], Counter(), [], {}
            imported = {test.partition("::")[0] for test in tests}
            for test in (test for test in tests for _ in range(int(given.get("repeat", 1)))):
                if test == TEST:
                    run = SimpleNamespace(
                        get=given.get,
                        hash=int(given["PYTHONHASHSEED"]),
                        seed=int(given["seed"]) + counts[test],
                        urandom=int(given.get("urandom", chance.getrandbits(30))) + counts[test],
                        before=[] if "beside" in given else ran,
                        beside=ran if "beside" in given else [],
                        imported=imported,
                        fork=not world.fresh and len(worlds) > 1,
                        chance=chance,
                    )
                    line = fails(run)
                    results.append("failed" if line else "passed")
                    if line:
                        records = {TEST: failure_at(int(line))}
                ran.append(test)
                counts[test] += 1
                if "until" in given and len({*results}) == 2:
                    break
            return Observation({}, records, tuple(ran), 0, "", 1, True, {TEST: results}, busy=0.01)

        record = failed_at and failure_at(failed_at)
        subject = Subject(tmp_path, TEST, record=record, before=tuple(before), conditions=recorded)
        trials = Trials(subject, observe, seeds=24, budget=budget, clock=lambda: len(worlds))
        simulate.worlds = worlds
        return diagnose(trials, lambda _: None)

    return simulate


@pytest.fixture
def diagnosed(pytester, error_triage):
    pytester.makeini("[pytest]\npythonpath = .")

    def diagnosed(*arguments):
        result = error_triage("diagnose", *arguments, "--json")
        assert result.ret == 0, result.stderr.str()
        return json.loads(result.stdout.str())

    return diagnosed
