"""`urandom=N`: make `os.urandom` repeatable, and with it `uuid.uuid4` and `secrets`."""

from __future__ import annotations

import os
import random

import pytest


def install(config: pytest.Config, value: str) -> None:
    draw, patch = random.Random(int(value)).randbytes, pytest.MonkeyPatch().setattr
    patch(os, "urandom", draw)
    patch(random, "_urandom", draw)  # SystemRandom's own reference
