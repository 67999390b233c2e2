"""Fit a text or a chat into a token budget."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, overload

Counter = Callable[[str], int]
_Value = TypeVar("_Value")

#: What a chat format spends on each message's role and separators.
_PER_MESSAGE = 4
#: Prose, which may be cut. Ids, names and a tool call's arguments must stay whole.
_PROSE = ("content", "text", "output", "parts")
#: Labels, and images and other encoded data, whose length says nothing of their tokens.
_UNCOUNTED = ("role", "type", "image_url", "source", "inline_data", "file_data", "input_audio")
_RESULTS = ("tool_result", "function_call_output", "function_response", "functionResponse")


def count_tokens(text_or_messages: str | Sequence[Any], counter: Counter | None = None) -> int:
    """Count the tokens of a text or a chat, by `counter` or else by an estimate."""
    counter = counter or _estimate
    if isinstance(text_or_messages, str):
        return counter(text_or_messages)
    return sum(_size(_fields(message), counter) for message in _chat(text_or_messages))


@overload
def compress(
    text_or_messages: str, max_tokens: int, *, count_tokens: Counter | None = ...
) -> str: ...
@overload
def compress(
    text_or_messages: Sequence[Any], max_tokens: int, *, count_tokens: Counter | None = ...
) -> list[Any]: ...
def compress(
    text_or_messages: str | Sequence[Any], max_tokens: int, *, count_tokens: Counter | None = None
) -> str | list[Any]:
    """Return a text or a chat of at most `max_tokens`, with a mark where something was dropped.

    A text keeps both its ends. A chat loses its oldest messages first, and keeps its system
    messages, its newest turn, and each tool call with its results. The input is not changed.
    Raises ValueError if even the shortest form is too long.
    """
    if isinstance(max_tokens, bool) or not isinstance(max_tokens, int) or max_tokens < 1:
        raise ValueError(f"max_tokens must be a positive whole number, not {max_tokens!r}")
    counter = count_tokens or _estimate
    fitted: str | list[Any] | None
    if isinstance(text_or_messages, str):
        text = text_or_messages
        fitted = _longest(lambda keep: _cut(text, keep), len(text), counter, max_tokens)
    else:
        fitted = _fit_chat(_chat(text_or_messages), max_tokens, counter)
    if fitted is None:
        raise ValueError(f"even the shortest form of this prompt is over {max_tokens} tokens")
    return fitted


def _estimate(text: str) -> int:
    """Count four ASCII characters as a token, and a token for each other character."""
    ascii_only = len(text.encode("ascii", "ignore"))
    return -(-ascii_only // 4) + len(text) - ascii_only


def _cut(text: str, keep: int) -> str:
    if keep >= len(text):
        return text
    mark = f"\n[... {len(text) - keep:,} characters omitted ...]\n" if keep >= 80 else "[...]"
    cut = text[: keep - keep // 2] + mark + text[len(text) - keep // 2 :]
    return cut if len(cut) < len(text) else text


def _longest(
    shorten: Callable[[int], _Value], length: int, size: Callable[[_Value], int], most: int
) -> _Value | None:
    """Find the longest of `shorten(0)` to `shorten(length)` that is seen to fit."""
    if size(whole := shorten(length)) <= most:
        return whole
    best, low, high = None, 0, length - 1
    while low <= high:
        middle = (low + high) // 2
        if size(candidate := shorten(middle)) <= most:
            best, low = candidate, middle + 1
        else:
            high = middle - 1
    return best


def _fit_chat(messages: list[Any], most: int, counter: Counter) -> list[Any] | None:
    fields = [_fields(message) for message in messages]
    sizes = [_size(each, counter) for each in fields]
    total = sum(sizes)
    dropped: list[int] = []
    mark: list[Any] = []
    for exchange in _droppable(fields):
        if total + count_tokens(mark, counter) <= most:
            break
        dropped += exchange
        total -= sum(sizes[index] for index in exchange)
        mark = [_mark(len(dropped), like=fields[-1])]
    gone = set(dropped)
    kept = [message for index, message in enumerate(messages) if index not in gone]
    if dropped:
        kept[dropped[0] : dropped[0]] = mark
    if total + count_tokens(mark, counter) <= most:
        return kept
    return _cut_chat(kept, mark, most, counter)


def _cut_chat(kept: list[Any], mark: list[Any], most: int, counter: Counter) -> list[Any] | None:
    """Cut the longest texts to one length. The system's are cut only if nothing else will do."""
    length = max((len(text) for each in kept for text in _texts(_fields(each))), default=0)
    for spare_system in (True, False):
        whole = [m in mark or (spare_system and _is_system(_fields(m))) for m in kept]

        def shorten(keep: int, whole: list[bool] = whole) -> list[Any]:
            pairs = zip(kept, whole, strict=True)
            return [each if spared else _cut_message(each, keep) for each, spared in pairs]

        if fitted := _longest(shorten, length, lambda chat: count_tokens(chat, counter), most):
            return fitted
    return None


