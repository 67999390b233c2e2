"""A copy of the project in which changes are tried."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from pytest_error_triage.experiment import redirect
from pytest_error_triage.experiment.edits import Change, Changes, content
from pytest_error_triage.fixers.paths import is_environment

_NOT_COPIED = {".git", ".hg", ".triage", ".tox", ".nox", "__pycache__", ".coverage"}
_NOT_COPIED |= {".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"}
#: A link may lead to a whole disk. Beyond this many files behind links, the rest is left out.
MOST_LINKED_FILES = 5000


def _stamp(file: Path) -> tuple[int, ...]:
    status = file.lstat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Scratch:
    def __init__(self, project: Path, folder: Path) -> None:
        self.project = Path(os.path.realpath(project))
        folder = Path(os.path.realpath(folder))
        self.root = folder / "copy" / (self.project.name or "project")
        #: Where packages are installed on trial.
        self.packages = folder / "packages"
        self._hooks = folder / "hooks"
        self._hooks.mkdir()
        shutil.copyfile(redirect.__file__, self._hooks / "sitecustomize.py")
        self._linked = 0
        self._originals: dict[str, tuple[int, ...]] = {}
        self._stamps: dict[str, tuple[int, ...]] = {}
        self._shown: Changes = {}
        for path in self._files(self.project, "", (folder,)):
            self._copy(path)
        self._folders = {folder for folder, _, _ in os.walk(self.root)}

    @property
    def env(self) -> dict[str, str]:
        path = (str(self._hooks), os.environ.get("PYTHONPATH"), str(self.packages))
        return {
            "PYTHONPATH": os.pathsep.join(filter(None, path)),
            # Cached bytecode would outlive an edit that keeps a file's size within one second.
            "PYTHONDONTWRITEBYTECODE": "1",
            "PWD": str(self.root),
            redirect.PROJECT: str(self.project),
            redirect.COPY: str(self.root),
        }

    @property
    def env_without_packages(self) -> dict[str, str]:
        return self.env | {"PYTHONPATH": self.env["PYTHONPATH"].rpartition(os.pathsep)[0]}

    def _files(self, folder: Path, prefix: str, behind: tuple[Path, ...]) -> Iterator[str]:
        (self.root / prefix).mkdir(parents=True, exist_ok=True)
        for entry in sorted(folder.iterdir()) if os.access(folder, os.R_OK) else ():
            real = Path(os.path.realpath(entry))
            inside = real.is_relative_to(self.project)
            loops = real in behind or self.project.is_relative_to(real)
            self._linked += not inside
            if entry.name in _NOT_COPIED or (not inside and self._linked > MOST_LINKED_FILES):
                continue
            if entry.is_file() or (entry.is_symlink() and inside):
                yield prefix + entry.name
            elif entry.is_dir() and not (is_environment(entry) or loops):
                yield from self._files(entry, f"{prefix}{entry.name}/", (*behind, real))

    def _copy(self, path: str) -> None:
        """A link stays a link only if it can stay inside the copy."""
        original, twin = self.project / path, self.root / path
        real = Path(os.path.realpath(original))
        twin.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._originals.setdefault(path, _stamp(original))
            if original.is_symlink() and real.is_relative_to(self.project):
                twin.symlink_to(self.root / real.relative_to(self.project))
            else:
                shutil.copy2(original, twin)
        except (FileNotFoundError, PermissionError):
            return  # The tests could not read it in the project either.
        self._stamps[path] = _stamp(twin)

    def _touched(self) -> list[str]:
        """Every file that has been written, made or deleted since the copy was last set."""
        found = {}
        for folder, folders, names in os.walk(self.root):
            for name in (*names, *(f for f in folders if Path(folder, f).is_symlink())):
                file = Path(folder, name)
                found[file.relative_to(self.root).as_posix()] = _stamp(file)
        return sorted(p for p in {*found, *self._stamps} if found.get(p) != self._stamps.get(p))

    def show(self, changes: Changes) -> None:
        """Make the copy the project with these changes, and with nothing that a run left."""
        paths = sorted({*self._touched(), *self._shown, *changes})
        for path in paths:
            self._stamps.pop(path, None)
            twin = self.root / path
            if twin.is_symlink() or not twin.is_dir():
                twin.unlink(missing_ok=True)
        for folder, _, _ in os.walk(self.root, topdown=False):
            if folder not in self._folders and not any(Path(folder).iterdir()):
                Path(folder).rmdir()
        for path in paths:
            twin = self.root / path
            if path not in changes:
                if path in self._originals:
                    self._copy(path)
            elif (data := changes[path].after) is not None:
                twin.parent.mkdir(parents=True, exist_ok=True)
                twin.write_bytes(data)
                if (self.project / path).is_file():
                    shutil.copymode(self.project / path, twin)
                self._stamps[path] = _stamp(twin)
        self._shown = changes

    def edits(self) -> dict[str, Change]:
        """What was done to the copy since `show`. Raises ValueError if that cannot be applied."""
        found = {}
        for path in self._touched():
            if not _NOT_COPIED.isdisjoint(path.split("/")):
                continue
            if (self.root / path).is_symlink():
                raise ValueError(f"it makes {path} a link")
            if self.is_stale(path):
                raise ValueError(f"{path} has changed in the project since it was copied")
            shown = self._shown.get(path)
            change = Change(
                shown.after if shown else content(self.project / path), content(self.root / path)
            )
            if change.before != change.after:
                found[path] = change
        return found

    def is_stale(self, path: str) -> bool:
        original = self.project / path
        return (_stamp(original) if os.path.lexists(original) else None) != self._originals.get(
            path
        )
