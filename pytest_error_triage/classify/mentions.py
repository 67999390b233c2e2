"""Find the types, codes and status that a message mentions, apart from names and values."""

from __future__ import annotations

import re
from collections.abc import Container

from pytest_error_triage.classify.evidence import Evidence
from pytest_error_triage.classify.patterns import captured, regex

#: Names, paths, statements and positions: a trigger word in these is not evidence.
_NOT_EVIDENCE = (
    r"\[(?:SQL|parameters): [^\n]*|^(?:LINE \d+|QUERY|STATEMENT):[^\n]*"
    r"|Command [\"'\[][\s\S]{0,8000}?(?= returned non-zero| died with| timed out after)"
    r"|Failing row contains [^\n]*|input_value=[^\n]*|<\w+ at 0x\w+(?: state=\w+ )?"
    r"|[“「][\w.-]{1,40}[”」]"
    r"|\b[a-z][a-z+]{1,20}://[^\s\"'<>]*[^\s\"'<>:,.)]"
    r"|(?<![^\s(\[\"'=])(?!(?i:i/o|net/http|tcp/ip|ssl/tls|http/|read/write))"
    r"[\w.~@:-]{0,100}(?:/|\\(?![n\"'\\]))[A-Za-z\d_./\\~@%?&=+-]*"
    r"|(?<![\w.-])[\w.-]{1,100}\.(?:py|[jt]sx?|go|rs|java|json|ya?ml|txt|csv|log|toml|html)\b"
    r"|\b(?i:line|port|row|column|pid|id|offset|position|index)[ =:#]{1,2}\d+"
    r"|\btest_\w+(?:\[[^\]\n]{0,200}\])?|(?<![\w-])--[a-z][\w-]*|thread '[^'\n]{1,200}'"
    # A failure or a status that is the topic of the sentence: "no route for HTTP 429".
    r"|(?i:\b(?:for|about|cover|covers|handle|support|unknown|unsupported|duplicate|unregistered)"
    r" (?:an? |the )?(?:(?:(?:http|status|code|event|error|state) ){1,3}(?:[45]\d\d|timeout)"
    r"|connection (?:reset|refused))\b(?![ :]{1,2}(?:by|from|Too|Bad|Service|Gateway)))"
)
#: A line break inside a JSON string or a repr. Left in, it would join two words into a path.
_BREAK = r"(?:\\{1,4}r)?\\{1,4}n(?![a-z])"
_QUOTED = (
    r"(?<![\w\\])[bu]?(?P<quote>\\{0,3}[\"'`])(?P<value>[^\"'`\n\\:,{ ][^\"'`\n\\]{0,47})(?P=quote)"
)
#: After these, a quotation is the error itself.
_BEFORE_MESSAGE = (
    r"(?i)(?:err|error|errors|message|msg|details?|reason|exception|caused?|description|thrown"
    r"|failed|failure|returned|desc|\bstr|with|says?|said|body|response|text|title|\bat"
    r"|\b\d{3})\W*$|(?:code|codename|type|status|kind)\\*[\"']?(?: ?[:=] ?)$"
)
_BEFORE_VALUE = (
    r"(?i)\b(?:(?:unknown|invalid|unsupported|unrecogni[sz]ed|bad|no such) (?!error|response)\w+"
    r"|pars(?:e|ing)(?: \w+)?|convert|expected|got|input|key|name|one of|choose from)[: (]{1,2}$"
)
_REASON = (
    r"(?:client error|server error|bad request|unauthori[sz]ed|payment required|forbidden"
    r"|not found|method not allowed|not acceptable|proxy auth|request time-?out|conflict|gone"
    r"|(?:payload|request entity|content) too large|unsupported media|unprocessable|too many req"
    r"|internal server|not implemented|bad gateway|service (?:temporarily )?unavailable"
    r"|gateway time-?out|status code|error responses|response\b)"
)
_STATUS = (
    r"(?i)(?:\bhttp(?:/[\d.]{1,3}|[ _]?(?:error|status|code|response|exception))?"
    r"|status(?:[ _]?code)?(?: of| was)?|(?<!exit )(?<![a-z])code|statuscode|response(?:[ _]?code)?"
    r"|(?<!type )(?<!syntax )(?<!import )(?<!assertion )error|exception|error occurred"
    r"|returned(?: an?)?|respon(?:ded|se)(?: with)?(?: an?)?|返しました|返回错误|状态码|错误码"
    r"|ステータス(?:コード)?)"
    r"(?<!exit status)[\\\"':：= (\[<]{0,6}([45]\d\d)(?![\w/-]|\.\d| (?:rows|items|bytes|records))"
    rf"|(?<![\w.:/-])(?!(?:429|5\d\d)\W{{1,4}}(?:forb|not found"
    rf"|unauth))([45]\d\d)[ :,(\"'-]{{1,4}}{_REASON}|\A([45]\d\d) ?[-:]? ?[{{\"]"
    rf"|{_REASON}[ :(]{{1,3}}([45]\d\d)\)|\bE(40\d|429|50\d)\b|too many (\d{{3}}) err"
    r"|(?:\A|: |(?:fail|failed|rejected|失败|失敗|错误|エラー)\w{0,4}:? ?)[\[(（]([45]\d\d)[\])）]"
    r"|\bERR_[A-Z_]{1,30}_([45]\d\d)\b|\b(?:response|answer|reply) from \S{1,60} ([45]\d\d)$"
    r"|(?:fail|failed|failure) with (?:an? )?([45]\d\d)(?![\w/-]|\.\d| [a-z]+s\b)"
    r"|[:：] ?(40[0-4]|429|50[234]) (?-i:[A-Z][a-z])"
)
_NUMBERED = (
    (
        "WinError",
        r"(?i)WinError (\d{1,5})\b|(?:Errno|error|code|Exception)[ :=(]{1,3}(1[01]0\d\d)\b",
    ),
    ("Errno", r"(?i)\[Errno (-?\d{1,3})\]"),
    ("SQLSTATE", r"(?i)SQL ?STATE[\[:= ]{1,3}(\d[\dA-Z]{4})\b|\[(\w{5})\] \[(?:Micro|unixODBC)"),
    ("MySQL", r"\(([1-4]\d{3}), [\"']|\b([1-4]\d{3}) \([\dA-Z]{5}\):"),
    ("ORA", r"\bORA-(\d{5})"),
    ("exit", r"(?i)exit (?:status|code):? (\d{1,3})\b"),
    ("curl", r"\bcurl: \((\d{1,2})\)|(?i:curl error) (\d{1,2})\b"),
)
#: Written as code: CamelCase, CAPITALS or snake_case. Not as a value, and not in source code.
_TOKEN = (
    r"(?<![\w.$-])(?<!except )(?<!import )(?<!class )(?<!raises\()(?<!expected )(?<! for )"
    r"((?:[\w$]{1,60}(?:\.|::)){0,12})([A-Za-z_][a-z\d]*[A-Z_]\w*|[A-Z][a-z]+(?=[:)])"
    r"|(?<=code = )[A-Z][a-z]+)(?![\w=-])"
)
#: A code ends in an outcome. "on_reset" may as well be a function, and "TestReset" a test.
_CODE = r"(?!Test)[A-Z]\w{2,60}(?i:ed|reset|unavailable|busy|denied|exception|error|lost|full)"
#: JavaScript's fetch reports a network failure as a TypeError.
_FETCH = r"(?:^|TypeError: )(?:fetch failed|Failed to fetch|Network ?(?:Error|request)|terminated$)"