def _droppable(messages: list[Mapping[str, Any]]) -> list[list[int]]:
    """List the positions of what may go, oldest first. A tool call and its results go together."""
    exchanges: list[list[int]] = []
    for index, message in enumerate(messages):
        if _is_system(message):
            continue
        # The Responses API gives each of several calls an item of its own.
        after_call = exchanges and messages[exchanges[-1][-1]].get("type") in (
            "function_call",
            "reasoning",
        )
        if exchanges and (_is_result(message) or after_call):
            exchanges[-1].append(index)
        else:
            exchanges.append([index])
    questions = [each for each in exchanges if messages[each[0]].get("role") == "user"]
    return [each for each in exchanges[:-1] if each not in questions[-1:]]


def _is_system(message: Mapping[str, Any]) -> bool:
    return message.get("role") in ("system", "developer")


def _is_result(message: Mapping[str, Any]) -> bool:
    content = message.get("content") or message.get("parts")
    blocks = [message, *(content if isinstance(content, list) else ())]
    return message.get("role") in ("tool", "function") or any(
        block.get("type") in _RESULTS or any(block.get(key) for key in _RESULTS)
        for block in blocks
        if isinstance(block, Mapping)
    )


def _mark(count: int, like: Mapping[str, Any]) -> dict[str, Any]:
    text = f"[{count} earlier message{'' if count == 1 else 's'} omitted]"
    if "parts" in like:
        return {"role": "user", "parts": [{"text": text}]}
    return {"role": "user", "content": text}


def _cut_message(message: Any, keep: int) -> Any:
    fields = _fields(message)
    cut = _cut_prose(fields, keep)
    return message if cut == fields else cut


def _cut_prose(value: Any, keep: int) -> Any:
    if isinstance(value, str):
        return _cut(value, keep)
    if isinstance(value, list):
        return [_cut_prose(item, keep) for item in value]
    if isinstance(value, Mapping):
        return {k: _cut_prose(v, keep) if k in _PROSE else v for k, v in value.items()}
    return value


def _size(message: Mapping[str, Any], counter: Counter) -> int:
    return _PER_MESSAGE + sum(map(counter, _texts(message)))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from _texts([item for key, item in value.items() if key not in _UNCOUNTED])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
    elif hasattr(value, "model_dump"):
        yield from _texts(_fields(value))


def _chat(messages: object) -> list[Any]:
    if not isinstance(messages, list | tuple):
        raise TypeError(f"expected a text or a list of messages, not {type(messages).__name__}")
    return list(messages)


def _fields(message: Any) -> Mapping[str, Any]:
    if isinstance(message, Mapping):
        return message
    # The SDKs return pydantic models, which people append to the chat as they are.
    if hasattr(message, "model_dump"):
        return dict(message.model_dump(exclude_none=True))
    raise TypeError(f"a chat's messages must be dicts, not {type(message).__name__}")
