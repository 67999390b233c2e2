"""Import a run's libraries in advance, and find those for which that is not safe."""

from __future__ import annotations

import os
import sys
import tempfile
import threading
import traceback
import warnings
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from pytest_error_triage.experiment.warm.imports import (
    OWN_PACKAGE,
    Import,
    Owner,
    Places,
    after_finding,
    changes_between,
    is_rewritten,
    package_of,
    set_variables,
)
from pytest_error_triage.experiment.warm.shelf import Loaded, Shelf, source_of

_NO_PROJECT = ("-c", os.devnull, "--noconftest", "--rootdir=/", "-s")
#: This allocator, which comes with pyarrow, knows about forks and then does without its thread.
_HARMLESS_THREADS = ("jemalloc_bg_thd",)


class _Unsafe(BaseException):
    """Stops an import. It is no `Exception`, so that the library does not carry on without."""


class Preloader:
    """Fills a shelf. If anything is `spoilt` afterwards, so is the process."""

    def __init__(self, imports: Iterable[Import], excluded: set[str], places: Places) -> None:
        self.shelf = Shelf()
        #: By name, why an import that has begun to run should not have.
        self.spoilt: dict[str, str] = {}
        #: The modules that must not be loaded. The spoilt ones are added.
        self.excluded = excluded
        self._imports, self._places = imports, places
        self._variables = dict(os.environ)
        self._pytest = import_module("pytest")
        #: The names that need no import of their own, since another import has tried them.
        self._tried: set[str] = set()
        self._loading: Loaded | None = None
        self._objection = ""

    def run(self) -> None:
        path, argv = sys.path[:], sys.argv
        after_finding(self._on_found)
        sys.addaudithook(self._on_audit)
        # Only inside a run does pytest rewrite the assertions of plugins. This run has no project,
        # and knows the plugins without loading any.
        blocked = [f"-pno:{plugin.name}" for plugin in entry_points(group="pytest11")]
        set_variables({"PYTEST_PLUGINS": None, "PYTEST_ADDOPTS": None})
        if self._pytest.main([*_NO_PROJECT, *blocked], plugins=[self]) != 0:
            raise RuntimeError("pytest did not start")
        self._set_variables({})
        sys.path[:], sys.argv = path, argv
        if not self.spoilt:
            self._remember_globals()

    def pytest_cmdline_main(self) -> int:
        for entry in self._imports:
            if self._is_next(entry.name):
                self._load(entry)
        return 0

    def _is_next(self, name: str) -> bool:
        """Tell whether a module may be loaded, and has not come with another."""
        parent = name.rpartition(".")[0]
        has_parent = parent in sys.modules or self.shelf.holds(parent)
        if parent and (parent in self.excluded or not has_parent):
            self.excluded.add(name)
        is_loaded = name in sys.modules or self.shelf.holds(name)
        return not (is_loaded or name in self._tried or name in self.excluded)

    def _load(self, entry: Import) -> None:
        self._set_variables(entry.variables)
        sys.path[:], sys.argv = entry.path, entry.argv
        loaded, known, resources = Loaded(entry.name), set(sys.modules), _resources()
        if entry.rewritten:
            self._pytest.register_assert_rewrite(entry.name)
        self._loading, self._objection = loaded, ""
        try:
            _import(loaded)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # It may need settings that the project makes by a call.
            self._objection = self._objection or f"it raises {type(error).__name__}"
            # The imports that it was in the middle of would fail by themselves too.
            for frame, _ in traceback.walk_tb(error.__traceback__):
                if frame.f_code.co_name == "<module>":
                    self.excluded.add(frame.f_globals.get("__name__", entry.name))
        self._loading = None
        loaded.variables_set = changes_between(loaded.inputs.variables, dict(os.environ))
        loaded.paths_added = [folder for folder in sys.path if folder not in entry.path]

        # The standard library's modules stay in sight: pytest needs many of them anyway.
        packages = set(map(package_of, [*loaded.sources, *loaded.needs]))
        shelved = {name for earlier in self.shelf.imports for name in earlier.modules}
        for name, module in sys.modules.copy().items():
            if package_of(name) in packages and name not in known and name not in shelved:
                loaded.modules[name] = module
        self.shelf.imports.append(loaded)
        self.shelf.put_back()

        if objection := self._objection or _objection_to(loaded, resources):
            self.spoilt[entry.name] = objection
            self.excluded.add(entry.name)

    def _set_variables(self, changes: dict[str, str | None]) -> None:
        """Make the environment what it was at the start, with these changes."""
        changed = {**self._variables, **changes}
        wanted = {name: value for name, value in changed.items() if value is not None}
        set_variables(changes_between(dict(os.environ), wanted))

    def _on_found(self, name: str, spec: ModuleSpec | None) -> ModuleSpec | None:
        loaded = self._loading
        if loaded is None:
            return spec
        if name in self.excluded:
            self._stop(f"it imports {name}")
        if self.shelf.holds(name):
            loaded.needs.append(name)
            return self.shelf.stand_in_for(name)
        if spec is None:
            if "." not in name and name not in loaded.missing:
                loaded.missing.append(name)
            return None
        owner = self._places.owner_of(spec)
        if owner is Owner.PROJECT:
            self._stop(f"it imports {name}")
        if owner is Owner.LIBRARY:
            self._tried.add(name)
            loaded.sources[name] = source_of(spec)
        if package_of(name) == OWN_PACKAGE and spec.origin and is_rewritten(spec):
            spec.loader = SourceFileLoader(name, spec.origin)  # That takes long, for no assertion.
        return spec

    def _on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._loading is None:
            return
        if event == "open" and not isinstance(arguments[0], int):
            file = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100
            # Libraries read the list of installed packages, and the project may be one of those.
            if self._places.is_in_project(file) and ".egg-info" not in file:
                self._stop(f"it opens {file}")
        elif event in ("socket.connect", "sqlite3.connect"):
            # A trial may be using that database at this moment.
            self._stop("it opens a connection")

    def _stop(self, objection: str) -> None:
        self._objection = objection
        raise _Unsafe

    def _remember_globals(self) -> None:
        """Do this last, since later imports change globals too, and a fork starts from here."""
        modules = sys.modules.copy()
        libraries: set[str] = set()
        for loaded in self.shelf.imports:
            if not loaded.is_ours:
                loaded.inputs.remember_globals(modules, libraries)
                modules.update(loaded.modules)
                libraries.update(loaded.modules)


