"""Watch what an import reads, and tell later whether it would still read the same."""

from __future__ import annotations

import os
import random
import sys
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from operator import is_
from types import CodeType, FrameType, ModuleType
from typing import Any

from pytest_error_triage.experiment.warm.imports import (
    OWN_PACKAGE,
    PER_TRIAL,
    changes_between,
    package_of,
)

#: The names of the built-in functions that may read the clock, and the zone.
_CLOCK_READS = frozenset(
    {"time", "time_ns", "gmtime", "utcnow", "localtime", "strftime", "ctime", "now", "today"}
)
_ZONE_READS = frozenset(
    {"localtime", "strftime", "ctime", "now", "today"}
    | {"mktime", "fromtimestamp", "timestamp", "astimezone"}
)
_ZONE_GLOBALS = frozenset({"timezone", "altzone", "daylight", "tzname"})
_DRAWS = frozenset({"urandom", "random", "getrandbits"})
_WATCHED = _CLOCK_READS | _ZONE_READS | _DRAWS
_NOTED_FUNCTIONS = frozenset({"seed", "find_and_decide", "register_assert_rewrite"})
#: These modules run during any import, and are no part of it.
_MACHINERY = ("importlib._bootstrap", "_frozen_importlib", OWN_PACKAGE)
_SEED_CODE = random.Random.seed.__code__
#: By module, what is replaced in every run and is no setting of a library: by pytest, by the
#: observer, and by the `seed` variation, whose work on an import the shelf repeats.
_ALWAYS_REPLACED = {
    "sys": {"stdin", "stdout", "stderr", "argv", "excepthook", "unraisablehook"}
    | {"dont_write_bytecode"},
    "_pytest.assertion.rewrite": {"try_makedirs"},
    "threading": {"excepthook"},
    "time": set(_ZONE_GLOBALS),  # The variable TZ is compared instead.
    "pdb": {"set_trace"},
    "warnings": {"filters", "showwarning", "_showwarnmsg_impl"},
    "random": {"seed"},
    "secrets": {"randbits"},
}
#: Seconds by which the clock may be corrected without counting as moved.
_DRIFT = 2


