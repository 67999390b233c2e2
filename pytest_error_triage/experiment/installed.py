"""Find the packages of a project that are also installed as a copy, as tox and nox do."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from pytest_error_triage.system.edits import content
from pytest_error_triage.system.layout import is_environment


def installed_twins(root: Path, files: Collection[str]) -> dict[str, Path]:
    """Give, by its path from the root, the installed twin of each package or lone module."""
    modules: dict[PurePosixPath, list[PurePosixPath]] = {}
    for path in files:
        if path.endswith(".py"):
            module = PurePosixPath(path)
            modules.setdefault(_outermost_package(module, files), []).append(module)
    sites = [site for site in _import_folders() if _holds_installed(site, root)]
    twins = {}
    for package, members in modules.items():
        for twin in _namesakes(package, sites):
            # A name alone would also match an example or a script that is named after a library.
            if any(_is_same(root / file, twin / file.relative_to(package)) for file in members):
                twins[str(package)] = twin
                break
    return twins


def _outermost_package(module: PurePosixPath, files: Collection[str]) -> PurePosixPath:
    top = module
    while top.parent.name not in ("", "..") and f"{top.parent}/__init__.py" in files:
        top = top.parent
    return top


def _import_folders() -> list[Path]:
    """List where the tests' interpreter looks for modules. It is this one, in this environment."""
    entries = (Path(os.path.realpath(entry)) for entry in sys.path if entry)
    return [entry for entry in dict.fromkeys(entries) if entry.is_dir()]


def _holds_installed(site: Path, root: Path) -> bool:
    """Tell a folder that an installer has filled from the project's own `src`."""
    if is_environment(site):
        return True
    return not site.is_relative_to(root) and any(site.glob("*.dist-info"))


def _namesakes(package: PurePosixPath, sites: list[Path]) -> Iterator[Path]:
    """Give what is installed under a package's name, also inside a namespace such as `acme/`."""
    for site in sites:
        for depth in (1, 2, 3):
            tail = package.parts[-depth:]
            if ".." not in tail and site.joinpath(*tail).exists():
                yield site.joinpath(*tail)


def _is_same(source: Path, twin: Path) -> bool:
    data = content(source)
    return bool(data) and data == content(twin)
