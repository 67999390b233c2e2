"""Revise a verdict by what the run has seen, which the error alone does not show."""

from __future__ import annotations

from collections.abc import Sequence
from signal import Signals

from pytest_error_triage.classify.meanings import LEFT_BEHIND, SERVER_DIED
from pytest_error_triage.model import ErrorType, Frame, Verdict
from pytest_error_triage.text.clipping import clipped_line


def hung_inside(verdict: Verdict, where: Frame | None) -> Verdict:
    """Make a hang a bug, since nothing shows that it waited on another process."""
    at = f" at {where}" if where else ""
    return verdict._replace(
        category=ErrorType.VALIDATION,
        evidence=f"{verdict.evidence}, in no wait on another process",
        next_step=f"Look for a deadlock or an endless loop{at}. If it is only slow, raise the"
        " test's timeout.",
        endpoint="",
    )


def server_died(verdict: Verdict, command: Sequence[str], status: int) -> Verdict:
    names = [word.rpartition("/")[2] for word in command]
    program = clipped_line(" ".join(names), 40)
    how = f"exited with status {status}"
    if status < 0:
        signals = {signal.value: signal.name for signal in Signals}
        how = f"was ended by {signals.get(-status, f'signal {-status}')}"
    return verdict._replace(
        category=ErrorType.VALIDATION,
        rule=SERVER_DIED,
        evidence=f"{verdict.evidence}, and a child process has died",
        cause=f"{verdict.cause}: `{program}` {how}",
        next_step=f"Read the output of `{program}`, which this run started, to see why it died.",
        subject=program,
        retry_after=None,
    )


def port_held_by_test(verdict: Verdict, port: str) -> Verdict:
    return verdict._replace(
        evidence=f"{verdict.evidence}, held by this run",
        next_step=f"Bind port {port} only once, or bind to port 0: this run itself holds it.",
    )


def left_behind(verdict: Verdict, cause: str, next_step: str, source: str = "") -> Verdict:
    """Lay a failure at an earlier test. `source` is its node id, if the run shows it."""
    return verdict._replace(
        category=ErrorType.VALIDATION,
        rule=LEFT_BEHIND,
        evidence=f"{verdict.evidence}, after {source or 'other tests'}",
        cause=cause,
        next_step=next_step,
        subject=source,
        endpoint="",
        retry_after=None,
    )
