"""Tell which variables hold secrets, and find a known secret however it was printed."""

from __future__ import annotations

import base64
import re
import string
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from urllib.parse import unquote

#: A shorter value turns up by chance.
SHORTEST = 6
#: This much of a secret's start or end is hidden where a printer left out the rest.
_FRAGMENT = 6
#: The same for its base64 or its hex.
_ENCODED_FRAGMENT = 8
#: The most characters of a secret that are looked for after a printer's '...'.
_KEPT = 250
_LONGEST_ESCAPE = 24
_GAP = re.compile(r"\.\.\.\n?|…")
#: What is left of an escape where a printer cut a value short.
_CUT = re.compile(r"""(?:(?:[\\%&'"]|(?<=[\\%&])|(?<=%25))[\w\\%#'"]{0,24})?(?=\n?\.\.\.|…)""")
_BASE64 = string.ascii_letters + string.digits + "+/_-"

#: A value as ODBC and JDBC quote it. A closing brace inside it is doubled.
IN_BRACES = r"\{((?:[^}\n]|\}\}){1,400})\}"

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
    found = list(_connection_passwords(value)) if "=" in value else []
    if "://" in value and "@" in value:
        password = value.partition("://")[2].rpartition("@")[0].partition(":")[2]
        found += [unquote(password)]
    is_file = value.startswith(("/", "./", "~/")) and "." in value[-6:]
    if _names_a_secret(name) and not is_file:
        found += [value, *(line for line in map(str.strip, value.splitlines()) if len(line) >= 16)]
    return [secret for secret in found if len(secret.strip("*")) >= SHORTEST]


def _connection_passwords(value: str) -> Iterator[str]:
    """Find the passwords in a connection string, as the server is given them."""
    for match in re.finditer(r"(?i)\b(?:password|pwd) *= *", value):
        rest = value[match.end() :]
        if braced := re.match(IN_BRACES, rest):
            yield braced[1].replace("}}", "}")
        elif quoted := re.match(r"""(['"])((?:\\.|\1\1|(?!\1).)+)\1""", rest):
            quote, inside = quoted.groups()
            yield inside.replace(quote * 2, quote)  # as ADO.NET reads it
            yield re.sub(r"\\(.)", r"\1", inside)  # as libpq does
        else:
            yield re.split(r"""[\s;&'"]""", rest)[0]
            if ";" in value:
                yield rest.partition(";")[0].strip()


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
        #: This much of a long value is hidden too: a failed comparison shows one that is near it.
        self._most = len(value) // 2 if len(value) >= 4 * _FRAGMENT else len(value)
        self._head, self._tail = _Fragment(value[:_FRAGMENT]), _Fragment(value[-_FRAGMENT:])
        self._encoded = _encoded(value.encode("utf-8", "replace")) if len(value) >= 8 else set()

    @property
    def clues(self) -> set[str]:
        """A text that holds none of these does not show the secret."""
        return {self._head.unescaped, self._tail.unescaped, *self._encoded}

    def find(self, text: str) -> list[Span]:
        spans: list[Span] = []
        if self._head.unescaped in text:
            spans += self._from_head(text)
        if self._tail.unescaped in text:
            spans += self._up_to_tail(text)
        for form in self._encoded:
            if form in text:
                spans += [_whole_run(text, *at.span()) for at in re.finditer(re.escape(form), text)]
        if self._encoded and is_cut_short(text):
            spans += self._encoded_beside_gaps(text)
        return spans

    def _encoded_beside_gaps(self, text: str) -> Iterator[Span]:
        """Find what a printer kept of its base64 or its hex, on either side of a '...'."""
        forms = " ".join(self._encoded)
        for piece, spans in _pieces_beside_gaps(text).items():
            if piece in forms:
                yield from spans

    def _from_head(self, text: str) -> Iterator[Span]:
        """Find the value, most of it, or as much as a printer kept before its '...'."""
        for head in self._head.pattern.finditer(text):
            count, end = _follow(self._value, text, head.start())
            if count >= self._most:
                yield head.start(), end
            elif cut := _CUT.match(text, end):
                yield head.start(), cut.end()

    def _up_to_tail(self, text: str) -> Iterator[Span]:
        """Find most of the value, or as much as a printer kept after its '...'."""
        value = self._value
        for tail in self._tail.pattern.finditer(text):
            end = tail.end()
            before = text[max(0, end - len(value)) : end]
            if (count := _shared_end(value, before)) >= self._most:
                yield end - count, end
            elif gaps := list(_GAP.finditer(text, max(0, end - _KEPT), tail.start())):
                # The cut may have left the end of an escape.
                start, ends = gaps[-1].end(), range(_FRAGMENT, min(len(value), _KEPT) + 1)
                starts = range(start, min(start + _LONGEST_ESCAPE, tail.start() + 1))
                if any(_follow(value[-n:], text, at) == (n, end) for at in starts for n in ends):
                    yield start, end


