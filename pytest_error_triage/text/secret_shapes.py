"""Find the secrets that their own shape, or the words beside them, give away.

Each pattern is listed under a word that the text must hold, and starts with that word. Most texts
hold none, so most patterns are never compiled, and `re` skips quickly through a long text.
"""

from __future__ import annotations

import binascii
import re
from collections.abc import Iterator
from functools import cache

from pytest_error_triage.text.secret_values import IN_BRACES, Span, is_word

_regex = cache(re.compile)

_QUOTE = r"""\\?['"]"""
#: Between two arguments, on a command line or in the repr of a list.
_NEXT = r"""(?: |['"], ['"])"""
_SIGNED = r"=([^\s&'\"<>]{6,})"

#: Matched in lower case. Group 1 is the secret.
_BESIDE = {
    "://": (
        r"[^\s/:@'\"]{0,200}:(?!\d{1,5}[/?,])([^\s/'\"]{1,2000})@",
        r"[^\s/:@'\"]{1,200}:(?!\d{1,5}\b)([^\s@'\":]{1,200})@[\w.-]",
        r"([\w.~%-]{16,2000}):?@",
    ),
    "%3a": (r"(?:%2f%2f|//)[\w.~-]{0,200}%3a([\w.~%+-]{1,400}?)%40",),
    "%3d": (r"(?:(?<=password%3d)|(?<=token%3d)|(?<=secret%3d))((?:(?!%26)[\w.~%+-]){6,})",),
    "sig": (rf"(?<=[?&;-]sig)(?:nature)?{_SIGNED}",),
    "key": (
        rf"(?<=[?&]key){_SIGNED}",
        r"(?<=private key)(?: block)?-----(?:\s|\\n)*((?:[\w+/=:,\s\\]|-(?!-)){16,})",
    ),
    "auth": (
        rf"(?<=[?&]auth){_SIGNED}",
        r"orization['\"]?\]?(?: ?[:=,]) ?b?['\"]?(?:basic|bearer|token|negotiate) ([\w.~+/=-]{5,})",
        r"orization['\"]?\]?(?: ?[:=,]) ?b?['\"]?(?:[\w-]{2,20} )?"
        r"(?=[a-z]{0,40}\d)([\w.~+/=:-]{12,})",
        r"=(?:\w{0,20}auth)?\(['\"][^'\"\n]{0,200}['\"], ['\"]([^'\"\n]{5,2000})['\"]\)",
    ),
    "bearer ": (r"(?=[a-z]{0,40}[\d_-]|[a-z]{20})([\w.~+/=-]{8,})",),
    "cookie": (r"['\"]?[:,] ?b?['\"]?[\w.-]{1,80}=([^\n'\"]{6,})",),
    "hooks": (r"(?:\.slack\.com/services|(?<=/api/webhooks)/\d{10,30})/([\w/-]{8,})",),
    "curl": (
        rf"[^\n]{{0,400}}?(?<=[ '\"])(?:-u|--user)(?:{_NEXT}|=)?"
        r"['\"]?[^\s:'\"]{1,200}:([^\s'\"]+)",
    ),
    "mysql": (rf"(?:dump|admin)?(?={_NEXT})[^\n]{{0,200}}?(?<=[ '\"])-p(?!\d+\b)([^\s'\"]+)",),
    "jdbc:oracle:": (r"\w{1,8}:[^\s/@]{1,200}/(\"[^\"\n]{1,200}\"|[^\s@]{1,200})@",),
    "sshpass": (rf"{_NEXT}-p{_NEXT}?([^\s'\"]+)",),
    "redis-cli": (rf"[^\n]{{0,200}}?(?<=[ '\"])-a{_NEXT}([^\s'\"]+)",),
    "login": (rf"(?={_NEXT}-)[^\n]{{0,200}}?(?<=[ '\"])-p{_NEXT}(?!\d+\b)([^\s'\"]+)",),
}

#: The start of a well-known kind of token, in its own letter case, and the rest.
_TOKENS = {
    "eyJ": r"[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
    "gh": r"[pousr]_\w{20,}",
    "github_pat_": r"\w{20,}",
    "glpat-": r"[\w-]{10,}",
    "xox": r"[abeprs]-[\w-]{10,}",
    "pypi-AgE": r"[\w-]{10,}",
    # After a hyphen, as among a test's parameters, it takes more to tell a key from a name.
    "sk-": r"(?:(?<![\w-]sk-)|(?=[\w-]{0,20}[A-Za-z\d]{20}))"
    r"(?=[a-z_-]{0,40}[A-Z\d]|[a-z]{20})[\w-]{16,}",
    "sk_": r"(?:live|test)_[A-Za-z\d]{10,}",
    "rk_": r"(?:live|test)_[A-Za-z\d]{10,}",
    "whsec_": r"[A-Za-z\d]{10,}",
    "npm_": r"[A-Za-z\d]{30,}",
    "hf_": r"[A-Za-z\d]{30,}",
    "AKIA": r"[A-Z\d]{16}",
    "ASIA": r"[A-Z\d]{16}",
    "AIza": r"[\w-]{30,}",
    "ya29.": r"[\w-]{30,}",
}
#: Such a token as pytest shortens it.
_SHORTENED = (
    r"(?<![\w-])(?:eyJ|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|pypi-AgE|sk-|[sr]k_live_|sk_test_"
    r"|whsec_|A[KS]IA|AIza)[\w-]{0,200}\.\.\.[\w.-]{3,}"
)
_BASIC = r"Basic ((?:[A-Za-z0-9+/]{4}){2,}(?:[A-Za-z0-9+/]{2,3}==?)?)"

