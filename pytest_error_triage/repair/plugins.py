"""Ask other plugins and conftest files for repairs.

Their hooks are the project's code, and only pytest knows which of them are in force. So this
module is loaded as a plugin into a run in the scratch copy, and asks from there.
"""

import os
import pickle
import tempfile
from pathlib import Path
from typing import Any

from pytest_error_triage.experiment.edits import Changes
from pytest_error_triage.fixers import Candidate
from pytest_error_triage.repair.job import Job
from pytest_error_triage.repair.proof import RepairProver

_EXCHANGE = "ERROR_TRIAGE_REPAIRS"


def ask(prover: RepairProver, job: Job, changes: Changes) -> list[Candidate]:
    with tempfile.TemporaryDirectory(prefix="triage-") as folder:
        Path(folder, "failure").write_bytes(pickle.dumps(job.failure))
        options = (*job.invocation.options, f"-p{__name__}", "--collect-only")
        invocation = job.invocation._replace(options=options)
        prover.run("Asking the plugins", changes, invocation, job.tests, {_EXCHANGE: folder})
        answer = Path(folder, "candidates")
        return list(pickle.loads(answer.read_bytes())) if answer.exists() else []


def pytest_collection_finish(session: Any) -> None:
    folder, config = Path(os.environ[_EXCHANGE]), session.config
    failure = pickle.loads((folder / "failure").read_bytes())
    answers = config.hook.pytest_error_triage_repairs(failure=failure, root=config.rootpath)
    # Plain values only, so that reading them imports none of the project's code.
    found = [Candidate(*c)._replace(files=dict(c.files)) for answer in answers for c in answer]
    (folder / "candidates").write_bytes(pickle.dumps(found))
