"""Tell which variables hold secrets, and find a known secret however it was printed."""

from __future__ import annotations

import base64
import re
import string
from collections.abc import Iterator
from functools import cached_property
from urllib.parse import unquote

#: A shorter value turns up by chance.
SHORTEST = 6
#: This much of a secret's start or end is hidden where a printer left out the rest.
_FRAGMENT = 6
_BASE64 = string.ascii_letters + string.digits + "+/_-"

Span = tuple[int, int]

_SECRET_ENDINGS = ("TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY", "SECRETKEY")
_SECRET_WORDS = frozenset(
    {"KEY", "KEYS", "PASS", "PWD", "PW", "PAT", "AUTH", "AUTHORIZATION", "BEARER", "JWT"}
    | {"SECRETS", "CREDENTIAL", "CREDENTIALS", "CREDS", "COOKIE", "SALT", "SIGNATURE", "WEBHOOK"}
)
#: A name that ends so says where a secret is, or something about it.
_ABOUT_A_SECRET = frozenset(
    {"FILE", "PATH", "DIR", "SOCK", "URL", "URI", "ENDPOINT", "DOMAIN", "HOST", "PORT", "NAME"}
    | {"USER", "USERNAME", "TYPE", "METHOD", "MODE", "BACKEND", "PROVIDER", "ENABLED", "MODEL"}
    | {"REQUIRED", "TTL", "TIMEOUT", "LENGTH", "LIMIT", "PREFIX", "AGE", "EXPIRY", "SECONDS"}
)


def secrets_in(name: str, value: str) -> list[str]:
    """List the secrets in a variable: its whole value, its long lines, or a password inside it."""
    found = re.findall(r"(?i)\b(?:password|pwd)=([^\s;&'\"]+)", value) if "=" in value else []
    if "://" in value and "@" in value:
        password = value.partition("://")[2].rpartition("@")[0].partition(":")[2]
        found += [unquote(password)]
    is_file = value.startswith(("/", "./", "~/")) and "." in value[-6:]
    if _names_a_secret(name) and not is_file:
        found += [value, *(line for line in map(str.strip, value.splitlines()) if len(line) >= 16)]
    return [secret for secret in found if len(secret.strip("*")) >= SHORTEST]


def _names_a_secret(name: str) -> bool:
    words = name.upper().replace("-", "_").replace(".", "_").split("_")
    if name == "PWD" or (words[-1] in _ABOUT_A_SECRET and "WEBHOOK" not in words):
        return False
    return any(word in _SECRET_WORDS or word.endswith(_SECRET_ENDINGS) for word in words)


def is_word(value: str) -> bool:
    """Tell whether a value also turns up where it is no secret: postgres, test_db, 123456."""
    if len(value) >= 20:
        return False
    words = re.split(r"[-_.]", value)
    return value in "01234567890" or all(
        re.fullmatch(r"[A-Z]?[a-z]{1,12}|[A-Z]{1,12}", word)
        and not re.search(r"(?i)[^aeiouy]{6}", word)
        for word in words
    )


class Secret:
    """A value to hide wherever it stands: whole, in part, escaped or encoded."""

    def __init__(self, value: str) -> None:
        self._value = value
        self._head, self._tail = value[:_FRAGMENT], value[-_FRAGMENT:]
        #: No escaping changes this part, so a text without it needs no closer look.
        self._plain_part = max(re.split(r"[^A-Za-z0-9]", value), key=len)
        self._encoded = _encoded(value.encode("utf-8", "replace")) if len(value) >= 8 else set()

    def find(self, text: str) -> list[Span]:
        spans: list[Span] = []
        if self._plain_part in text:
            spans += [match.span() for match in self._escaped.finditer(text)]
        if self._head in text or self._tail in text:
            spans += [*self._halves(text), *self._shortened(text)]
        for form in self._encoded:
            if form in text:
                spans += [_whole_run(text, at, at + len(form)) for at in _positions(form, text)]
        return spans

    @cached_property
    def _escaped(self) -> re.Pattern[str]:
        return re.compile("".join(map(_spellings, self._value)))

    def _halves(self, text: str) -> Iterator[Span]:
        """Find what a failed comparison shows: a value that differs in a few characters."""
        value, half = self._value, len(self._value) // 2
        if half < 2 * _FRAGMENT:
            return
        for start in _positions(value[:half], text):
            yield start, start + _shared(value, text[start : start + len(value)])
        for start in _positions(value[-half:], text):
            end = start + half
            ending = text[max(0, end - len(value)) : end]
            yield end - _shared(value[::-1], ending[::-1]), end

    def _shortened(self, text: str) -> Iterator[Span]:
        """Find the two ends that pytest shows of a long value: 'its sta...ts end'."""
        value = self._value
        for gap in ("...", "…"):
            for start in _positions(gap, text):
                before = text[max(0, start - len(value)) : start]
                for head in _positions(self._head, before):
                    if value.startswith(before[head:]):
                        yield start - len(before) + head, start
                end = start + len(gap)
                after = text[end : end + len(value)]
                for tail in _positions(self._tail, after):
                    if value.endswith(after[: tail + _FRAGMENT]):
                        yield end, end + tail + _FRAGMENT


def _spellings(char: str) -> str:
    """Give a pattern for a character as it is, and as a URL, a repr, JSON, HTML or a shell has it.

    Printers differ in which characters they escape, and one printer's output is often another's
    input, so each character is matched on its own.
    """
    if char.isascii() and char.isalnum():
        return char
    code, utf8 = ord(char), char.encode("utf-8", "replace")
    utf16 = char.encode("utf-16-be", "replace").hex(" ", 2).split()
    slash = r"\\{1,4}"
    spellings = [
        "".join(f"%(?:25)?{byte:02x}" for byte in utf8),
        "".join(f"{slash}x{byte:02x}" for byte in utf8),
        "".join(f"{slash}u{unit}" for unit in utf16),
        f"{slash}(?:x{code:02x}|U{code:08x})",
        f"&(?:#0*{code}|#x0*{code:x}|[a-z]{{2,6}});",
        *{" ": [r"\+"], "'": ["'\"'\"'", r"'\\''", "''"], '"': ['""']}.get(char, ()),
        *([f"{slash}[nrt]"] if char in "\n\r\t" else ()),
        rf"\\{{0,3}}{re.escape(char)}",
    ]
    return f"(?i:{'|'.join(spellings)})"


def _encoded(data: bytes) -> set[str]:
    """Give hex, and the part of base64 that is the same whatever stands before and after."""
    forms = {data.hex()}
    for skipped in range(3):
        groups = data[skipped : skipped + (len(data) - skipped) // 3 * 3]
        forms |= {base64.b64encode(groups).decode(), base64.urlsafe_b64encode(groups).decode()}
    return forms


def _whole_run(text: str, start: int, end: int) -> Span:
    before, after = text[max(0, start - 200) : start], text[end : end + 200]
    start -= len(before) - len(before.rstrip(_BASE64))
    return start, end + len(after) - len(after.lstrip(_BASE64).lstrip("="))


def _positions(part: str, text: str) -> Iterator[int]:
    start = text.find(part)
    while start >= 0:
        yield start
        start = text.find(part, start + len(part))


def _shared(one: str, other: str) -> int:
    """Count the characters with which both texts start."""
    differences = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