#: How the name of a secret may go on, in lower case, after the word that it is listed under.
_NAMES = {
    "pass": r"(?:word|wd|phrase|(?<=_pass))",
    "pwd": r"(?<![a-z]pwd)",
    "secret": "",
    "token": "",
    "credential": "s?",
    "key": r"(?:(?<=[_-]key)|(?<=apikey)|(?<=sskey)|(?<=[tg]key)|(?<=[ts]ekey)|(?<=onkey))",
}
_KEY = r"(?:(?i:(?:api|access|secret|private|account|signing|encryption|license)[_-]?key)|_KEY)"
_NAME = rf"(?:(?i:pass(?:word|wd|phrase)|pwd|_pass|secret|token|credentials?)|{_KEY})"
_VALUE = (
    rf"(?:[bru]?(?P<quote>{_QUOTE})"
    # A connection string doubles a quote that belongs to the value.
    r"(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\\\n])|(?P=quote){2}(?=[^\s,;)])){0,4000})(?P=quote)"
    r"""|['"]?(?P<bare>[^\s'"&,;<>()[\]{}]+))"""
)
#: name=value, "name": "value", ("name", "value"), <name>value and --name value.
_SIGN = rf"""(?:{_QUOTE}\]?)?(?P<sign> {{0,20}}(?:=>|:=|=(?!=)|:(?!:)) ?|(?<=['"]), ?|>| (?!-))"""
_PLACEHOLDER = (
    r"<[^<>]*>|\[[A-Za-z ]*\]|\{.*\}|%(?:\(\w+\))?[sr]|\$[{(].*|\$(?:[A-Z_][A-Z\d_]*|[a-z_]*)"
    r"|\*\*\*.*|[xX.•]+|(?i:false|undefined|redacted)"
)
#: What an f-string or a template has between braces: a name that is used, or that says what it is.
_FIELD = (
    r"""[{%'" ].*|\w{0,4}|[A-Za-z_][\w.]*(?:\[.*\]|\(.*\))|[a-z_]+(?:\.[A-Za-z_]+)+(?:![rs])?"""
    r"|[a-z_]*(?:pass|pw|secret|token|key|cred)[a-z_]*\d?(?:![rs])?"
    r"|[A-Z_]*(?:PASS|PW|SECRET|TOKEN|KEY|CRED)[A-Z_]*\d?(?:![rs])?"
)
#: A part of a connection string, such as `User Id=shop`.
_PART = r"[a-z][a-z ]{0,30}="
_WORDS = tuple(dict.fromkeys([*_BESIDE, *_NAMES, "basic ", "..."]))


def find(text: str) -> list[Span]:
    """List the places of the secrets in a text."""
    # Through ASCII, because lowering other letters can change a text's length.
    lowered = (text if text.isascii() else text.encode("ascii", "replace").decode()).lower()
    spans: list[Span] = []
    for word in _WORDS:
        if word in lowered:
            spans += _at_word(word, text, lowered)
    for start in _TOKENS:
        if start in text:
            pattern = rf"{re.escape(start)}(?<![A-Za-z0-9]{re.escape(start)}){_TOKENS[start]}"
            spans += [match.span() for match in _regex(pattern).finditer(text)]
    return spans


def find_word(word: str, text: str) -> Iterator[Span]:
    """Find a password that is an ordinary word, in the places where it stands as a password."""
    cue = rf"(?:{_NAME}|(?i:(?<![a-z])(?:pass|pw|auth)))(?: is| was)?[ :='\"(]{{1,6}}\Z"
    for match in _regex(rf"{re.escape(word)}(?![\w/-]|\.\w)").finditer(text):
        before = text[max(0, match.start() - 40) : match.start()]
        in_url = before.endswith(":") and text.startswith("@", match.end())
        if in_url or _regex(cue).search(before):
            yield match.span()


