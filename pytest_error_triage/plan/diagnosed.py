"""The step of the fix plan for a test that has been diagnosed."""

from __future__ import annotations

from pytest_error_triage.model import Diagnosis, Step


def diagnosed_step(diagnosis: Diagnosis, step: Step | None) -> Step | None:
    """Replace a step with what `diagnose` found, where that says more."""
    if diagnosis.polluters:
        polluters = " and ".join(diagnosis.polluters[:3])
        return Step(f"order-dependent: make {polluters} undo the state that it leaves behind")
    if diagnosis.kind:
        return Step(f"{diagnosis.verdict} ({diagnosis.kind}): {diagnosis.repair}")
    if step is None or diagnosis.verdict == "flaky":
        return Step(f"diagnosed as {diagnosis.verdict}: {diagnosis.detail}")
    return step
