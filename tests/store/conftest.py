import itertools

import pytest

from pytest_error_triage.classify import Classifier
from pytest_error_triage.model import Attempt, Failure, Invocation, Record, RunIdentity
from pytest_error_triage.plan import build_report
from pytest_error_triage.store.store import FinishedRun, Store


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / ".triage")


@pytest.fixture
def make_run(tmp_path):
    """Make a run of commit "a", later than the last one. Other keywords go to its identity."""
    numbers, classifier = itertools.count(1), Classifier()

    def make_run(
        *, failed=(), passed=(), skipped=(), recovered=(), error=None, options=(), **identity
    ):
        number, commit = next(numbers), identity.get("commit", "a")
        fields = {"id": f"run-{number}", "time": number * 10_000.0, "code": commit}
        failure = Attempt((Failure("call", classifier.verdict(error or ValueError("bad"))),))
        records = [Record(nodeid, (failure,)) for nodeid in failed]
        records += [Record(nodeid, (failure, Attempt())) for nodeid in recovered]
        run = RunIdentity(**fields | {"commit": commit} | identity)
        report = build_report(records, root=tmp_path, run=run)
        order = [*passed, *skipped, *recovered, *failed]
        return FinishedRun(report, Invocation(options), passed, skipped, {"": order})

    return make_run


@pytest.fixture
def record(store, make_run):
    """Record a run of this machine, and return it."""

    def record(*, retry=False, contents=None, **fields):
        run = make_run(**fields)
        results = {"passed": run.passed, "skipped": run.skipped, "orders": run.orders}
        store.record(run.report, run.invocation, **results, retry=retry, contents=contents)
        return run

    return record


@pytest.fixture
def statuses(store):
    return lambda: {heading.nodeid: heading.status for heading in store.headings(resolved=True)}
