"""Keep loaded libraries out of sight, and hand each to the run when it comes to import it."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable, Iterable
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any, NoReturn

from pytest_error_triage.experiment.warm.imports import (
    OWN_PACKAGE,
    after_finding,
    package_of,
    set_variables,
)
from pytest_error_triage.experiment.warm.inputs import Inputs, namespace_of

#: Ends a trial that cannot run warm. It is given the reason, and the modules to do without.
GiveUp = Callable[[str, list[str]], NoReturn]


class Loaded:
    """One import that was done in advance, with all the modules that it brought."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.modules: dict[str, Any] = {}
        #: By module, what `source_of` said when it was found.
        self.sources: dict[str, object] = {}
        #: The modules on the shelf that it imported, and the packages that it did not find.
        self.needs: list[str] = []
        self.missing: list[str] = []
        self.inputs = Inputs()
        #: What it did that pytest would have seen, or undone.
        self.variables_set: dict[str, str | None] = {}
        self.paths_added: list[str] = []
        self.warned: list[warnings.WarningMessage] = []
        self.filters_added: list[Any] = []

    @property
    def is_ours(self) -> bool:
        """Our own modules load before the project's, and no test's result is up to them."""
        return package_of(self.name) == OWN_PACKAGE


class Shelf:
    """It is also the loader of the modules that it holds."""

    def __init__(self) -> None:
        self.imports: list[Loaded] = []
        #: By name, the modules that are out of sight.
        self._held: dict[str, Loaded] = {}
        #: The submodules that their parents had as attributes.
        self._bound: set[str] = set()
        self._checked: set[Loaded] = set()
        #: None in the template, where nothing can have changed.
        self._give_up: GiveUp | None = None

    def holds(self, name: str) -> bool:
        return name in self._held

    def stand_in_for(self, name: str) -> ModuleSpec:
        loader: Any = self
        return ModuleSpec(name, loader)

    def put_back(self) -> None:
        """Take every module that was loaded in advance out of `sys.modules`."""
        visible = {}
        for loaded in self.imports:
            visible.update({name: loaded for name in loaded.modules if name not in self._held})
        for name, loaded in visible.items():
            # `from package import module` imports nothing if the package has that attribute.
            parent, _, child = name.rpartition(".")
            namespace = namespace_of(sys.modules.get(parent))
            is_separate = parent not in loaded.modules
            if is_separate and child in namespace and namespace[child] is loaded.modules[name]:
                del namespace[child]
                self._bound.add(name)
        for name in visible:
            sys.modules.pop(name, None)
        self._held.update(visible)

    def serve(self, give_up: GiveUp) -> None:
        """Answer the imports of a trial."""
        self._give_up = give_up
        after_finding(self._answer)

    def unused(self) -> list[str]:
        """List the modules of the libraries that the run has not imported."""
        unused = [each for each in self.imports if self.holds(each.name) and not each.is_ours]
        return [name for loaded in unused for name in loaded.modules if self.holds(name)]

    def _answer(self, name: str, spec: ModuleSpec | None) -> ModuleSpec | None:
        loaded = self._held.get(name)
        if loaded is None:
            return spec
        if not loaded.is_ours and name in loaded.sources:
            self._expect(loaded, source_of(spec) == loaded.sources[name], "it is another file now")
        return self.stand_in_for(name)

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make an empty module. It then takes whatever is in `sys.modules`."""

    def exec_module(self, module: ModuleType) -> None:
        del sys.modules[module.__name__]
        self._take(module.__name__)

    def _take(self, name: str) -> None:
        loaded = self._held.get(name)
        if loaded is None:
            return
        for needed in loaded.needs:
            self._take(needed)
        # To import numpy is not to import the pandas that once brought it in.
        package = package_of(loaded.name)
        names = [each for each in loaded.modules if self.holds(each)]
        if package_of(name) != package:
            names = [each for each in names if package_of(each) != package]
        is_first = self._give_up is not None and loaded not in self._checked
        if self._give_up and not loaded.is_ours:
            self._expect(loaded, sys.modules.keys().isdisjoint(names), "it has a stand-in")
            if is_first:
                self._check(loaded)
                sys.modules["pytest"].register_assert_rewrite(*loaded.inputs.to_rewrite)
        self._show(loaded, names)
        if is_first:
            self._checked.add(loaded)
            self._repeat_effects(loaded)

    def _show(self, loaded: Loaded, names: Iterable[str]) -> None:
        for name in names:
            del self._held[name]
            sys.modules[name] = loaded.modules[name]
            if name in self._bound:
                parent, _, child = name.rpartition(".")
                namespace_of(sys.modules.get(parent))[child] = loaded.modules[name]

    def _check(self, loaded: Loaded) -> None:
        """Give up unless importing it now would come to the same."""
        assert self._give_up
        if variable := loaded.inputs.changed_variable():
            # It may be another in every run, and then each later library would give up in turn.
            self._give_up(f"{loaded.name}: {variable} has another value", self.unused())
        change = loaded.inputs.other_change()
        self._expect(loaded, not change, f"{change} has been changed")
        for name in loaded.missing:
            is_missing = name not in sys.modules and find_spec(name) is None
            self._expect(loaded, is_missing, f"{name} can be imported now")
        for name in loaded.modules:
            if "." not in name and name != loaded.name and name in loaded.sources:
                is_same = source_of(find_spec(name)) == loaded.sources[name]
                self._expect(loaded, is_same, f"{name} is another file now")

    def _repeat_effects(self, loaded: Loaded) -> None:
        set_variables(loaded.variables_set)
        sys.path += [entry for entry in loaded.paths_added if entry not in sys.path]
        for warning in loaded.warned:
            try:
                module = _module_in(warning.filename)
                place = warning.filename, warning.lineno
                warnings.warn_explicit(warning.message, warning.category, *place, module)
            except Warning:  # Only the import itself can show what it does about that.
                self._expect(loaded, False, "its warning is an error")
        filters: Any = warnings.filters
        filters[:0] = loaded.filters_added
        # Each process seeds these anew: from the system, or from the `seed` variation.
        for generator in loaded.inputs.generators:
            generator.seed()
        if "numpy.random" in loaded.modules:
            numpy_random = loaded.modules["numpy.random"]
            numpy_random.bit_generator.randbits = sys.modules["secrets"].randbits
            numpy_random.set_state(numpy_random.MT19937().state)

    def _expect(self, loaded: Loaded, holds: bool, otherwise: str) -> None:
        if not holds and self._give_up:
            self._give_up(f"{loaded.name}: {otherwise}", [loaded.name])


def source_of(spec: ModuleSpec | None) -> object:
    """Give a value that is equal for two specs if they load the same code in the same way."""
    if spec is None or not spec.has_location:
        return spec is None
    try:
        status = os.stat(str(spec.origin))  # noqa: PTH116
    except OSError:  # it is in an archive
        return spec.origin
    return spec.origin, status.st_ino, status.st_mtime_ns, type(spec.loader)


def _module_in(file: str) -> str:
    """Name the module that a warning points at, as filters do. It may be the importing one."""
    for name, module in sys.modules.copy().items():
        if namespace_of(module).get("__file__") == file:
            return name
    return file
