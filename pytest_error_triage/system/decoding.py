"""Turn the bytes of a user's file into text."""

import json


def encoding_of(start: bytes) -> str:
    """Tell UTF-8 from UTF-16 and UTF-32, which PowerShell writes, by the first four bytes."""
    return json.detect_encoding(start)


def decode(data: bytes, errors: str = "replace") -> str:
    return data.decode(encoding_of(data), errors)