def with_mentions(evidence: Evidence) -> tuple[Evidence, str]:
    """Return `evidence` with what it mentions, and its words with names and values blanked."""
    words = regex(_NOT_EVIDENCE).sub("…", regex(_BREAK).sub(" ", evidence.words))
    words = regex(_QUOTED).sub(_blank_value, words)
    types, codes = list(evidence.types), list(evidence.codes)
    for owner, token in dict.fromkeys(regex(_TOKEN).findall(words)):
        codes.append(token)
        raised = owner.endswith(("::", "errors.", "exceptions.")) or (
            owner and f"{owner}{token}: " in words
        )
        # A notebook and an error tracker print a class without its module.
        raised = raised or (token != token.capitalize() and words.startswith(f"{token}: "))
        if token[0].isupper() and (raised or token.endswith(("Error", "Exception"))):
            types.append(owner.replace("::", ".") + token)
    if regex(_FETCH).search(words):
        types = [name for name in types if name != "TypeError"]
    if "litellm.APIConnectionError" in words or any(n.startswith("litellm.") for n in types):
        # LiteLLM wraps every error that it does not know in this one.
        types = [n for n in types if not n.endswith("APIConnectionError")]
    for scheme, pattern in _NUMBERED if regex(r"\d").search(words) else ():
        if number := captured(pattern, words):
            codes.append(f"{scheme}:{number}")
    status = evidence.status or _status_in(words, evidence.name)
    return evidence._replace(types=tuple(types), codes=tuple(codes), status=status), words


