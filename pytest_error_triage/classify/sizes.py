"""Read the size of a refused prompt and the model's limit, from the refusal's words."""

from __future__ import annotations

from pytest_error_triage.classify.patterns import captured, regex

_N = r"(?<![\w.-])(\d{1,9})(?![\w-]|\.\d)"
_KEY = r"[\\\"']{0,3}[:=] ?"
#: The window also has to hold the completion, where the message counts one.
_SUMS = (
    rf"(?P<tokens>{_N}) \+ (?P<reply>{_N}) >",
    rf"(?P<tokens>{_N}) (?:tokens )?(?:in|from|of) (?:the |your )?(?:input )?(?:messages|prompt"
    r"|text"
    rf" input)[^)]{{0,60}}?(?P<reply>{_N}) (?:tokens )?(?:in|for) +the (?:completion|output)",
    rf"(?P<tokens>{_N}) `inputs` tokens and (?P<reply>{_N}) `max_new_tokens`",
    rf"requested (?P<reply>{_N}) output tokens and your prompt contains (?:at least )?"
    rf"(?P<tokens>{_N}) input",
    rf"is too large: (?P<reply>{_N})\..{{0,120}}? has (?P<tokens>{_N}) input tokens",
)
_LIMIT = (
    rf"(?:n_ctx|max_model_len|context_length|context_window|max_input_tokens){_KEY}{_N}"
    rf"|{_N} maximum|(?:>|<=|less than|at most|up to|only accepts|should be \[\d,) ?{_N}"
    rf"|(?:maximum|\bmax\b|max_\w{{1,20}}|limit|context (?:window|size|length)|allowed"
    rf"|上限|最大|限制)[^\d\n.,;]{{0,45}}{_N}"
)
_TOKENS = (
    rf"(?:n_prompt_tokens|prompt_tokens|input_tokens){_KEY}{_N}|{_N} (?:tokens )?> ?\d"
    rf"|(?:resulted in|requested|contains?|\bhas|\bgot|given:?|you sent)(?: about)? {_N}"
)


def token_counts(message: str) -> tuple[int | None, int | None]:
    """Return the input's tokens and the most that would fit. Their difference is the excess."""
    text = regex(r"(?<=\d),(?=\d{3}\b)").sub("", message.lower())
    text = regex(r"(?<=\bis)(?=\d)|(?<=\d)(?=tokens)|(?<=[^\0-~])(?=\d)|(?<=\d)(?=[^\0-~])").sub(
        " ", text
    )
    text = regex(r"(?:code|status|http|error|line)\W{1,5}[45]\d\d\b|<400>|^400\b").sub("", text)
    limit = int(captured(rf"\d \+ \d{{1,9}} > {_N}", text) or captured(_LIMIT, text) or 0) or None
    if limit is None:
        return int(captured(_TOKENS, text) or 0) or None, None
    for pattern in _SUMS:
        if (found := regex(pattern).search(text)) and int(found["reply"]) < limit:
            reply = int(found["reply"])
            # Tool definitions are counted in the total, beside the messages.
            total = int(captured(rf"requested (?:about )?{_N} tokens", text) or 0)
            return max(int(found["tokens"]), total - reply), limit - reply
    named = [int(captured(_TOKENS, text) or 0)]
    sized = rf"(?:tokens?|length|prompt|input|count|size|长度|トークン)[^\d\n.,]{{0,16}}{_N}"
    for pattern in (sized, rf"{_N} (?:input )?(?:tokens|个|トークン)"):
        named += map(int, regex(pattern).findall(text))
    return next((number for number in named if number > limit), None), limit
