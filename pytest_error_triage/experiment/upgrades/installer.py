"""Install single versions of packages into the user's cache folder, with uv or else with pip."""

from __future__ import annotations

import os
import shutil
import sys
import sysconfig
import tempfile
from importlib.util import find_spec
from pathlib import Path

from packaging.utils import canonicalize_version

from pytest_error_triage.experiment import processes
from pytest_error_triage.experiment.lab import Lab, OutOfBudget
from pytest_error_triage.experiment.upgrades.environment import Installed, installed_in
from pytest_error_triage.model import digest
from pytest_error_triage.system.dependencies.indexes import Search, search_for
from pytest_error_triage.system.dependencies.requirements import IndexOptions
from pytest_error_triage.text.phrases import duration, one_line

#: Seconds that one package may take, which may have to be built.
INSTALL_SECONDS = 900
#: These would hold a package at the version that it has now.
_NO_CONSTRAINTS = {"PIP_CONSTRAINT": os.devnull, "UV_CONSTRAINT": "", "UV_OVERRIDE": ""}


class CannotInstall(Exception):
    """Its text says why, to follow a colon."""


def cache_folder() -> Path:
    usual = Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")
    named = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_CACHE_HOME", "")
    top = Path(named) if Path(named).is_absolute() else usual
    return Path(os.path.realpath(top / "pytest-error-triage" / "packages"))


class Installer:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._uv = shutil.which("uv") or shutil.which("uv", path=sysconfig.get_path("scripts"))
        self.name = "uv" if self._uv else "pip"

    def get(self, name: str, version: str, indexes: IndexOptions = ()) -> Installed:
        """Give one version of a package, without what it requires. Raise CannotInstall."""
        search = search_for(self._lab.root, indexes, with_uv=bool(self._uv))
        # Another index may hold other code under the same name and version.
        key = digest(sysconfig.get_config_var("SOABI"), sysconfig.get_platform(), search.places)
        target = cache_folder() / f"{name}-{version}-{sys.implementation.cache_tag}-{key}"
        try:
            _make_private(target.parent)
            if not _find(target, name, version):
                self._install(name, version, search, target)
        except OSError as error:
            raise CannotInstall(str(error)) from error
        found = _find(target, name, version)
        if found is None:
            raise CannotInstall(f"{target} is damaged; delete it")
        return found

    def _install(self, name: str, version: str, search: Search, target: Path) -> None:
        self._lab.progress(f"installing {name} {version}")
        # It gets its name only when it is whole, so a kill leaves nothing that would be used.
        with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as folder:
            draft = Path(folder, "packages")
            arguments = ["--no-deps", "--quiet", f"--target={draft}", f"{name}=={version}"]
            env = {**search.environ, **_NO_CONSTRAINTS, "UV_NO_WRAP": "1"}
            self._run([*self._command(), *search.options, *arguments], env, Path(folder, "output"))
            if not _find(draft, name, version):
                raise CannotInstall(f"{self.name} installed another version in its place")
            try:
                draft.rename(target)
            except OSError:
                if not target.exists():  # Otherwise another run was quicker.
                    raise

    def _command(self) -> list[str]:
        if self._uv:
            # A link would lead into uv's own cache, which the user may empty.
            options = [f"--python={sys.executable}", "--link-mode=copy"]
            return [self._uv, "pip", "install", *options]
        if not find_spec("pip"):
            raise CannotInstall("this environment has neither uv nor pip")
        options = ["--no-user", "--no-compile", "--no-input", "--disable-pip-version-check"]
        return [sys.executable, "-m", "pip", "install", *options]

    def _run(self, command: list[str], env: dict[str, str], printed: Path) -> None:
        limit = min(INSTALL_SECONDS, self._lab.seconds_left)
        with printed.open("wb") as output:
            # uv looks for the project's settings from its working folder.
            root = self._lab.root
            process = processes.start(command, output=output, env=env, cwd=root, grace=0)
            status = processes.wait(process, limit)
        if status is None and limit < INSTALL_SECONDS:
            raise OutOfBudget
        if status is None:
            raise CannotInstall(f"{self.name} was stopped after {duration(limit)}")
        if status:
            raise CannotInstall(f"{self.name} said: {one_line(processes.end_of(printed), 240)}")


def _make_private(cache: Path) -> None:
    """Keep others out of the cache, since the code in it is run."""
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    if os.name != "nt" and cache.stat().st_uid != os.getuid():
        raise CannotInstall(f"{cache} belongs to another user; set XDG_CACHE_HOME")
    cache.chmod(0o700)


def _find(folder: Path, name: str, version: str) -> Installed | None:
    for found in installed_in(folder):
        given = found.metadata.version or ""
        # An index may answer 2.1 with 2.1+cpu, which is another build.
        if found.name == name and canonicalize_version(given) == canonicalize_version(version):
            return found
    return None
