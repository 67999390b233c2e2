"""`heap=N`: move the addresses at which objects are made, and so the order of a set of them.

Addresses differ between newly started interpreters, but hardly between the forks of one. Without
this, a test that depends on them would seem to follow whatever else was changed.
"""

from __future__ import annotations

import random

import pytest

#: Python's allocator has a free list for each multiple of 16 bytes, up to 512.
_SIZES = range(2, 480, 16)
_kept: list[object] = []


def install(config: pytest.Config, value: str) -> None:
    chance = random.Random(int(value))
    _kept.extend(object() for _ in range(chance.randrange(64)))  # smaller than any bytes
    for size in _SIZES:
        _kept.extend(bytes(size) for _ in range(chance.randrange(64)))
