"""Copy the project to a temporary folder, and run its tests there with changes."""

from __future__ import annotations

import os
import posixpath
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath

from pytest_error_triage.experiment import child, redirect
from pytest_error_triage.experiment.child import Observation
from pytest_error_triage.experiment.edits import Change, Changes, content
from pytest_error_triage.fixers.paths import is_environment
from pytest_error_triage.model import Invocation
from pytest_error_triage.model.codec import masked

#: A bad change can loop for ever. A run may take this long, or ten times the recorded one.
SOME_TESTS_SECONDS, ALL_TESTS_SECONDS = 600, 3600
_NOT_COPIED = {".git", ".hg", ".triage", ".tox", ".nox", "__pycache__", ".coverage"}
_NOT_COPIED |= {".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"}
#: A link may lead to a whole disk. Beyond this many files behind links, the rest is left out.
MOST_LINKED_FILES = 5000


@contextmanager
def scratch_copy(root: Path) -> Iterator[Scratch]:
    """Copy the project to a temporary folder, and delete the copy however the block ends."""
    with tempfile.TemporaryDirectory(prefix="triage-", ignore_cleanup_errors=True) as folder:
        yield Scratch(root, Path(folder))


def _stamp(file: Path) -> tuple[int, ...]:
    status = file.lstat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Scratch:
    """A copy of the project. Get one from `scratch_copy`."""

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

    def run(
        self,
        changes: Changes,
        invocation: Invocation,
        tests: Sequence[str] | None = None,
        *,
        selection: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        progress: Callable[[int], object] | None = None,
    ) -> Observation:
        """Run `tests` on the project with these changes, and with no others.

        Without `tests`, run what `selection` chooses from the root, or else the invocation's
        own tests. The records name the project's paths, not the copy's.
        """
        self.show(changes)
        project, copy = str(self.project), str(self.root)
        # The tests of a conftest.py are those under its folder, unless the user chose others.
        folders = [posixpath.dirname(t) for t in tests or () if t.endswith("conftest.py")]
        if tests and folders:
            tests = [*tests, *folders] if all(folders) and not invocation.selection else None
        if PurePath(invocation.cwd).is_absolute() or invocation.cwd.startswith(".."):
            # Its paths would lead back to the project itself.
            invocation = invocation._replace(cwd=".", selection=())
        if selection and tests is None:
            invocation = invocation._replace(cwd=".", selection=tuple(selection))
        inside = re.compile(re.escape(project) + r"(?![\w.-])")
        invocation = invocation._replace(
            options=tuple(inside.sub(lambda _: copy, word) for word in invocation.options),
            selection=tuple(inside.sub(lambda _: copy, word) for word in invocation.selection),
        )
        limit = max(SOME_TESTS_SECONDS if tests else ALL_TESTS_SECONDS, 10 * invocation.seconds)
        seen = child.observe(
            self.root,
            invocation,
            tests,
            env={**self.env, **(env or {})},
            timeout=limit,
            progress=progress,
        )
        records = {
            nodeid: masked(record, lambda text: text.replace(copy, project))
            for nodeid, record in seen.records.items()
        }
        # pytest also reports after an interrupt or an internal error, with tests left out.
        finished = seen.status in (0, 1, 5) or (seen.status == 4 and bool(records))
        return seen._replace(records=records, complete=seen.complete and finished)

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
        """Copy a file. A link stays a link only if it can stay inside the copy."""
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
        """Return every file that has been written, made or deleted since the copy was last set."""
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
        """Return the edits since `show`, or raise ValueError if they cannot be applied."""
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
