import itertools

import pytest

from pytest_error_triage.classify import Classifier
from pytest_error_triage.model import Attempt, Failure, Invocation, Record, RunIdentity, RunResults
from pytest_error_triage.recording.recorder import Recorder
from pytest_error_triage.store.store import Store


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / ".triage")


@pytest.fixture
def recorder(tmp_path, store):
    return Recorder(tmp_path, store)


@pytest.fixture
def make_run():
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
        order = [*passed, *skipped, *recovered, *failed]
        return RunResults(run, Invocation(options), records, passed, skipped, {"": order})

    return make_run


@pytest.fixture
def record(recorder, make_run):
    """Record a run of this machine, and return it."""

    def record(*, retry=False, contents=None, **fields):
        run = make_run(**fields)._replace(contents=contents or {})
        recorder.record(run, "retry" if retry else "run")
        return run

    return record


@pytest.fixture
def import_runs(tmp_path, store):
    """Import runs that are planned one by one. Return how many were new."""

    def import_runs(runs, into=store, here=""):
        recorder = Recorder(tmp_path, into)
        return recorder.store([recorder.plan([run]) for run in runs], "import", here=here)

    return import_runs


@pytest.fixture
def statuses(store):
    return lambda: {heading.nodeid: heading.status for heading in store.headings(resolved=True)}
