"""Hide secrets in a text: known values from the environment, and anything shaped like one."""

from __future__ import annotations

import os
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from urllib.parse import quote, quote_plus, unquote

MASK = "***"
#: A shorter value is too likely to be an ordinary word.
SHORTEST = 6
#: This much of a secret's start or end is hidden where a printer left out the rest.
_FRAGMENT = 6

Span = tuple[int, int]

_SECRET_ENDINGS = ("TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY", "SECRETKEY")
_SECRET_WORDS = frozenset(
    {"KEY", "KEYS", "PASS", "PWD", "PW", "PAT", "AUTH", "AUTHORIZATION", "BEARER", "JWT"}
    | {"SECRETS", "CREDENTIAL", "CREDENTIALS", "CREDS", "COOKIE", "SALT", "SIGNATURE", "WEBHOOK"}
)
#: A name that ends so says where a secret is, or something about it.
_ABOUT_A_SECRET = frozenset(
    {"FILE", "PATH", "DIR", "SOCK", "URL", "URI", "ENDPOINT", "DOMAIN", "HOST", "PORT", "NAME"}
    | {"USER", "USERNAME", "TYPE", "METHOD", "MODE", "BACKEND", "PROVIDER", "ENABLED"}
    | {"REQUIRED", "TTL", "TIMEOUT", "LENGTH", "LIMIT", "PREFIX"}
)

# Each shape has words, one of which the lower-cased text must hold. Most texts hold none, so
# most runs compile no pattern. The last group that took part in a match is the secret.
_START = r"(?<![A-Za-z0-9])"
_SHAPES: tuple[tuple[tuple[str, ...], str], ...] = (
    (("://",), r"://[^\s/:@'\"]{0,200}:(?!\d{1,5}[/?,])([^\s/'\"]{1,2000})@"),
    (("://",), r"://[^\s/:@'\"]{1,200}:(?!\d{1,5}\b)([^\s@'\":]{1,200})@[\w.-]"),
    (("://",), r"://([\w.~%-]{16,2000}):?@"),
    (("://",), r"(?i)[?&](?:key|sig|signature|auth|x-amz-signature)=([^\s&'\"<>]{6,})"),
    (("hooks.slack.",), r"hooks\.slack\.com/services/([\w/]{8,})"),
    (
        ("authorization",),
        r"(?i)authorization['\"]?[:=,] ?b?['\"]?(?:basic|bearer|token|negotiate) ([\w.~+/=-]{5,})",
    ),
    (("authorization",), r"(?i)authorization['\"]?: ?['\"]?(?=[a-z]{0,40}\d)([\w.~+/=-]{12,})"),
    (("bearer ",), r"(?i)bearer (?=[a-z]{0,40}[\d_-]|[a-z]{20})([\w.~+/=-]{8,})"),
    (("cookie",), r"(?i)cookie['\"]?: ?['\"]?[\w.-]{1,80}=([^\n'\"]{6,})"),
    (("curl",), r" (?:-u|--user)[ =]['\"]?[^\s:'\"]{1,200}:([^\s'\"]+)"),
    (("mysql",), r"mysql(?:dump|admin)? [^\n]{0,200}?(?<= )-p([^\s'\"]+)"),
    (("private key",), r"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\n)*((?:[\w+/=:,\s\\]|-(?!-)){16,})"),
    (("</",), r"(?i)<(?:\w{1,20}:)?(?:password|secret|token|api_?key)>([^<\s]{5,2000})</"),
    (("password",), r"(?i)\(['\"]password['\"], ?['\"]([^'\"\s]{5,2000})['\"]\)"),
    (("eyj",), r"(?<![\w-])(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"),
    (
        ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
        r"((?:gh[pousr]|github_pat)_\w{20,})",
    ),
    (("glpat-", "xox", "pypi-age"), _START + r"((?:glpat-|xox[abeprs]-|pypi-AgE)[\w-]{10,})"),
    (("sk-",), r"(?<![\w-])(sk-(?=[a-z_-]{0,40}[A-Z\d]|[a-z]{20})[\w-]{16,})"),
    (("k_live_", "k_test_", "whsec_"), _START + r"((?:[sr]k_(?:live|test)|whsec)_[A-Za-z\d]{10,})"),
    (("npm_", "hf_"), _START + r"((?:npm|hf)_[A-Za-z\d]{30,})"),
    (("akia", "asia"), _START + r"(A[KS]IA[A-Z\d]{16})"),
    (("aiza", "ya29."), _START + r"((?:AIza|ya29\.)[\w-]{30,})"),
)

