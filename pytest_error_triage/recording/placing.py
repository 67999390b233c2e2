"""Say where a run of this machine is taking place: its environment, and its job in CI."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from pytest_error_triage.model import RunIdentity

#: For each CI service: the variable that names a job, and those that the jobs of one run share.
_SERVICES = {
    "GITHUB_JOB": ("GITHUB_RUN_ID", "GITHUB_RUN_ATTEMPT"),
    "CI_JOB_NAME": ("CI_PIPELINE_ID",),
    "CIRCLE_JOB": ("CIRCLE_WORKFLOW_ID",),
    "BUILDKITE_LABEL": ("BUILDKITE_BUILD_ID",),
    "SYSTEM_JOBDISPLAYNAME": ("BUILD_BUILDID",),
    "JOB_NAME": ("BUILD_NUMBER",),
}


def placed(identity: RunIdentity, name: str = "") -> RunIdentity:
    """Add the environment, which the user may have given a `name`, and the job."""
    identity = identity._replace(environment=name or _environment_name())
    for job, shared in _SERVICES.items():
        if job in os.environ or shared[0] in os.environ:
            pipeline = " ".join(os.environ.get(variable, "") for variable in shared).strip()
            return identity._replace(job=os.environ.get(job, ""), pipeline=pipeline)
    return identity


def _environment_name() -> str:
    """Give the name that tox or nox has for this environment. CPython itself needs none."""
    name = os.environ.get("TOX_ENV_NAME") or os.environ.get("NOX_CURRENT_SESSION") or ""
    # Its Python may also be called directly, as for a retry. nox's folders have no dots.
    folder = Path(sys.prefix)
    if folder.parent.name == ".nox" or (folder.parent.name == ".tox" and not name):
        return folder.name
    return name or sys.implementation.name.removeprefix("cpython")
