"""Ask other plugins and conftest files for repairs.

Their hooks are the project's code, and only pytest knows which of them are in force. So this
module is loaded as a plugin into a run in the scratch copy, and asks from there.
"""

from __future__ import annotations

import base64
import json
import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_error_triage.fixers import Candidate, Package
from pytest_error_triage.model import Failure
from pytest_error_triage.model.codec import decode, encode

if TYPE_CHECKING:
    from pytest_error_triage.experiment.edits import Changes
    from pytest_error_triage.repair.job import Job
    from pytest_error_triage.repair.proof import Prover

_EXCHANGE = "ERROR_TRIAGE_REPAIRS"


def ask(prover: Prover, job: Job, changes: Changes) -> list[Candidate]:
    with tempfile.TemporaryDirectory(prefix="triage-") as folder:
        Path(folder, "failure").write_text(json.dumps(encode(job.failure)), "utf-8")
        options = (*job.invocation.options, f"-p{__name__}", "--collect-only")
        invocation = job.invocation._replace(options=options)
        prover.run("Asking the plugins", changes, invocation, job.tests, {_EXCHANGE: folder})
        answer = Path(folder, "candidates")
        entries = json.loads(answer.read_text("utf-8")) if answer.exists() else []
    found = []
    for entry in entries:
        candidate = Candidate(*entry)
        files = {p: None if t is None else base64.b64decode(t) for p, t in candidate.files.items()}
        package = candidate.package and Package(*candidate.package)
        found.append(candidate._replace(files=files, package=package))
    return found


def pytest_collection_finish(session: Any) -> None:
    folder, config = Path(os.environ[_EXCHANGE]), session.config
    failure = decode(Failure, json.loads((folder / "failure").read_text("utf-8")))
    entries = [
        candidate._replace(
            files={
                path: None if data is None else base64.b64encode(data).decode()
                for path, data in candidate.files.items()
            }
        )
        for found in config.hook.pytest_error_triage_repairs(failure=failure, root=config.rootpath)
        for candidate in found
    ]
    (folder / "candidates").write_text(json.dumps(entries), "utf-8")
