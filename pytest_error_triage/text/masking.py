"""Hide secrets in a text: known values from the environment, and anything shaped like one."""

from __future__ import annotations

import os
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from typing import Any

from pytest_error_triage.text import secret_shapes
from pytest_error_triage.text.secret_values import SHORTEST, Secret, Span, is_word, secrets_in

MASK = "***"

#: pytest changes this variable in every phase of every test. `os.environ` keeps names as bytes.
_CURRENT_TEST = ("PYTEST_CURRENT_TEST", b"PYTEST_CURRENT_TEST")
_NODE_ID = (
    r"(?<![\w./-])[\w./-]+\.py\b"
    r"""(?:(?:::\w+)+(?:\[[^\n]{0,1000}?\](?![^\s'"`),:;.]))?)?"""
)
#: In a text up to this size, a secret that its shape gave away is looked for again without it.
_SEARCHED_AGAIN = 50_000


class Masker:
    """Replaces secrets with `***`. A node id or a Python file's path is never changed."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._secrets: dict[str, Secret] = {}
        self._words: set[str] = set()
        self._seen: dict[Any, Any] = {}
        self.learn(environ)

    def learn(self, environ: Mapping[str, Any]) -> None:
        """Hide the secret values of this environment too. It is cheap if nothing has changed."""
        # Reading os.environ itself would decode every variable.
        raw = getattr(environ, "_data", None)
        now: dict[Any, Any] = raw.copy() if type(raw) is dict else dict(environ)
        for name in _CURRENT_TEST:
            now.pop(name, None)
        if now == self._seen:
            return
        for name, value in now.items():
            if self._seen.get(name) != value:
                self.note(_text(name), _text(value))
        self._seen = now

    def note(self, name: str, value: str) -> None:
        """Hide a variable's value, if it looks secret."""
        for secret in secrets_in(name, value.strip()):
            if is_word(secret):
                self._words.add(secret)
            elif secret not in self._secrets:
                self._secrets[secret] = Secret(secret)

    def __call__(self, text: str) -> str:
        if len(text) < SHORTEST:
            return text
        spans = secret_shapes.find(text)
        if spans and len(text) <= _SEARCHED_AGAIN:
            for value in {text[start:end] for start, end in spans[:20]}:
                if re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=-]{12,}", value):
                    spans += Secret(value).find(text)
        for secret in self._secrets.values():
            spans += secret.find(text)
        for word in self._words:
            if word in text:
                spans += secret_shapes.find_word(word, text)
        return _blank(text, spans) if spans else text


def _text(value: object) -> str:
    return os.fsdecode(value) if isinstance(value, bytes) else str(value)


def _blank(text: str, spans: list[Span]) -> str:
    parts: list[str] = []
    done = 0
    for start, end in _outside_node_ids(text, sorted(spans)):
        if start > done or not parts:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def _outside_node_ids(text: str, spans: list[Span]) -> Iterator[Span]:
    line_end = -1
    for start, end in spans:
        if start > line_end:
            line_start = text.rfind("\n", 0, start) + 1
            line_end = (text.find("\n", start) + 1 or len(text) + 1) - 1
            kept = []
            if text.find(".py", line_start, line_end) >= 0:
                kept = [m.span() for m in re.compile(_NODE_ID).finditer(text, line_start, line_end)]
        index = bisect_right(kept, (start, len(text))) - 1
        kept_until = kept[index][1] if index >= 0 else 0
        # What began in a node id's parameters may have run over its closing bracket.
        if start >= kept_until or (end > kept_until and text[kept_until - 1] != "]"):
            yield start, end