_NAME_WORDS = ("passw", "passp", "_pass", "pwd", "secret", "token", "key", "credential")
_NAME = (
    r"(?i:(?P<password>pass(?:word|wd|phrase)|[_;]pwd|_pass)|secret|token|credentials?"
    r"|(?:api|access|secret|private|account|signing|encryption|license)[_-]?key)|_KEY"
)
_VALUE = (
    r"""(?:[bru]?(?P<quote>\\?['"])(?P<quoted>(?:\\.|[^\\\n]){0,4000}?)(?P=quote)"""
    r"""|['"]?(?P<bare>[^\s'"&,;<>()[\]{}]+))"""
)
_ASSIGNMENT = rf"""(?:{_NAME})(?:\\?['"]\]?)?(?P<sign> {{0,20}}(?:=>|:=|=(?!=)|:(?!:)) ?){_VALUE}"""
_OPTION = rf"""--(?<![\w-]--)[a-z-]{{0,30}}(?:{_NAME})(?P<sign> |['"], )(?!['"]?-){_VALUE}"""
_NODE_ID = (
    r"(?<![\w./-])[\w./-]+\.py\b"
    r"""(?:(?:::\w+)+(?:\[[^\n]{0,1000}?\](?![^\s'"`),:;.]))?)?"""
)


class Masker:
    """Replaces secrets with `***`. A node id or a Python file's path is never changed."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._values: frozenset[str] = frozenset()
        self._seen: Mapping[str, str] = {}
        self.learn(environ)

    def learn(self, environ: Mapping[str, str]) -> None:
        """Hide the secret values of this environment too."""
        # Reading os.environ decodes every variable, and it seldom changes between failures.
        raw = getattr(environ, "_data", environ)
        new, self._seen = raw.items() - self._seen.items(), dict(raw)
        for name, value in new:
            self.note(os.fsdecode(name), os.fsdecode(value))

    def note(self, name: str, value: str) -> None:
        """Hide a variable's value, if it looks secret."""
        for secret in _secrets_in(name, value.strip()):
            self._values |= {f for f in _forms(secret) if len(f) >= SHORTEST and f.strip("*")}

    def __call__(self, text: str) -> str:
        if len(text) < SHORTEST:
            return text
        spans = [*_shaped(text)]
        for value in self._values:
            if value[:_FRAGMENT] in text or value[-_FRAGMENT:] in text:
                spans += _occurrences(value, text)
        return _blank(text, spans) if spans else text


def _secrets_in(name: str, value: str) -> Iterator[str]:
    if len(value) < SHORTEST:
        return
    if "://" in value and "@" in value:
        authority = value.partition("://")[2].rpartition("@")[0]
        password = authority.partition(":")[2]
        # A dictionary word, as in postgres:postgres@, is hidden in the URL but not everywhere.
        if not (password.isalpha() and password.islower()):
            yield from (password, unquote(password))
    words = name.upper().replace("-", "_").replace(".", "_").split("_")
    if name == "PWD" or (words[-1] in _ABOUT_A_SECRET and "WEBHOOK" not in words):
        return
    if not any(word in _SECRET_WORDS or word.endswith(_SECRET_ENDINGS) for word in words):
        return
    is_file = value.startswith(("/", "./", "~/")) and "." in value[-6:]
    if not is_file:
        yield value
        yield from (line.strip() for line in value.splitlines() if len(line.strip()) >= 16)


def _forms(secret: str) -> set[str]:
    """A secret as it is, in a repr, in JSON and in a URL."""
    escaped = repr(secret)[1:-1]
    raw = secret.encode("utf-8", "replace")
    return {secret, escaped, escaped.replace('"', '\\"'), quote(raw, safe=""), quote_plus(raw)}