class _Fragment:
    """One end of a secret."""

    def __init__(self, characters: str) -> None:
        self._characters = characters
        #: No escaping changes this part, so a text without it needs no closer look.
        self.unescaped = max(re.split(r"[^A-Za-z0-9]", characters), key=len)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        patterns = ("|".join(p.pattern for p in _spellings(char)) for char in self._characters)
        return re.compile("".join(f"(?:{pattern})" for pattern in patterns))


def _follow(value: str, text: str, start: int) -> tuple[int, int]:
    """Count the characters of a value that a text spells from `start` on, and give their end."""
    if text.startswith(value, start):
        return len(value), start + len(value)
    # A backslash or a percent sign can be read in two ways, so each reading is followed.
    ends = {start}
    for count, char in enumerate(value):
        spellings = _spellings(char)
        found = {m.end() for end in ends for each in spellings if (m := each.match(text, end))}
        if not found:
            return count, max(ends)
        ends = found
    return len(value), max(ends)


@cache
def _spellings(char: str) -> list[re.Pattern[str]]:
    """Give patterns for a character as it is, and as a URL, a repr, JSON, HTML or a shell has it.

    Printers differ in which characters they escape, and one printer's output is often another's
    input, so each character is matched on its own.
    """
    if char.isascii() and char.isalnum():
        return [re.compile(char)]
    code, utf8 = ord(char), char.encode("utf-8", "replace")
    utf16 = char.encode("utf-16-be", "replace").hex(" ", 2).split()
    slash = r"\\{1,4}"
    escapes = [
        "".join(f"%(?:25)?{byte:02x}" for byte in utf8),
        "".join(f"{slash}x{byte:02x}" for byte in utf8),
        "".join(f"{slash}u{unit}" for unit in utf16),
        f"{slash}(?:x{code:02x}|U{code:08x})",
        f"&(?:#0*{code}|#x0*{code:x}|[a-z]{{2,6}});",
        *{" ": [r"\+"], "'": ["'\"'\"'", r"'\\''"]}.get(char, ()),
        *([f"{slash}[nrt]"] if char in "\n\r\t" else ()),
    ]
    literal = re.escape(char)
    others = {"\\": [literal * 2, literal * 4], "'": ["''"], '"': ['""'], "%": ["%25"]}
    others["}"] = [literal * 2]
    plain = literal if char == "\\" else rf"\\{{0,3}}{literal}"
    return [
        re.compile(each) for each in (f"(?i:{'|'.join(escapes)})", *others.get(char, ()), plain)
    ]


def _encoded(data: bytes) -> set[str]:
    """Give hex, and the part of base64 that is the same whatever stands before and after."""
    forms = {data.hex()}
    for skipped in range(3):
        groups = data[skipped : skipped + (len(data) - skipped) // 3 * 3]
        forms |= {base64.b64encode(groups).decode(), base64.urlsafe_b64encode(groups).decode()}
    return forms


def is_cut_short(text: str) -> bool:
    return "..." in text or "…" in text


@lru_cache(maxsize=1)  # every known secret asks about the same text
def _pieces_beside_gaps(text: str) -> dict[str, list[Span]]:
    """Cut the runs of base64 that touch a '...' into pieces, each with the runs that have it."""
    pieces: dict[str, list[Span]] = {}
    for gap in _GAP.finditer(text):
        for edge in gap.span():
            start, end = _whole_run(text, edge, edge)
            for at in range(start, end - _ENCODED_FRAGMENT + 1):
                pieces.setdefault(text[at : at + _ENCODED_FRAGMENT], []).append((start, end))
    return pieces


def _whole_run(text: str, start: int, end: int) -> Span:
    before, after = text[max(0, start - 200) : start], text[end : end + 200]
    start -= len(before) - len(before.rstrip(_BASE64))
    return start, end + len(after) - len(after.lstrip(_BASE64).lstrip("="))


def _shared_end(one: str, other: str) -> int:
    """Count the characters with which both texts end."""
    pairs = zip(reversed(one), reversed(other), strict=False)
    return next((n for n, (a, b) in enumerate(pairs) if a != b), min(len(one), len(other)))