def _import(loaded: Loaded) -> None:
    if loaded.is_ours:
        import_module(loaded.name)
        return
    with warnings.catch_warnings(record=True) as warned, loaded.inputs.watching():
        warnings.simplefilter("always")
        filters = list(warnings.filters)
        import_module(loaded.name)
        loaded.filters_added = [each for each in warnings.filters if each not in filters]
    loaded.warned = warned


def _objection_to(loaded: Loaded, resources: set[str]) -> str:
    """Say why forks must not share an import that went well. `resources` are those before it."""
    if left := _resources() - resources:
        return f"it leaves {min(left)}"
    if loaded.inputs.has_drawn:
        return "it draws a random value"
    if tempfile.tempdir is not None:
        tempfile.tempdir = None
        return "it asks for the temporary folder, and each trial has its own"
    return ""


def _resources() -> set[str]:
    """Name what a fork would lose, or share with its siblings: threads, children and open files."""
    if len(_threads()) > threading.active_count():
        # The pool of a library such as OpenBLAS knows about forks, and ends itself before one.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if (child := os.fork()) == 0:
                os._exit(0)
        os.waitpid(child, 0)
    found = {f"the thread {thread.name}" for thread in _threads()}
    with suppress(ChildProcessError):
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        found.add("a child process")
    for descriptor in list(Path("/proc/self/fd").iterdir()):
        with suppress(FileNotFoundError):  # the listing's own
            found.add(f"{descriptor.readlink()} open, as {descriptor.name}")
    return found


def _threads() -> list[Path]:
    found = []
    for thread in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # it has just ended
            if (thread / "comm").read_text("utf-8", "replace").strip() not in _HARMLESS_THREADS:
                found.append(thread)
    return found