def _occurrences(value: str, text: str) -> Iterator[Span]:
    # A password such as "postgres" must not eat into "postgresql".
    is_word = value.isalpha() and value.islower() and len(value) < 12
    for start in _positions(value, text):
        end = start + len(value)
        beside = text[start - 1 : start] + text[end : end + 1]
        if not (is_word and any(char.isalpha() or char == "_" for char in beside)):
            yield start, end
    # A failed comparison shows a value that differs from the secret in a few characters.
    half = len(value) // 2
    if half >= 2 * _FRAGMENT:
        for start in _positions(value[:half], text):
            yield start, start + _shared(value, text[start : start + len(value)])
        for start in _positions(value[-half:], text):
            end = start + half
            ending = text[max(0, end - len(value)) : end]
            yield end - _shared(value[::-1], ending[::-1]), end
    # pytest shortens a long value to 'its sta...ts end'.
    for gap in ("...", "…"):
        for start in _positions(gap, text):
            before = text[max(0, start - len(value)) : start]
            head = before.find(value[:_FRAGMENT])
            if head >= 0 and value.startswith(before[head:]):
                yield start - len(before) + head, start
            end = start + len(gap)
            after = text[end : end + len(value)]
            tail = after.rfind(value[-_FRAGMENT:])
            if tail >= 0 and value.endswith(after[: tail + _FRAGMENT]):
                yield end, end + tail + _FRAGMENT


def _shared(one: str, other: str) -> int:
    """How many characters two texts start with in common."""
    differences = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _positions(part: str, text: str) -> Iterator[int]:
    start = text.find(part)
    while start >= 0:
        yield start
        start = text.find(part, start + len(part))


def _shaped(text: str) -> Iterator[Span]:
    # Through ASCII, because lowering other letters can change a text's length.
    lowered = text.encode("ascii", "replace").lower().decode()
    for words, pattern in _SHAPES:
        for word in words:
            if word in lowered:
                yield from (match.span(1) for match in re.finditer(pattern, text))
                break
    # These patterns are slow to search with, so they see only the lines that have a name.
    lines = {line for word in _NAME_WORDS if word in lowered for line in _lines_with(word, lowered)}
    for start, end in lines:
        line = text[start:end]
        for pattern in (_ASSIGNMENT, _OPTION) if "--" in line else (_ASSIGNMENT,):
            for match in filter(_is_secret, re.finditer(pattern, line)):
                first, last = match.span("quoted" if match["quote"] else "bare")
                yield start + first, start + last


def _lines_with(word: str, text: str) -> Iterator[Span]:
    end = 0
    while (found := text.find(word, end)) >= 0:
        end = text.find("\n", found) + 1 or len(text)
        yield text.rfind("\n", 0, found) + 1, end


def _is_secret(match: re.Match[str]) -> bool:
    """Tell `token=a1b2c3` from the code `token=token` and the prose `bad token: expired`."""
    value = match["quoted"] if match["quote"] else match["bare"]
    if len(value) <= len("test") or value.startswith(("$", MASK)):
        return False
    if match["quote"]:
        return True
    following = match.string[match.end() : match.end() + 1]
    if re.fullmatch(r"[A-Za-z_][\w.]*", value) and following in ("(", "["):
        return False
    if not re.fullmatch(r"[A-Za-z_.:-]+", value):
        return True
    if value.lower() in ("false", "undefined") or re.search(rf"(?:{_NAME}|key)\W?$", value):
        return False
    if match["sign"] == "=" or len(value) >= 20:
        return True
    ends_line = following in ("", "\n")
    return bool(match["password"]) and (
        match["sign"] == " " or (":" in match["sign"] and ends_line)
    )


def _blank(text: str, spans: list[Span]) -> str:
    kept = [match.span() for match in re.finditer(_NODE_ID, text)] if ".py" in text else []
    parts: list[str] = []
    done = 0
    for start, end in sorted(spans):
        index = bisect_right(kept, (start, len(text))) - 1
        kept_until = kept[index][1] if index >= 0 else 0
        # What began in a node id's parameters may have run over its closing bracket.
        if start < kept_until and (end <= kept_until or text[kept_until - 1] == "]"):
            continue
        if start > done or not parts:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*parts, text[done:]])
