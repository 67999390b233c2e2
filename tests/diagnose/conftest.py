import itertools
import json
import random
from collections import Counter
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

    The function gets the conditions, the tests that ran `before` it, the files `imported`, and a
    generator for `chance`. It tells whether the test fails, which it does at line 1.
    `failed_at` is the line at which it failed in the recorded run.
    """

    def simulate(fails, others=(), before=(), chance=0, budget=6000, failed_at=None, recorded=()):
        chance = random.Random(chance)

        runs = itertools.count(1)

        def observe(world):
            tests, conditions = world.tests, world.conditions
            if next(runs) == budget:  # each takes a second
                raise OutOfBudget
            if world.collect_only:
                return Observation({}, {}, (), 0, "", 1, True, collected=(*others, TEST))
            given = {"PYTHONHASHSEED": chance.getrandbits(30), "seed": chance.getrandbits(30)}
            given |= dict(conditions)
            ran, counts, results = [], Counter(), []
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
                        chance=chance,
                    )
                    results.append("failed" if fails(run) else "passed")
                ran.append(test)
                counts[test] += 1
            records = {TEST: failure_at(1)} if "failed" in results else {}
            return Observation({}, records, tuple(ran), 0, "", 1, True, {TEST: results}, busy=0.1)

        record = failed_at and failure_at(failed_at)
        subject = Subject(tmp_path, TEST, record=record, before=tuple(before), conditions=recorded)
        return diagnose(Trials(subject, observe, seeds=24, budget=min(budget, 60)), lambda _: None)

    return simulate


@pytest.fixture
def diagnosed(pytester, error_triage):
    pytester.makeini("[pytest]\npythonpath = .")

    def diagnosed(*arguments):
        result = error_triage("diagnose", *arguments, "--json")
        assert result.ret == 0, result.stderr.str()
        return json.loads(result.stdout.str())

    return diagnosed
