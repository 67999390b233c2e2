"""Describe a failure as the test saw it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import FrameType

from pytest_error_triage.classify import meanings
from pytest_error_triage.classify.objects import entries_of
from pytest_error_triage.classify.source_code import Statement
from pytest_error_triage.classify.unpatched import re
from pytest_error_triage.hidden.objects import reachable
from pytest_error_triage.model import Failure

_WAIT_ERRORS = ("Empty", "QueueEmpty", "CancelledError", "BrokenBarrierError")
_WAIT_CALL = r"\b(?:wait\w*|is_set|poll\w*|eventually)\("
_WAIT_WORDS = (
    r"(?i)timed out|timeout|\bnever \w|\b(?:did not|didn't|failed to) "
    r"(?:start|come up|become|respond|finish|complete|arrive)"
    r"|\bnot (?:ready|started|up)\b|\b(?:server|process|worker) (?:exited|died|crashed)"
)
_LOCAL = r"localhost|127\.|0\.0\.0\.0|\[?::1|testserver|/|$"


@dataclass
class Symptom:
    failure: Failure
    error: BaseException
    root: Path
    #: The test's fixtures, by name.
    fixtures: Mapping[str, object]

    @cached_property
    def stack(self) -> list[FrameType]:
        """List the live frames that are the project's own."""
        own = {(frame.line, frame.function) for frame in self.failure.frames}
        entries = entries_of(self.error.__traceback__)
        return [e.tb_frame for e in entries if (e.tb_lineno, e.tb_frame.f_code.co_name) in own]

    @cached_property
    def statement(self) -> Statement:
        where = self.failure.where
        if where is None:
            return Statement(None)
        live = [frame for frame in self.stack if frame.f_code.co_name == where.function]
        return Statement(
            where._replace(path=f"{self.root}/{where.path}"), live[-1] if live else None
        )

    @cached_property
    def locals(self) -> list[object]:
        return [value for frame in self.stack for value in frame.f_locals.values()]

    @cached_property
    def looks_at(self) -> list[object]:
        """List the objects of the failing statement that another thread could have changed."""
        return [value for value in reachable(self.statement.values, 0) if type(value) is not tuple]

    @property
    def message(self) -> str:
        return self.failure.verdict.message

    @property
    def is_local(self) -> bool:
        """Tell whether the service that failed, if there is one, may be the test's own."""
        return bool(re.match(_LOCAL, self.failure.verdict.endpoint))

    @property
    def timed_out(self) -> bool:
        """Tell whether the error itself says that a wait ran out."""
        verdict = self.failure.verdict
        return meanings.is_timeout(verdict) or verdict.error_type in _WAIT_ERRORS

    @cached_property
    def waited(self) -> bool:
        """Tell whether the test waited in vain, also in a loop or an assertion of its own."""
        if self.timed_out:
            return self.is_local
        verdict = self.failure.verdict
        if meanings.is_assertion(verdict) and re.search(_WAIT_CALL, self.statement.source):
            return True
        own_words = not self.message.startswith("assert") and self.is_local
        return own_words and bool(re.search(_WAIT_WORDS, self.message.partition("\n")[0]))

    @property
    def refused(self) -> bool:
        return meanings.is_unanswered(self.failure.verdict) and self.is_local

    @property
    def disconnected(self) -> bool:
        return meanings.is_cut_off(self.failure.verdict) and self.is_local
