"""Regular expressions that cost nothing until a text could match them."""

from __future__ import annotations

from functools import cache

from pytest_error_triage.classify.unpatched import re


@cache
def regex(pattern: str, *, ignore_case: bool = False) -> re.Pattern[str]:
    """Compile `pattern` at its first use, with `^` and `$` at every line."""
    return re.compile(pattern, re.MULTILINE | (re.IGNORECASE if ignore_case else 0))


def captured(pattern: str, text: str) -> str:
    """Return the first group that took part in the first match, or an empty string."""
    found = regex(pattern).search(text)
    return next(filter(None, found.groups()), "") if found else ""


def find_phrase(pattern: str, text: str, lowered: str) -> str:
    """Return what a built-in `pattern` matches in `text`, in any letter case.

    Compiling every phrase would take longer than a short test run. So each alternative is
    compiled only once a text holds the plain words that it cannot match without.
    """
    for literal, alternative in alternatives(pattern):
        if literal in lowered and (found := regex(alternative, ignore_case=True).search(text)):
            return found[0].strip()
    return ""


@cache
def alternatives(pattern: str) -> tuple[tuple[str, str], ...]:
    """Split `pattern` into its alternatives, each after the longest literal that it needs."""
    split = []
    runs, start, depth = [""], 0, 0
    for token in regex(r"\\.|\[(?:\\.|[^\]\\])+\]|\{[\d,]+\}|[\w ]+|.").finditer(f"{pattern}|"):
        piece = token[0]
        depth += (piece == "(") - (piece == ")")
        if piece == "|" and not depth:
            split.append((max(runs, key=len).lower(), pattern[start : token.start()]))
            runs, start = [""], token.end()
        elif piece[0] in "?*{":
            runs[-1:] = [runs[-1][:-1], ""]
        elif depth or piece[0] in ").[^$+" or (piece[0] == "\\" and piece[1].isalnum()):
            runs.append("")
        else:
            runs[-1] += piece.removeprefix("\\")
    return tuple(split)
