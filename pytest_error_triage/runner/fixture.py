"""The `triage` fixture: the attempt's number, and consent to a rerun with a shorter prompt."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import pytest

from pytest_error_triage.runner.faults import Faults
from pytest_error_triage.text import compression

if TYPE_CHECKING:
    from pytest_error_triage.model import Verdict

Prompt = TypeVar("Prompt", bound=Sequence[Any])

#: A model counts tokens in its own way, so a fitted prompt stays a little under the limit.
MARGIN = 0.95
_STASHED: pytest.StashKey[Triage] = pytest.StashKey()


class Triage:
    """Remembers, through all the attempts at one test, what a model refused."""

    def __init__(self, item: pytest.Item) -> None:
        #: The number of the current attempt, from 1.
        self.attempt = 1
        self._item = item
        self._limit: tuple[int, Faults] | None = None
        self._sent: list[tuple[Any, Callable[[str], int] | None]] = []
        self._note = ""

    @classmethod
    def of(cls, item: pytest.Item) -> Triage:
        return item.stash.setdefault(_STASHED, cls(item))

    def fit(self, prompt: Prompt, *, count_tokens: Callable[[str], int] | None = None) -> Prompt:
        """Give back a text or a chat: as it is, or fitted once a model has found it too long."""
        if self._limit:
            most, faults = self._limit
            before = compression.count_tokens(prompt, count_tokens)
            if before > most:
                prompt = self._compressed(prompt, most, count_tokens, faults)
                after = compression.count_tokens(prompt, count_tokens)
                self._note = f"prompt fitted from about {before:,} to {after:,} tokens"
        self._sent.append((prompt, count_tokens))
        return prompt

    def _compressed(
        self, prompt: Any, most: int, count_tokens: Callable[[str], int] | None, faults: Faults
    ) -> Any:
        with faults.guard("the pytest_error_triage_compress hook"):
            hook = self._item.ihook.pytest_error_triage_compress
            if (fitted := hook(prompt=prompt, max_tokens=most, item=self._item)) is not None:
                return fitted
        with faults.guard("triage.fit"):
            return compression.compress(prompt, most, count_tokens=count_tokens)
        return prompt


def next_limit(item: pytest.Item, refusal: Verdict) -> int | None:
    """Give the size to fit prompts to after a refusal, or None if that could change nothing."""
    triage = item.stash.get(_STASHED, None)
    if triage is None or not triage._sent:
        return None
    size = max(compression.count_tokens(*sent) for sent in triage._sent)
    if triage._limit and size > triage._limit[0]:
        return None  # the compressor could not make it fit
    if refusal.tokens and refusal.limit and refusal.tokens > refusal.limit:
        share = refusal.limit / refusal.tokens
    else:
        share = 1 if refusal.limit and size > refusal.limit else 0.5
    return int(min(size * share, refusal.limit or size) * MARGIN) or None


def end_attempt(item: pytest.Item, limit: int | None, faults: Faults) -> str:
    """Say what was fitted in this attempt, and set the limit for the next."""
    triage = item.stash.get(_STASHED, None)
    if triage is None:
        return ""
    note, triage._note, triage._sent = triage._note, "", []
    if limit:
        triage._limit = limit, faults
    return note