def _status_in(words: str, error_name: str) -> int | None:
    if not regex(r"(?<!\d)[45]\d\d(?!\d)").search(words):
        return None
    status = captured(_STATUS, f"{words}\n")
    if not status and regex(r"(?i)api|http|response|status|transport").search(error_name):
        status = captured(r"\A\(?([45]\d\d)\b(?:\)|:|,| [A-Z{(]|$)", words)
    return int(status) if status else None


def spelled_out(evidence: Evidence) -> str:
    """Spell the error's classes and codes as words, each on a line: "stream reset"."""
    classes = [name.rpartition(".")[2] for name in evidence.types if "builtins." not in name]
    codes = [code for code in evidence.codes if regex(_CODE).fullmatch(code)]
    names = "\n".join(dict.fromkeys([*classes, *codes][:50]))
    names = regex(r"(?:Error|Exception|_error|_exception)$").sub("", names)
    return regex(r"_|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])").sub(" ", names).lower()


def _blank_value(found: re.Match[str]) -> str:
    return found[0] if _is_message(found) else "'…'"


def _is_message(found: re.Match[str]) -> bool:
    """Tell whether a quotation is an error's own words, and not a value that it complains of."""
    value, following = found["value"], found.string[found.end() : found.end() + 1]
    before = found.string[max(0, found.start() - 60) : found.start()].rpartition("\n")[2]
    if following == ":" and before.strip()[-1:] in "{,":
        return bool(regex(_BEFORE_MESSAGE).search(f"{value}:"))
    if value.startswith("Result::"):  # Rust names the method that panicked.
        return True
    if not before.strip():
        return following in "\n)."
    if regex(_BEFORE_VALUE).search(before):
        return False
    # A sentence in a repr, OSError(104, 'Connection reset'), or after a colon.
    sentence = " " in value and regex(r"(?:\(|, |\w: )$").search(before)
    return bool(sentence or regex(_BEFORE_MESSAGE).search(before))


def asserted_status(message: str, known: Container[int | None] = ()) -> int | None:
    """Return the error status that a failed assertion found on a response.

    `known` holds the statuses of the responses at hand, for assertions that show only numbers.
    """
    shown = captured(
        r"where (?:<\w+\.\w+: )?([45]\d\d)>? = .*\.(?:status_code|status|code)$"
        r"|where False = <\w*Response \[([45]\d\d)[^\n]*>\.(?:ok|is_success)$",
        message,
    )
    if shown:
        return int(shown)
    compared = regex(r"(?:assert )?([1-5]\d\d) (?:==|!=|in|<) \W?([1-5]\d\d)\b").match(message)
    if compared and "where" not in message:
        return next((int(number) for number in compared.groups() if int(number) in known), None)
    return None
