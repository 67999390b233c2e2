"""Convert values to and from the bytes that the store's columns hold."""

from __future__ import annotations

import json
import zlib
from typing import Any


def to_blob(text: str) -> bytes:
    """Encode a node id or a path. It may hold lone surrogates, which SQLite's text cannot."""
    return text.encode("utf-8", "surrogatepass")


def from_blob(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def compress(data: bytes) -> bytes:
    return zlib.compress(data, 1)


def decompress(data: bytes | None) -> bytes | None:
    """Return None for a missing or damaged value, so that it costs nothing but itself."""
    try:
        return zlib.decompress(data or b"")
    except (zlib.error, TypeError):
        return None


def pack(value: object) -> bytes:
    return compress(json.dumps(value, separators=(",", ":")).encode())


def unpack(data: bytes | None, default: Any) -> Any:
    text = decompress(data)
    return json.loads(text) if text else default
