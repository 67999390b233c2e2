"""Find what the tests before a given one have left changed in the process and on disk."""

from __future__ import annotations

import locale
import os
import sys
import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import pytest

from pytest_error_triage.model import card_id

_SHOWN = 5
_DEPTH = 3
_MOST_MEMBERS = 500
_NOT_WATCHED = ("_pytest", "pytest", "pytest_error_triage", "pluggy", "sys")
_SCALARS = (str, bytes, int, float, bool, type(None))
_FILE_EVENTS = ("open", "os.mkdir", "os.remove", "os.rmdir", "os.rename", "sqlite3.connect")


class LeftState:
    """Compares the start of the first other test with the next start of the watched one.

    It gives names alone, since a value may be a secret.
    """

    def __init__(self, nodeid: str, root: Path) -> None:
        self._nodeid, self._root = nodeid, root
        self._temporary = Path(tempfile.gettempdir())
        self._before: dict[str, object] | None = None
        self._changed: list[str] | None = None
        self._modules: dict[str, bool] = {}
        self._fixtures: dict[str, object] = {}
        self._files: dict[str, object] = {}
        self._code_run: set[CodeType] = set()
        self._other_cases: set[int] = set()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        is_watched = card_id(item.nodeid) == card_id(self._nodeid)
        if not is_watched and self._before is None:
            self._modules = self._loaded_modules()
            self._other_cases = _other_test_cases(item.session.items, self._nodeid)
            self._before = dict(self._snapshot())
            sys.addaudithook(self._note_file)
        elif is_watched and self._before and self._changed is None:
            self._changed = self._differences(self._before)
            sys.setprofile(self._note_call)
            try:
                return (yield)
            finally:
                sys.setprofile(None)
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, object, object]:
        value = yield
        if fixturedef.scope != "function" and fixturedef.argname != "tmp_path_factory":
            name = f"the fixture {fixturedef.argname}"
            self._fixtures[name] = value
            if self._before:
                self._before.update(_contents(name, value, 1))
        return value

    def names(self) -> list[str]:
        """List what was changed, starting with what the watched test's code mentions."""
        texts = (
            text
            for code in self._code_run
            for text in (*code.co_names, *code.co_varnames, *code.co_consts)
        )
        words = {text for text in texts if isinstance(text, str)}

        def mentioned(name: str) -> bool:
            last = name.split()[-1]
            return bool({last.rpartition(".")[2], Path(last).name} & words)

        def in_library(name: str) -> bool:
            return self._modules.get(name.rpartition(".")[0]) is False

        # Libraries fill caches all the time, so theirs count only where the test comes to them.
        found = (name for name in self._changed or () if mentioned(name) or not in_library(name))
        return sorted(found, key=lambda name: (not mentioned(name), in_library(name)))[:_SHOWN]

    def _loaded_modules(self) -> dict[str, bool]:
        """Tell of each module whether it is the project's own."""
        found = {}
        for name, module in sorted(sys.modules.copy().items()):
            if name.partition(".")[0] not in _NOT_WATCHED:
                path = str(_attributes(module).get("__file__"))
                found[name] = path.startswith(str(self._root)) and "site-packages" not in path
        return found

    def _snapshot(self) -> Iterator[tuple[str, object]]:
        for name, value in os.environ.items():
            if name != "PYTEST_CURRENT_TEST":
                yield f"the environment variable {name}", value
        with suppress(OSError):  # it has been deleted
            yield "the working directory", Path.cwd()
        yield "sys.path", tuple(sys.path)
        yield "sys.argv", tuple(sys.argv)
        yield "the locale", locale.setlocale(locale.LC_ALL)
        for name, fixture in self._fixtures.items():
            yield from _contents(name, fixture, 1)
        for name, loaded in sys.modules.copy().items():
            if not _attributes(loaded).get("__spec__"):
                yield f"the stand-in for the module {name}", id(loaded)
        if logging := sys.modules.get("logging"):
            yield "the level of logging.disable", logging.root.manager.disable
            for name, logger in {"root": logging.root, **logging.root.manager.loggerDict}.items():
                settings = [vars(logger).get(key) for key in ("level", "disabled", "propagate")]
                if any(settings[:2]) or settings[2] is False:
                    yield f"the logger {name}", settings
        if decimal := sys.modules.get("decimal"):
            context = decimal.getcontext()
            yield "the context of decimal", (context.prec, context.rounding)
        for module, own in self._modules.items():
            for name, value in _attributes(sys.modules.get(module)).items():
                if id(value) in self._other_cases:
                    continue
                if own and not name.startswith(("__", "@")):
                    yield from _contents(f"{module}.{name}", value, _DEPTH)
                elif not name.startswith("_") and type(value) is not ModuleType:
                    yield f"{module}.{name}", _fingerprint(value, 0)

    def _differences(self, before: dict[str, object]) -> list[str]:
        after, missing = dict(self._snapshot()), object()
        changed = [
            n for n in {**before, **after} if before.get(n, missing) != after.get(n, missing)
        ]
        for name, was in list(self._files.items()):
            own = Path(name).is_relative_to(self._root) or "pytest-of-" not in name  # no tmp_path
            if own and "__pycache__" not in name and _stamp(name) != was:
                changed.append(self._describe(Path(name)))
        new = (n for n, own in self._loaded_modules().items() if own and n not in self._modules)
        return changed + [f"the import of {name}" for name in new]

    def _describe(self, path: Path) -> str:
        for noun, folder in (("file", self._root), ("temporary file", self._temporary)):
            if path.is_relative_to(folder):
                return f"the {noun} {path.relative_to(folder)}"
        return f"the file {path}"

    def _note_file(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _FILE_EVENTS and self._changed is None:
            for path in arguments[: 2 if event == "os.rename" else 1]:
                with suppress(TypeError, OSError):  # a descriptor, or no working directory
                    name = os.path.abspath(os.fsdecode(path))  # noqa: PTH100
                    if not name.startswith(("/dev/", "/proc/")):
                        self._files.setdefault(name, _stamp(name))

    def _note_call(self, frame: FrameType, event: str, argument: object) -> None:
        if not str(frame.f_globals.get("__name__")).startswith(("_pytest", "pluggy", "pytest_")):
            self._code_run.add(frame.f_code)


def _other_test_cases(items: Sequence[pytest.Item], nodeid: str) -> set[int]:
    """Give the ids of the other tests' unittest classes, on which frameworks keep their books."""
    classes = {card_id(item.nodeid): getattr(item, "cls", None) for item in items}
    own = getattr(classes.get(card_id(nodeid)), "__mro__", ())
    return {id(cls) for cls in classes.values() if hasattr(cls, "setUpClass") and cls not in own}


def _stamp(path: str) -> object:
    with suppress(OSError, ValueError):
        found = os.stat(path)  # noqa: PTH116
        return found.st_mtime_ns, found.st_size
    return None


def _attributes(value: object) -> dict[str, Any]:
    """Read an object's attributes without running any code of its own, as a lazy proxy has."""
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except (AttributeError, TypeError):
        return {}


def _contents(name: str, value: object, depth: int) -> Iterator[tuple[str, object]]:
    """Yield a name and a fingerprint for a value, and for each attribute down to some depth."""
    if type(value) is ModuleType:
        return
    yield name, _fingerprint(value, 2)
    if depth and type(value) is not FunctionType:
        for key, member in islice(_attributes(value).items(), _MOST_MEMBERS):
            if not str(key).startswith("__"):
                yield from _contents(f"{name}.{key}", member, depth - 1)


def _fingerprint(value: Any, depth: int) -> object:
    kind = type(value)
    if kind in _SCALARS:
        return value if value == value else "nan"
    if kind.__name__ == "_lru_cache_wrapper":
        return id(value), value.cache_info().currsize
    if depth and kind is FunctionType:
        return id(value), [_fingerprint(default, 1) for default in value.__defaults__ or ()]
    for container in (dict, list, set):
        if depth and issubclass(kind, container):
            members = dict.values(value) if container is dict else container.__iter__(value)
            some = list(islice(members, _MOST_MEMBERS))
            return container.__len__(value), [_fingerprint(member, depth - 1) for member in some]
    return id(value)
