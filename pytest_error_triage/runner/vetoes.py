"""Find why a transient failure is not to be rerun: a pass would prove nothing."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import pytest

from pytest_error_triage.classify import findings, meanings
from pytest_error_triage.hidden import process, waiting
from pytest_error_triage.hidden.choice import Explanation
from pytest_error_triage.hidden.process import OpenSocket
from pytest_error_triage.model import Stop, Verdict
from pytest_error_triage.runner.leaks import port_asked_for
from pytest_error_triage.runner.stand_ins import StandIns, with_stand_in


class Veto(NamedTuple):
    stop: Stop
    #: The suite's own server that sent the failure. A rerun against a fresh one is fair.
    server: OpenSocket | None = None
    #: A thread was seen to serve it, so it is stopped once none does.
    in_thread: bool = False

    def holds(self, torn_down: bool) -> bool:
        """Tell whether it rules out a rerun. For a server, that is known after the teardown."""
        if self.server is None:
            return True
        if not torn_down or self.server not in process.open_sockets():
            return False
        return not self.in_thread or process.is_served(self.server)


def vetoed(
    root: Path, item: pytest.Item, error: BaseException, found: Explanation
) -> tuple[Verdict, Veto | None]:
    """Give the verdict on a transient failure as it then reads, and the veto if there is one."""
    verdict = found.failure.verdict
    if stand_in := StandIns(root, item).behind(error, found.exception):
        return with_stand_in(verdict, stand_in), Veto(Stop.STAND_IN)
    if found.bug_beside:
        return verdict, Veto(Stop.HIDDEN_BUG)
    if meanings.is_port_in_use(verdict):
        port = port_asked_for(found.failure, error)
        if process.bound_to(port) or process.child_listening_on(port):
            return findings.port_held_by_test(verdict, port), Veto(Stop.IN_PROCESS)
        return verdict, None
    # A server that names a time to come back asks for the very wait that a rerun gives it.
    if meanings.is_unanswered(verdict) or verdict.retry_after is not None:
        return verdict, None
    server = process.own_server(process.local_port(verdict.endpoint))
    if meanings.is_hang(verdict):
        return verdict, Veto(Stop.IN_PROCESS) if waiting.hung_on_own_server(error) else None
    if meanings.is_timeout(verdict):
        is_plain = not (verdict.endpoint or found.failure.found_in)
        if server or (is_plain and waiting.timed_out_inside(error)):
            return verdict, Veto(Stop.IN_PROCESS)
    if server:
        veto = Veto(Stop.STAND_IN, server, process.is_served(server))
        return with_stand_in(verdict, "the suite's own server"), veto
    return verdict, None
