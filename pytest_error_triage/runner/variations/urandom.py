"""`urandom=N`: make `os.urandom` repeatable, and with it `uuid.uuid4` and `secrets`."""

from __future__ import annotations

import os
import random

import pytest

from pytest_error_triage.runner.variations.seed import Entropy


def install(config: pytest.Config, value: str) -> None:
    entropy = Entropy(int(value), "urandom")
    config.pluginmanager.register(entropy)
    draw, patch = entropy.generator.randbytes, pytest.MonkeyPatch().setattr
    patch(os, "urandom", draw)
    patch(random, "_urandom", draw)  # SystemRandom's own reference