def _at_word(word: str, text: str, lowered: str) -> Iterator[Span]:
    for rest in _BESIDE.get(word, ()):
        for match in _regex(word + rest).finditer(lowered):
            if not _regex(_PLACEHOLDER).fullmatch(text, *match.span(1)) or len(match[1]) < 3:
                yield match.span(1)
    if word in _NAMES:
        for match in _regex(word + _NAMES[word] + _SIGN + _VALUE).finditer(lowered):
            if _is_secret(word, match, text):
                yield match.span("quoted" if match["quote"] else "bare")
        yield from _in_connection_strings(word, text, lowered)
    elif word == "basic ":
        for match in _regex(_BASIC).finditer(text):
            if re.fullmatch(rb"[ -~]*:[ -~\x80-\xff]+", binascii.a2b_base64(match[1] + "==")):
                yield match.span(1)
    elif word == "...":
        for gap in _regex(r"\.\.\.[\w-]{3}").finditer(text):
            if found := _regex(_SHORTENED).search(text, max(0, gap.start() - 60), gap.end() + 200):
                yield found.span()


def _in_connection_strings(word: str, text: str, lowered: str) -> Iterator[Span]:
    """Find a value in braces, or one that only a semicolon ends, whatever else it holds."""
    name = word + _NAMES[word]
    if word == "key":
        name = r"key(?:(?<=sskey)|(?<=ntkey)|(?<=apikey))"  # most keys open nothing
    for match in _regex(rf"{name} ?= ?").finditer(lowered):
        before = lowered[max(0, match.start() - 200) : match.start()].rpartition("\n")[2]
        if braced := _regex(IN_BRACES).match(text, match.end()):
            in_f_string = braced[1].isidentifier() and _regex(r"""\bf['"]""").search(before)
            is_code = match[0].endswith(" = ") and ";" not in before
            if not (in_f_string or is_code or _regex(_FIELD).fullmatch(braced[1])):
                yield braced.span(1)
        elif bare := _regex(r"""(?!\\?['"])[^;\n'"]{5,200}""").match(text, match.end()):
            follows_part = _regex(rf"{_PART}[^;]*;[a-z]*\Z").search(before)
            precedes_part = _regex(f";{_PART}").match(lowered, bare.end())
            is_part = precedes_part or (follows_part and text.startswith(";", bare.end()))
            if is_part and not _regex(_PLACEHOLDER).fullmatch(bare[0]):
                yield bare.span()
            elif follows_part and not _regex(_PLACEHOLDER).fullmatch(bare[0].split(" ")[0]):
                # The last part has no end of its own, and prose may follow it.
                yield bare.start(), bare.start() + len(bare[0].split(" ")[0])


def _is_secret(word: str, match: re.Match[str], text: str) -> bool:
    """Tell `token=a1b2c3` from the code `token=token` and the prose `bad token: expired`."""
    start, end = match.span("quoted" if match["quote"] else "bare")
    if end - start <= len("test"):
        return False
    value, sign = text[start:end], match["sign"]
    name = text[max(0, match.start() - 40) : match.start() + len(word)]
    if not _is_given(word, name, sign, text[match.end() : match.end() + 2]):
        return False
    if _regex(_PLACEHOLDER).fullmatch(value) or (word == "pwd" and value.startswith("/")):
        return False
    is_password = word in ("pass", "pwd")
    # A parser has tokens too, and a pair may be two names.
    doubtful = sign.startswith(",") or (word == "token" and not name[-6:-5].strip("'\"( {,?&\n"))
    if doubtful and not is_password and is_word(value):
        return False
    return bool(match["quote"]) or _is_literal(value, sign, text[end : end + 1], is_password)


def _is_given(word: str, name: str, sign: str, following: str) -> bool:
    """Tell whether the value is given to a secret's name, and does not merely follow it."""
    if sign == " " or sign.startswith(","):
        option = "--" in name and _regex(r"(?<![\w-])--[A-Za-z-]*\Z").search(name)
        in_pair = sign != " " and following[:1] == ")"
        if not (option or (in_pair and _regex(r"\(b?['\"][\w-]*\Z").search(name))):
            return False
    elif sign == ">" and following != "</":
        return False
    return word != "key" or bool(_regex(rf"{_KEY}\Z").search(name[-16:]))


def _is_literal(value: str, sign: str, following: str, is_password: bool) -> bool:
    """Tell whether a value without quotes is more than a variable, a call or a word of prose."""
    if following in ("(", "[") and _regex(r"[A-Za-z_][\w.]*").fullmatch(value):
        return False
    if not _regex(r"[A-Za-z_.:-]+").fullmatch(value):
        return True
    if _regex(rf"(?:{_NAME}|key)\W?$").search(value):
        return False
    if sign in ("=", ">") or len(value) >= 20:
        return True
    return is_password and (sign == " " or (":" in sign and following in ("", "\n")))
