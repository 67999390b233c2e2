"""`seed=N`: seed each generator of `random` and numpy that the project leaves unseeded."""

from __future__ import annotations

import os
import random
import secrets
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from types import ModuleType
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
        self._set_state = random.Random.setstate
        self._project_seeded = False
        #: The generators that were made on import and have no seed of the project's, by `id`.
        self._lasting = {id(rng): rng for rng in _generators_of_loaded_modules()}
        self._reseed_lasting(number)
        # tempfile makes its generator on first use. Its names must differ between processes.
        tempfile.NamedTemporaryFile().close()
        self._seed_module(number)
        patch = pytest.MonkeyPatch().setattr
        patch(random, "seed", self._on_seed)
        patch(random.Random, "seed", lambda *a, **k: self._on_generator_seed(*a, **k))
        patch(random.Random, "setstate", lambda rng, state: self._on_set_state(rng, state))
        # This is where numpy gets a seed that it was not given.
        for module in filter(None, (secrets, sys.modules.get("numpy.random.bit_generator"))):
            patch(module, "randbits", self.generator.getrandbits, raising=False)

    def _or_ours(self, seed: Any) -> Any:
        return self.generator.getrandbits(64) if seed is None else seed

    def _on_seed(self, a: Any = None, version: int = 2) -> None:
        self._project_seeded = a is not None
        self._seed_module(self._or_ours(a), version)

    def _on_generator_seed(self, rng: random.Random, a: Any = None, version: int = 2) -> None:
        if a is not None:
            self._lasting.pop(id(rng), None)
        elif not self._runs:
            self._lasting[id(rng)] = rng
        self._seed_generator(rng, self._or_ours(a), version)

    def _on_set_state(self, rng: random.Random, state: Any) -> None:
        self._lasting.pop(id(rng), None)
        self._set_state(rng, state)

    def _reseed_lasting(self, seed: int) -> None:
        for place, rng in enumerate(self._lasting.values()):
            self._seed_generator(rng, f"{seed} {place}")

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        # Hypothesis draws its seed from `random.Random()`. Its own option for one would switch
        # off its saved examples, and override the fixed examples of its CI profile.
        if getattr(config.option, "randomly_seed", "") == "default":
            config.option.randomly_seed = self._number

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self, nodeid: str) -> None:
        numpy = import_module("numpy.random") if "numpy" in sys.modules else None
        super().pytest_runtest_logstart(nodeid)
        seed = self.generator.getrandbits(64)
        self._reseed_lasting(seed)
        if not self._project_seeded:
            self._seed_module(seed)
        # `numpy.random.seed` drops the seed sequence, which `set_state` leaves.
        shared = getattr(numpy, "get_bit_generator", lambda: None)()
        if numpy and getattr(shared, "seed_seq", None):
            numpy.set_state(numpy.MT19937(seed).state)


def _generators_of_loaded_modules() -> Iterator[random.Random]:
    """Find the generators that plugins such as Faker's have made before anything was patched."""
    for name, module in sorted(sys.modules.copy().items()):
        if type(module) is ModuleType and name not in sys.stdlib_module_names:
            yield from (value for value in vars(module).values() if type(value) is random.Random)
