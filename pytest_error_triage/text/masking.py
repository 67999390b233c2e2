"""Hide secrets in a text: known values from the environment, and anything shaped like one."""

from __future__ import annotations

import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pytest_error_triage.model.nodeids import concealed, is_concealed, without_parameters
from pytest_error_triage.text import secret_shapes
from pytest_error_triage.text.secret_values import (
    SHORTEST,
    Secret,
    Span,
    is_cut_short,
    is_word,
    secrets_in,
)

MASK = "***"

#: pytest changes this variable in every phase of every test. `os.environ` keeps names as bytes.
#: Under `python -bb` it is an error to compare those with text, so the two kinds are kept apart.
_CURRENT_TEST: dict[type, str | bytes] = {str: "PYTEST_CURRENT_TEST", bytes: b"PYTEST_CURRENT_TEST"}
#: A Python file's path, and the names of a test in it.
_NODE_ID = r"(?<![\w./-])[\w./-]+\.py\b(?:::\w+)*"
#: The parameters of a concealed node id. `Masker.nodeid` leaves no bracket or line break in them.
_CONCEALED_PARAMETERS = re.compile(r"(\[[^][\n]* \*\*\*[0-9a-f]{12}\])")
_WITHOUT_BRACKETS = str.maketrans("[]\n", "() ")
#: In a text up to this size, a secret that its shape gave away is looked for again without it.
_SEARCHED_AGAIN = 50_000
_CLUE_LENGTH = 4


class Masker:
    """Replaces secrets with `***`. A Python file's path and a test's names are never changed."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._secrets: dict[str, Secret] = {}
        #: The same secrets, under the few characters without which a text cannot show them.
        self._by_clue: dict[str, list[Secret]] = {}
        self._words: set[str] = set()
        #: The variables as they were last seen, by the class of their names.
        self._seen: dict[type, dict[Any, Any]] = {}
        #: The names and values of variables that have not been looked at yet.
        self._noted: dict[tuple[type, str | bytes, str | bytes], None] = {}
        self.learn(environ)

    def learn(self, environ: Mapping[str, Any]) -> None:
        """Hide the secret values of this environment too. It is cheap if nothing has changed."""
        # Reading os.environ itself would decode every variable.
        raw = getattr(environ, "_data", None)
        now: dict[Any, Any] = raw.copy() if type(raw) is dict else dict(environ)
        kind = type(next(iter(now), ""))
        now.pop(_CURRENT_TEST.get(kind), None)
        seen = self._seen.get(kind, {})
        if now == seen:
            return
        for name, value in now.items():
            if seen.get(name) != value:
                self.note(_text(name), _text(value))
        self._seen[kind] = now

    def note(self, name: str | bytes, value: str | bytes) -> None:
        """Hide a variable's value, if it looks secret.

        This may run in the middle of a test, under its mocks. So it calls nothing, and the value
        is judged when something is next masked.
        """
        if name != _CURRENT_TEST.get(name.__class__):
            self._noted[name.__class__, name, value] = None

    def known(self) -> list[str]:
        """List the secrets learnt so far, in the clear, for another process to `adopt`."""
        self._judge_noted()
        return [*self._secrets, *sorted(self._words)]

    def adopt(self, known: Iterable[str]) -> None:
        """Hide these values too."""
        for value in known:
            if value in self._secrets:
                continue
            if is_word(value):
                self._words.add(value)
                continue
            secret = self._secrets[value] = Secret(value)
            for clue in secret.clues:
                key = clue[:_CLUE_LENGTH] if len(clue) >= _CLUE_LENGTH else ""
                self._by_clue.setdefault(key, []).append(secret)

    def nodeid(self, nodeid: str) -> str:
        """Conceal a node id whose parameters hold a secret. Any other is returned as it is."""
        if "[" not in nodeid:
            return nodeid
        parameters = nodeid[len(without_parameters(nodeid)) + 1 :].removesuffix("]")
        if len(parameters) < SHORTEST or is_concealed(nodeid):
            return nodeid
        masked = self._mask(parameters)
        if masked == parameters:
            return nodeid
        return concealed(nodeid, masked.translate(_WITHOUT_BRACKETS))

    def __call__(self, text: str) -> str:
        if f" {MASK}" not in text:
            return self._mask(text)
        # Masking a concealed id again could take away the digest by which its test is found.
        pieces = _CONCEALED_PARAMETERS.split(text)
        pieces[::2] = map(self._mask, pieces[::2])
        return "".join(pieces)

    def _mask(self, text: str) -> str:
        if len(text) < SHORTEST:
            return text
        self._judge_noted()
        spans = secret_shapes.find(text)
        if spans and len(text) <= _SEARCHED_AGAIN:
            for value in {text[start:end] for start, end in spans[:20]}:
                if re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=-]{12,}", value):
                    spans += Secret(value).find(text)
        for secret in self._possible_in(text):
            spans += secret.find(text)
        for word in self._words:
            if word in text:
                spans += secret_shapes.find_word(word, text)
        return _blank(text, spans) if spans else text

    def _judge_noted(self) -> None:
        while self._noted:
            (_, name, value), _ = self._noted.popitem()
            self.adopt(secrets_in(_text(name), _text(value).strip()))

    def _possible_in(self, text: str) -> Iterable[Secret]:
        """Give the known secrets that are worth looking for in a text."""
        # What is left of a value that was cut short may have none of its clues.
        if len(self._secrets) < len(text) or is_cut_short(text):
            return self._secrets.values()
        # A fixture may make a new secret for each test, and each test's id is masked.
        possible = set(self._by_clue.get("", ()))
        for start in range(len(text) - _CLUE_LENGTH + 1):
            possible.update(self._by_clue.get(text[start : start + _CLUE_LENGTH], ()))
        return possible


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
        if end > kept_until:
            yield start, end
