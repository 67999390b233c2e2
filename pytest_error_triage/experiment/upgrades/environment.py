"""Build scratch environments: the user's packages, with some of them replaced, added or removed.

Each is a virtual environment of this interpreter, whose site-packages holds only links. So it
takes milliseconds to make, however large the packages are.
"""

from __future__ import annotations

import os
import shutil
import sys
import sysconfig
import tempfile
import venv
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from importlib.metadata import PathDistribution
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.changes.packages import normal_name
from pytest_error_triage.experiment.upgrades import guard
from pytest_error_triage.experiment.world import World

_GUARD = "_error_triage_guard"
_SCRIPTS = "Scripts" if os.name == "nt" else "bin"


class Installed:
    """One distribution in a folder of packages."""

    def __init__(self, info: Path) -> None:
        """`info` is its .dist-info or .egg-info."""
        self.info, self.site = info, info.parent
        self.name = normal_name(info.stem.partition("-")[0])
        self.metadata = PathDistribution(info)

    @property
    def lists_its_files(self) -> bool:
        return (self.info / "RECORD").is_file()

    @cached_property
    def files(self) -> set[Path]:
        listed = self.metadata.files if self.lists_its_files else None
        return {self.info, *(Path(os.path.normpath(self.site / file)) for file in listed or ())}


def installed_in(site: Path) -> list[Installed]:
    return [Installed(info) for info in sorted(site.glob("*.*-info"))]


class Environment(NamedTuple):
    python: str
    #: Variables that make the tests' subprocesses use it too.
    env: Mapping[str, str]

    def applied_to(self, world: World) -> World:
        return world._replace(python=self.python, env={**world.env, **self.env})


class Environments:
    """Reads the user's environment, and makes variants of it in `folder`."""

    def __init__(self, root: Path, folder: Path, cache: Path) -> None:
        self._folder, self._cache = folder, cache
        self._sites = _sites(root)
        #: By name, the distributions that the tests can import.
        self.current: dict[str, Installed] = {}
        self._shadowed: set[Path] = set()
        for site in self._sites:
            for found in installed_in(site):
                if self.current.setdefault(found.name, found).site != site:
                    self._shadowed |= found.files

    def make(self, without: Collection[str], added: Sequence[Installed]) -> Environment:
        """Make an environment that lacks the user's distributions of these names."""
        self._folder.mkdir(exist_ok=True)
        prefix = Path(tempfile.mkdtemp(dir=self._folder))
        venv.EnvBuilder(symlinks=os.name != "nt").create(prefix)
        python = prefix / _SCRIPTS / ("python.exe" if os.name == "nt" else "python")
        site = next(prefix.glob("[Ll]ib/**/site-packages"))

        hidden = set(self._shadowed)
        for name in self.current.keys() & without:
            hidden |= self.current[name].files
        # An installer that is given a target puts the scripts among the packages.
        old_scripts = [each.site / "bin" for each in added]
        hidden.update(old_scripts)
        thinned = {folder for file in hidden for folder in file.parents}
        _link_merged(site, [*(each.site for each in added), *self._sites], hidden, thinned)

        shutil.copyfile(guard.__file__, site / f"{_GUARD}.py")
        arguments = f"{list(map(str, self._sites))!a}, {str(self._cache)!a}"
        # The .pth files are read in the order of their names, and this one has to be last.
        (site / f"~{_GUARD}.pth").write_text(f"import {_GUARD}; {_GUARD}.start({arguments})\n")

        path = os.environ.get("PATH", os.defpath).split(os.pathsep)
        own_scripts = Path(os.path.realpath(sysconfig.get_path("scripts")))
        if sys.prefix != sys.base_prefix:
            path = [entry for entry in path if Path(os.path.realpath(entry)) != own_scripts]
        for folder in (*old_scripts, own_scripts):
            _add_scripts((file for file in folder.glob("*") if file not in hidden), python)
        env = {"PATH": os.pathsep.join([str(python.parent), *path]), "VIRTUAL_ENV": str(prefix)}
        return Environment(str(python), env)


def _sites(root: Path) -> list[Path]:
    """List the folders of installed packages, in the order in which they are searched."""
    project = Path(os.path.realpath(root))
    sites = []
    for entry in dict.fromkeys(Path(os.path.realpath(entry)) for entry in sys.path if entry):
        if not project.is_relative_to(entry) and any(entry.glob("*.dist-info")):
            sites.append(entry)
    return sites


def _link_merged(target: Path, folders: list[Path], hidden: set[Path], thinned: set[Path]) -> None:
    """Fill `target` with links to all that is in the folders and not hidden. Earlier ones win.

    `thinned` has the folders with something hidden in them. No folder is made for which nothing
    is left, since an empty one could still be imported.
    """
    entries: dict[str, list[Path]] = {}
    for folder in folders:
        for entry in folder.iterdir():
            if entry not in hidden and entry.name != "__pycache__":
                entries.setdefault(entry.name, []).append(entry)
    for name, (first, *others) in entries.items():
        is_shared = bool(others) or first in thinned  # as a namespace package is
        if is_shared and first.is_dir():
            inner = [entry for entry in (first, *others) if entry.is_dir()]
            _link_merged(target / name, inner, hidden, thinned)
        else:
            target.mkdir(parents=True, exist_ok=True)
            _link(target / name, first)


def _link(link: Path, original: Path) -> None:
    try:
        link.symlink_to(original, target_is_directory=original.is_dir())
    except OSError:  # Windows lets few users make links.
        if original.is_dir():
            shutil.copytree(original, link)
        else:
            shutil.copy2(original, link)


def _add_scripts(scripts: Iterable[Path], python: Path) -> None:
    """Give an environment these programs. Those that start the user's Python start its own."""
    interpreter = os.fsencode(Path(sys.executable).parent / "python")
    for script in scripts:
        twin = python.parent / script.name
        if os.path.lexists(twin) or not (script.is_file() and os.access(script, os.R_OK)):
            continue
        with script.open("rb") as file:
            start = file.read(len(interpreter) + 40)
        if start.startswith(b"#!") and interpreter in start:
            twin.write_bytes(script.read_bytes().replace(interpreter, os.fsencode(python), 1))
            shutil.copymode(script, twin)
        elif sys.prefix != sys.base_prefix:  # Outside a virtual environment, PATH still has it.
            _link(twin, script)
