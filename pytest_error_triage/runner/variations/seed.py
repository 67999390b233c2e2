"""`seed=N`: seed each generator of `random` and numpy that the project leaves unseeded."""

from __future__ import annotations

import os
import random
import secrets
import sys
import tempfile
from collections import Counter
from importlib import import_module
from typing import Any

import pytest


def install(config: pytest.Config, value: str) -> None:
    config.pluginmanager.register(_Seeds(int(value)))


class Entropy:
    """Starts each test from a seed of its own, so that its neighbours do not shift its draws.

    A test that has run k times in this process draws what it would draw first under N + k.
    """

    def __init__(self, number: int, prefix: str = "") -> None:
        self.generator = random.Random(number)
        self._number, self._prefix = number, prefix
        self._runs: Counter[str] = Counter()
        if hasattr(os, "register_at_fork"):
            # Real entropy differs between a parent and each of its children.
            draw = self.generator.random
            os.register_at_fork(before=draw, after_in_child=lambda: self.generator.seed(draw()))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.generator.seed(f"{self._prefix}{self._number + self._runs[nodeid]} {nodeid}")
        self._runs[nodeid] += 1


class _Seeds(Entropy):
    def __init__(self, number: int) -> None:
        super().__init__(number)
        self._seed_generator, self._seed_module = random.Random.seed, random.seed
        self._project_seeded = False
        # tempfile makes its generator on first use. Its names must differ between processes.
        tempfile.NamedTemporaryFile().close()
        self._seed_module(number)
        patch = pytest.MonkeyPatch().setattr
        patch(random, "seed", self._on_seed)
        patch(
            random.Random,
            "seed",
            lambda rng, a=None, version=2: self._seed_generator(rng, self._or_ours(a), version),
        )
        # This is where numpy gets a seed that it was not given.
        for module in filter(None, (secrets, sys.modules.get("numpy.random.bit_generator"))):
            patch(module, "randbits", self.generator.getrandbits, raising=False)

    def _or_ours(self, seed: Any) -> Any:
        return self.generator.getrandbits(64) if seed is None else seed

    def _on_seed(self, a: Any = None, version: int = 2) -> None:
        self._project_seeded = a is not None
        self._seed_module(self._or_ours(a), version)

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        for name, unset in (("randomly_seed", "default"), ("hypothesis_seed", None)):
            if getattr(config.option, name, "") == unset:
                setattr(config.option, name, self._number)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self, nodeid: str) -> None:
        numpy = import_module("numpy.random") if "numpy" in sys.modules else None
        super().pytest_runtest_logstart(nodeid)
        seed = self.generator.getrandbits(64)
        if not self._project_seeded:
            self._seed_module(seed)
        # `numpy.random.seed` drops the seed sequence, which `set_state` leaves.
        shared = getattr(numpy, "get_bit_generator", lambda: None)()
        if numpy and getattr(shared, "seed_seq", None):
            numpy.set_state(numpy.MT19937(seed).state)
