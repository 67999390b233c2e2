"""Mark up a traceback: its errors, its failing lines, its places and its Python source."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from html import escape
from itertools import groupby
from typing import Any

from markupsafe import Markup
from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, Operator, String

from pytest_error_triage.model import Failure, Frame
from pytest_error_triage.text.phrases import plain

_LINE = re.compile(
    r"(?P<error>E(?: |$)|[\w.]*(?:Error|Exception)(?::|$))"
    r"|(?P<failing>> )"
    r"|(?P<source>    )"
    r"""|(?P<place>[^\s:]+:\d+:|  File "|(?:_ ){5})"""
)
_TOKENS = (
    (Keyword, "keyword"),
    (Operator.Word, "keyword"),
    (String, "string"),
    (Number, "number"),
    (Comment, "comment"),
    (Name.Function, "name"),
    (Name.Class, "name"),
    (Name.Decorator, "name"),
)
_LEXER = PythonLexer(stripnl=False, ensurenl=False)
#: The lexer is slow on long input, which is data and not source anyway.
_LONGEST_SOURCE = 5000


def traceback_of(failure: Failure) -> str:
    """Give the runner's text. Where that names no place, as with --tb=no, the frames come first."""
    text = failure.text or failure.verdict.error or failure.verdict.cause
    frames = [frame for frame in failure.frames if frame.line]
    if any(_is_named(frame, failure.text) for frame in reversed(frames)):
        return text
    places = []
    for frame in frames:
        places.append(f"{frame}: in {frame.function}" if frame.function else f"{frame}:")
    return "\n".join([*places, text])


def _is_named(frame: Frame, text: str) -> bool:
    # Runners differ in the folder that they start from, and in what precedes the line's number.
    name = frame.path.rpartition("/")[2]
    return bool(re.search(rf"{re.escape(name)}\D{{1,9}}{frame.line}\b", text))


def highlight(text: str, python: bool = False) -> Markup:
    """Escape a traceback and mark its lines. With `python`, colour its source too."""
    if text.startswith(("def ", "async def ", "@")):
        text = "    " + text  # a stored traceback was stripped of its first indent
    parts = []
    for kind, lines in groupby(plain(text).strip("\n").split("\n"), key=_kind):
        block = "\n".join(lines) + "\n"
        coloured = python and kind in ("source", "failing") and len(block) <= _LONGEST_SOURCE
        inner = _coloured(block) if coloured else escape(block, quote=False)
        parts.append(inner if kind in (None, "source") else f'<span class="{kind}">{inner}</span>')
    return Markup("".join(parts))


def _kind(line: str) -> str | None:
    found = _LINE.match(line)
    return found.lastgroup if found else None


@lru_cache(maxsize=1000)
def _coloured(source: str) -> str:
    return "".join(_spans(source))


def _spans(source: str) -> Iterator[str]:
    for style, tokens in groupby(_LEXER.get_tokens(source), key=lambda token: _style(token[0])):
        safe = escape("".join(text for _, text in tokens), quote=False)
        yield f'<span class="{style}">{safe}</span>' if style else safe


@cache
def _style(token: Any) -> str | None:
    return next((style for parent, style in _TOKENS if token in parent), None)