class Inputs:
    """What one import read.

    Which globals it read is judged by the names in the code that ran. That errs on the safe side.
    """

    def __init__(self) -> None:
        self.variables = dict(os.environ)
        #: The generators that it seeded from the system.
        self.generators: list[random.Random] = []
        #: The modules whose assertions it asked pytest to rewrite.
        self.to_rewrite: list[str] = []
        #: It drew a random value, which every fork would share.
        self.has_drawn = False
        #: Every name and string in the code that ran.
        self.words: set[str] = set()
        self._clock: float | None = None
        #: The code that ran, with its module. It goes by `id`, since it is slow to hash.
        self._code: dict[int, tuple[CodeType, str]] = {}
        #: The search for a module, while one is under way. The shelf repeats those instead.
        self._finding: FrameType | None = None
        self._watched: list[_Globals] = []

    @contextmanager
    def watching(self) -> Iterator[None]:
        sys.setprofile(self._on_call)
        try:
            yield
        finally:
            sys.setprofile(None)
        for code, _ in self._code_of_import():
            self.words.update(_words_in(code))
            if "time" in code.co_names and not _ZONE_GLOBALS.isdisjoint(code.co_names):
                self.words.add("TZ")

    def _code_of_import(self) -> list[tuple[CodeType, str]]:
        return [each for each in self._code.values() if not str(each[1]).startswith(_MACHINERY)]

    def _on_call(self, frame: FrameType, event: str, function: Any) -> None:
        if self._finding:
            if event == "return" and frame is self._finding:
                self._finding = None
        elif event == "call":
            code = frame.f_code
            if id(code) not in self._code:
                self._code[id(code)] = code, frame.f_globals.get("__name__", "")
            if code.co_name in _NOTED_FUNCTIONS:
                self._on_function(frame)
        elif event == "c_call" and function.__name__ in _WATCHED:
            self._on_builtin(function, _being_imported(frame))

    def _on_function(self, frame: FrameType) -> None:
        code = frame.f_code
        if code is _SEED_CODE and frame.f_locals["a"] is None:
            self.generators.append(frame.f_locals["self"])
        elif code.co_name == "find_and_decide":
            self._finding = frame
        elif code.co_name == "register_assert_rewrite":
            self.to_rewrite += frame.f_locals.get("names", ())

    def _on_builtin(self, function: Any, module: str) -> None:
        if module == "__main__" or package_of(module) in sys.stdlib_module_names:
            return
        name = function.__name__
        if name in _CLOCK_READS:
            self._clock = _clock_offset()
        has_own_zone = name == "timestamp" and getattr(function.__self__, "tzinfo", None)
        if name in _ZONE_READS and not has_own_zone:
            self.words.add("TZ")
        # numpy seeds its shared generator, which the shelf does again in each fork.
        if name in _DRAWS and not module.startswith("numpy.random"):
            self.has_drawn = True

    def remember_globals(self, modules: Mapping[str, Any], libraries: Collection[str]) -> None:
        """Note the values in these modules that it may have read. `libraries` are among them."""
        words_by_module = defaultdict(set)
        for code, module in self._code_of_import():
            words_by_module[module].update(_words_in(code))
        read: dict[str, set[str]] = defaultdict(set)
        for module, words in words_by_module.items():
            # Besides its own globals, code reads those of the modules that it names.
            parent = module.rpartition(".")[0]
            siblings = [f"{package}.{word}" for word in words for package in (module, parent)]
            for name in modules.keys() & {module, parent, "builtins", *words, *siblings}:
                read[name] |= words
        for name, words in read.items():
            names = words - _ALWAYS_REPLACED.get(name, set())
            self._watched.append(_Globals(name, modules[name], names, name in libraries))

    def changed_variable(self) -> str:
        """Name a variable that has another value now. C code may have read any of them."""
        for name in changes_between(self.variables, dict(os.environ)):
            if name not in PER_TRIAL or name in self.words:
                return name
        return ""

    def other_change(self) -> str:
        """Name the clock or a global, if it would not read the same now."""
        if self._clock is not None and abs(_clock_offset() - self._clock) > _DRIFT:
            return "the clock"
        return next(filter(None, map(_Globals.changed, self._watched)), "")


class _Globals:
    """Some globals of a module, as they are now."""

    def __init__(self, name: str, module: Any, names: set[str], is_library: bool) -> None:
        self._name, self._namespace = name, namespace_of(module)
        names = {name for name in names if not name.startswith("__")}
        self._values = {name: self._namespace[name] for name in names & self._namespace.keys()}
        self._absent = names - self._values.keys()
        # A library may keep its settings in a dict. Those of Python's own modules are caches.
        self._members = {}
        for key, value in self._values.items():
            if is_library and type(value) in (dict, list, set):
                self._members[key] = _members_of(value)

    def changed(self) -> str:
        for name, value in self._values.items():
            if self._namespace.get(name) is not value:
                return f"{self._name}.{name}"
        for name, before in self._members.items():
            now = _members_of(self._values[name])
            if len(now) != len(before) or not all(map(is_, now, before)):
                return f"{self._name}.{name}"
        for name in self._absent & self._namespace.keys():
            if not issubclass(type(self._namespace[name]), ModuleType):  # a submodule was imported
                return f"{self._name}.{name}"
        return ""


def namespace_of(module: Any) -> dict[str, Any]:
    """Give a module's globals. To ask a lazy module for them would load it."""
    if not issubclass(type(module), ModuleType):
        return {}
    namespace: dict[str, Any] = object.__getattribute__(module, "__dict__")
    return namespace


def _members_of(container: Any) -> list[object]:
    return [*container, *container.values()] if type(container) is dict else [*container]


def _words_in(code: CodeType) -> list[str]:
    return [*code.co_names, *(text for text in code.co_consts if type(text) is str)]


def _being_imported(frame: FrameType) -> str:
    """Name the innermost module whose top level is running."""
    while frame.f_back and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return str(frame.f_globals.get("__name__"))


def _clock_offset() -> float:
    return time.time() - time.monotonic()
