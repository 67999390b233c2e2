"""`switch=SECONDS`: how long a thread may run before Python lets another one in."""

from __future__ import annotations

import sys

import pytest


def install(config: pytest.Config, value: str) -> None:
    sys.setswitchinterval(float(value))
