"""List the libraries that a run imports before its first test, for a template to follow."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from importlib import _bootstrap
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any, NamedTuple

OWN_PACKAGE = "pytest_error_triage"
#: pytest sets this variable as a test begins.
CURRENT_TEST = "PYTEST_CURRENT_TEST"
#: The variables that differ between the forks of one template.
PER_TRIAL = ("TMPDIR", "COVERAGE_FILE", "TZ", CURRENT_TEST)

# Bound now, because the project may replace them.
_write, _to_json, _process_id = os.write, json.JSONEncoder().encode, os.getpid


class Import(NamedTuple):
    """One library's module, and what the process was like when it was imported."""

    name: str
    #: pytest rewrote its assertions, as it does those of a plugin.
    rewritten: bool
    #: The variables that had been changed since the start. None stands for one that was removed.
    variables: dict[str, str | None]
    path: list[str]
    argv: list[str]


class ImportList:
    """A folder with the imports of one run, and the names that must not be loaded in advance."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._imports, self._excluded = folder / "imports", folder / "excluded"
        self._imports.touch()
        self._excluded.touch()

    def record(self, places: Places) -> None:
        """From now on, add what this process imports."""
        descriptor = os.open(self._imports, os.O_WRONLY | os.O_APPEND)
        start, process, has_ended = dict(os.environ), _process_id(), False

        def note(name: str, spec: ModuleSpec | None) -> ModuleSpec | None:
            nonlocal has_ended
            if has_ended or _process_id() != process:
                return spec
            # A fork cannot give up in the middle of a test, so what tests import is left to them.
            if os.environ.get(CURRENT_TEST) != start.get(CURRENT_TEST):
                has_ended = True
                _write(descriptor, b"\n")
            elif spec and places.owner_of(spec) is Owner.LIBRARY:
                changed = changes_between(start, dict(os.environ))
                path, argv = list(map(str, sys.path)), list(map(str, sys.argv))
                entry = Import(name, is_rewritten(spec), changed, path, argv)
                _write(descriptor, f"{_to_json(entry)}\n".encode())
            return spec

        after_finding(note)

    def end(self) -> None:
        """Mark the end, with an empty line."""
        with self._imports.open("a", encoding="utf-8") as file:
            file.write("\n\n")

    def follow(self) -> Iterator[Import]:
        """Give each import as soon as it is listed, until the end."""
        with self._imports.open(encoding="utf-8") as file:
            line = ""
            while line != "\n":
                line = file.readline()
                while not line.endswith("\n"):
                    time.sleep(0.01)
                    line += file.readline()
                if line != "\n":
                    yield Import(*json.loads(line))

    def excluded(self) -> set[str]:
        return set(self._excluded.read_text(encoding="utf-8").split())

    def exclude(self, names: Iterable[str]) -> None:
        with self._excluded.open("a", encoding="utf-8") as file:
            file.write("".join(f"{name}\n" for name in names))


class Owner(Enum):
    PYTHON = "the standard library, or a module without a file"
    LIBRARY = "an installed package, or this one"
    PROJECT = "anything else, since an experiment may change it"


class Places:
    """Tells by where a module lies whose it is."""

    def __init__(self, root: str) -> None:
        self._root = os.path.join(root, "")  # noqa: PTH118 (for the slash at the end)
        self._standard = f"{Path(os.__file__).parent}{os.sep}"
        self._own_names = _importable_names(Path(root))
        self._holds_packages: dict[Path, bool] = {Path(root): False}

    def owner_of(self, spec: ModuleSpec) -> Owner:
        package = package_of(spec.name)
        places = [spec.origin] if spec.has_location else spec.submodule_search_locations or ()
        files = [str(place) for place in places]
        if not files:
            return Owner.PYTHON
        if package == OWN_PACKAGE and not self.is_in_project(files[0]):
            return Owner.LIBRARY
        if all(map(self._is_installed, files)):
            # tox and nox install a copy of the project.
            return Owner.PROJECT if package in self._own_names else Owner.LIBRARY
        return Owner.PYTHON if files[0].startswith(self._standard) else Owner.PROJECT

    def is_in_project(self, file: str) -> bool:
        """Tell a file of the project's from one in a virtual environment that lies inside it."""
        return file.startswith(self._root) and not self._is_installed(file)

    def _is_installed(self, file: str) -> bool:
        for folder in Path(file).parents:
            if str(folder) in sys.path:
                if folder not in self._holds_packages:
                    self._holds_packages[folder] = any(folder.glob("*.dist-info"))
                if self._holds_packages[folder]:
                    return True
        return False


def _importable_names(root: Path) -> set[str]:
    """Name the packages and modules at the top of a project, and in a folder such as `src`."""
    names = set()
    for pattern in ("*.py", "src/*.py", "*/__init__.py", "*/*/__init__.py"):
        for file in root.glob(pattern):
            module = file.parent if file.name == "__init__.py" else file
            if not (module.parent / "__init__.py").exists():
                names.add(module.stem)
    return names


def after_finding(decide: Callable[[str, ModuleSpec | None], ModuleSpec | None]) -> None:
    """Let a function see, and replace, what the finders answer to each import of this process.

    A finder of our own would not do: pytest puts its assertion rewriter before it, and that one
    answers for plugins. Nor would a new `__import__`, which would show in every traceback.
    """
    current = vars(_bootstrap)["_find_spec"]
    find: Any = getattr(current, "original", current)  # A fork replaces the template's function.

    def find_and_decide(name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec: ModuleSpec | None = find(name, path, target)
        return spec if target else decide(name, spec)  # a reload has a target

    vars(find_and_decide)["original"] = find
    vars(_bootstrap)["_find_spec"] = find_and_decide


def is_rewritten(spec: ModuleSpec) -> bool:
    return type(spec.loader).__name__ == "AssertionRewritingHook"


def package_of(module: str) -> str:
    return module.partition(".")[0]


def changes_between(before: dict[str, str], after: dict[str, str]) -> dict[str, str | None]:
    """Give the variables that have another value afterwards."""
    return {name: after.get(name) for name, _ in before.items() ^ after.items()}


def set_variables(changes: dict[str, str | None]) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    if "TZ" in changes:
        time.tzset()
