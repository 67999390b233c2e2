"""Make a Python process import the scratch copy wherever it would import the project.

This file is copied, as `sitecustomize.py`, to the front of PYTHONPATH. So it runs after an
editable install has added its path or its finder, and in the tests' own subprocesses too.
"""

from __future__ import annotations

import json
import os
import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

#: The variables that name the top of the checkout, and the same folder in the copy.
PROJECT, COPY = "ERROR_TRIAGE_PROJECT", "ERROR_TRIAGE_COPY"
#: A JSON file beside this one. It has the real paths of the `deleted` files, and of the `links` in
#: the copy, of which some are `huge`. `installed` gives, for each installed twin of a package, its
#: source in the copy.
PLAN = "plan.json"
#: The names under which `link_guard.py` and `escapes.py` are copied beside this file.
LINKS, ESCAPES = "_error_triage_links", "_error_triage_escapes"
# Read once, because a test may clear the environment.
_project, _copy = (Path(os.environ.get(name, "")) for name in (PROJECT, COPY))
_here = str(Path(__file__).parent)

_deleted: set[str] = set()
_installed: dict[str, str] = {}


def _moved(path: str) -> str:
    """Return the same place in the copy. A virtual environment is not copied, and so stays."""
    real = Path(os.path.realpath(path))
    for origin, target in (*_installed.items(), (str(_project), str(_copy))):
        if real.is_relative_to(origin):
            twin = Path(target) / real.relative_to(origin)
            if twin.exists():
                return str(twin)
    return path


def _moved_folders(folders: list[str]) -> list[str]:
    """Say where a package's modules are. An installed one keeps those that its build has made."""
    built = [folder for folder in folders if os.path.realpath(folder) in _installed]
    return list(dict.fromkeys([*map(_moved, folders), *built]))


class _Finder:
    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> Any:
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is None:
                continue
            if _deleted and os.path.realpath(spec.origin or "") in _deleted:
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            folders = spec.submodule_search_locations
            moved = None if folders is None else _moved_folders(list(folders))
            if spec.has_location and spec.origin and _moved(spec.origin) != spec.origin:
                origin = _moved(spec.origin)
                return spec_from_file_location(name, origin, submodule_search_locations=moved)
            if folders is not None and moved != list(folders):
                spec.submodule_search_locations = moved
            return spec
        return None


def _start() -> None:
    # Set by a git hook, these would lead the tests' own git commands to the real repository.
    for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"):
        os.environ.pop(name, None)
    os.environ["GIT_CEILING_DIRECTORIES"] = str(Path(_here).parent)
    plan = json.loads(Path(_here, PLAN).read_bytes())
    _deleted.update(plan["deleted"])
    _installed.update(plan["installed"])
    import_module(LINKS).watch(plan["links"], plan["huge"])
    import_module(ESCAPES).watch(PROJECT, _copy)
    sys.path[:] = [entry and _moved(entry) for entry in sys.path]
    sys.meta_path.insert(0, _Finder)
    others = [entry for entry in sys.path if entry != _here]
    hidden = PathFinder.find_spec("sitecustomize", others)
    if hidden and hidden.loader and hidden.origin and PROJECT not in _text(hidden.origin):
        hidden.loader.exec_module(module_from_spec(hidden))


def _text(file: str) -> str:
    return Path(file).read_text("utf-8", "replace")


if __name__ == "sitecustomize" and PROJECT in os.environ:
    _start()
