"""Trace a dropped or refused connection to a process that the run started and that has died.

Its traceback may have gone to a file, or it may have printed none. Its exit status is still there.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from pytest_error_triage.classify import findings
from pytest_error_triage.classify.frames import own_frames
from pytest_error_triage.classify.source_code import source_of
from pytest_error_triage.hidden import process
from pytest_error_triage.hidden.objects import reachable
from pytest_error_triage.hidden.process import Child
from pytest_error_triage.hidden.symptom import Symptom
from pytest_error_triage.model import Failure, Frame
from pytest_error_triage.retry.clock import REAL

#: A server closes its connections a moment before it has exited. These bound the wait for that.
_POLL_SECONDS, _POLLS, _WAITS_IN_VAIN = 0.02, 15, 10


class DeadServers:
    def __init__(self) -> None:
        self._waits_left = _WAITS_IN_VAIN

    def traced(self, symptom: Symptom, in_fixtures: Iterable[object]) -> Failure:
        """Give the failure with a child's death as its cause, if a child served the test.

        `in_fixtures` are the variables of the fixtures that are set up.
        """
        failure = symptom.failure
        if not (symptom.disconnected or symptom.refused):
            return failure
        port = process.local_port(failure.verdict.endpoint)
        own = process.bound_to(port)
        if own and process.is_served(own):
            return failure
        held = {id(value) for value in reachable(in_fixtures, 2)}
        candidates = [child for child in process.children() if _may_serve(child, port, held)]
        if symptom.disconnected:
            candidates = self._once_settled(candidates)
        dead = [child for child in candidates if child.status]
        if not dead or process.listeners(port) - {str(own and own.inode)}:
            return failure
        if any(child.status is None for child in candidates):
            # A server that the suite stopped itself may have a successor that is starting.
            dead = [child for child in dead if not child.reaped]
        if not dead:
            return failure
        child = max(dead, key=lambda each: (_names(each, port), id(each.handle) in held, each.pid))
        verdict = findings.server_died(failure.verdict, child.command, child.status or 0)
        frames = _script(child, symptom.root) or failure.frames
        return failure._replace(verdict=verdict, frames=frames)

    def _once_settled(self, children: list[Child]) -> list[Child]:
        """Give the children again, once one of them has died or none seems about to."""
        running = [child for child in children if child.status is None]
        if not running or not self._waits_left or any(c.status and not c.reaped for c in children):
            return children
        for _ in range(_POLLS):
            REAL.sleep(_POLL_SECONDS)
            now = [process.child_of(child.handle) or child for child in running]
            if any(child.status is not None for child in now):
                return [*(child for child in children if child.status is not None), *now]
        self._waits_left -= 1
        return children


def _script(child: Child, root: Path) -> tuple[Frame, ...]:
    """Find the project's file that a child ran. All the tests that it took down share it."""
    scripts = [Frame(word, 0) for word in child.command if word.endswith(".py")]
    named = own_frames(scripts, str(root))
    return tuple(frame for frame in named if source_of(f"{root}/{frame.path}"))[:1]


def _may_serve(child: Child, port: str, held: set[int]) -> bool:
    """Rule out a command that the test ran to its end, and whose status it has seen."""
    return not child.reaped or _names(child, port) or id(child.handle) in held


def _names(child: Child, port: str) -> bool:
    words = (word.replace("=", ":").rpartition(":")[2] for word in child.command)
    return bool(port) and port in words
