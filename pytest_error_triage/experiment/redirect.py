"""Make a Python process import the scratch copy wherever it would import the project.

This file is copied, as `sitecustomize.py`, to the front of PYTHONPATH. So it runs after an
editable install has added its path or its finder, and in the tests' own subprocesses too.
"""

from __future__ import annotations

import os
import shutil
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

PROJECT, COPY, LINKED = "ERROR_TRIAGE_PROJECT", "ERROR_TRIAGE_COPY", "ERROR_TRIAGE_LINKED"
#: A file beside this one, which lists the files that the experiment has deleted.
DELETED = "deleted"
_WRITES = {"open", "sqlite3.connect", "os.truncate", "os.chmod", "os.utime"}
# Read once, because a test may clear the environment.
_project, _copy = (Path(os.environ.get(name, "")) for name in (PROJECT, COPY))


def _moved(path: str) -> str:
    """Return the same place in the copy. A virtual environment is not copied, and so stays."""
    real = Path(os.path.realpath(path))
    if not real.is_relative_to(_project):
        return path
    twin = _copy / real.relative_to(_project)
    return str(twin) if twin.exists() else path


class _Finder:
    deleted: frozenset[str] = frozenset()

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> Any:
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is None:
                continue
            if cls.deleted and os.path.realpath(spec.origin or "") in cls.deleted:
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            folders = spec.submodule_search_locations
            moved = None if folders is None else [_moved(folder) for folder in folders]
            if spec.has_location and spec.origin and _moved(spec.origin) != spec.origin:
                origin = _moved(spec.origin)
                return spec_from_file_location(name, origin, submodule_search_locations=moved)
            if folders is not None and moved != list(folders):
                spec.submodule_search_locations = moved
            return spec
        return None


def _copy_before_writing(event: str, args: tuple[Any, ...]) -> None:
    """Turn a link to a project's file into a copy of it, just before something changes it."""
    if event not in _WRITES or (event == "open" and not args[2] & (os.O_WRONLY | os.O_RDWR)):
        return
    try:
        link = os.fsdecode(args[0])
        if event == "sqlite3.connect":
            link = link.removeprefix("file:").partition("?")[0]
        target = Path(link).readlink()
    except (OSError, TypeError, ValueError):
        return
    place = Path(link).parent.resolve() / Path(link).name
    original = os.path.normpath(_project / os.path.relpath(place, _copy))
    if place.is_relative_to(Path(__file__).parents[1]) and str(target) == original:
        draft = Path(f"{link}.{os.getpid()}")
        shutil.copy2(target, draft)
        draft.replace(link)


def _start() -> None:
    here = str(Path(__file__).parent)
    # Set by a git hook, these would lead the tests' own git commands to the real repository.
    for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"):
        os.environ.pop(name, None)
    os.environ["GIT_CEILING_DIRECTORIES"] = str(Path(here).parent)
    if os.environ.get(LINKED):
        sys.addaudithook(_copy_before_writing)
    deleted = os.fsdecode(Path(here, DELETED).read_bytes()).split("\0")
    _Finder.deleted = frozenset(os.path.normpath(_project / path) for path in deleted if path)
    sys.path[:] = [entry and _moved(entry) for entry in sys.path]
    sys.meta_path.insert(0, _Finder)
    hidden = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != here])
    if hidden and hidden.loader and hidden.origin and PROJECT not in _text(hidden.origin):
        hidden.loader.exec_module(module_from_spec(hidden))


def _text(file: str) -> str:
    return Path(file).read_text("utf-8", "replace")


if __name__ == "sitecustomize" and PROJECT in os.environ:
    _start()
