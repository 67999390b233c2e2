"""Shorten a text without cutting a word, and so a secret, in half."""

#: A cut never falls inside a run of these: half of a secret could no longer be masked.
_WORD = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+/=.~:@%!#$&*"


def bounded(text: str | bytes, size: int) -> str:
    """Keep both ends of `text`, about `size` characters in all, safe to encode."""
    if len(text) > size:
        head, tail = bounded(text[: size // 2], size), bounded(text[-(size // 2) :], size)
        return f"{head.rstrip(_WORD)}\n...\n{tail.lstrip(_WORD)}"
    if not isinstance(text, str):
        return text.decode("utf-8", "replace")
    return text.encode("utf-8", "replace").decode("utf-8")


def clipped(text: str, size: int) -> str:
    """Keep the start of `text`, in at most `size` characters."""
    return text if len(text) <= size else f"{text[: size - 3].rstrip(_WORD).rstrip()}..."


def clipped_line(text: str, size: int) -> str:
    return clipped(" ".join(text.split()), size)
