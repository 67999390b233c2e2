"""Small pieces of English, and text made safe to print."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable

_COLOUR = r"\x1b\[[0-9;]*m"
# Control characters, direction overrides, line separators and lone surrogates.
_UNPRINTABLE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


def plain(text: str) -> str:
    """Drop colour codes, and spell out whatever else could steer a terminal or a CI log."""
    if not text.isprintable():
        text = re.sub(_COLOUR, "", text.replace("\r\n", "\n"))
        text = re.sub(_UNPRINTABLE, lambda found: ascii(found[0])[1:-1], text)
    return no_commands(text)


def no_commands(text: str) -> str:
    """GitHub Actions obeys `##[...]` anywhere in a line, and `::...` at its start."""
    text = text.replace("##[", "##(")
    return re.sub(r"(?m)^([ \t]*):(?=:)", r"\1;", text) if "::" in text else text


def one_line(text: str, most: int = 200) -> str:
    """Plain text on one line of at most `most` characters."""
    line = " ".join(plain(text[: most * 8]).split())
    return line if len(line) <= most else line[: most - 3] + "..."


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds >= 5400:
        return f"{seconds / 3600:.1f}".removesuffix(".0") + " h"
    if seconds >= 180:
        return f"{seconds / 60:.0f} min"
    return f"{round(seconds, 2 if seconds < 1 else 1):g} s"


def capitalised(text: str) -> str:
    """Begin with a capital. Unlike `str.capitalize`, leave the other letters alone."""
    return text[:1].upper() + text[1:]


def sentence(text: str) -> str:
    """End with a full stop. The first letter stays, because it may belong to a name."""
    return text if text.endswith((".", "?", "!", "。")) else text + "."


def command_line(argv: Iterable[str]) -> str:
    """Quote a command for the user's shell, which on Windows is PowerShell."""
    if os.name == "nt":
        return " ".join(map(_powershell_word, argv))
    return shlex.join(argv)


def _powershell_word(word: str) -> str:
    """Prefer double quotes, since cmd.exe understands those too."""
    # PowerShell cuts a word such as -pshop.plugin in two, at its dot or colon.
    if re.fullmatch(r"[\w./\\:=+-]+", word) and not re.match(r"-(?!-).*[.:]", word):
        return word
    # It also takes typographic quotes for plain ones.
    if not re.search('[$`"“”„]', word):
        return f'"{word}"'
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"
