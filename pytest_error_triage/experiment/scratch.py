"""Copy the project to a temporary folder, and run its tests there with changes."""

from __future__ import annotations

import os
import posixpath
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any

from pytest_error_triage.experiment import child, redirect
from pytest_error_triage.experiment.child import Observation
from pytest_error_triage.experiment.edits import Change, Changes, content
from pytest_error_triage.experiment.scratch_files import NEVER_TAKEN, leads_into, select
from pytest_error_triage.experiment.supervisor import GRACE
from pytest_error_triage.model import Invocation
from pytest_error_triage.model.codec import masked
from pytest_error_triage.system import git

#: A bad change can loop for ever. A run may take this long, or ten times the recorded one.
SOME_TESTS_SECONDS, ALL_TESTS_SECONDS = 600, 3600
#: Waits for its input to close, which the system does however we die. The second round is for
#: what the tests write while they are being stopped.
_REMOVER = f"""
import os, shutil, sys, time
sys.stdin.read()
if os.path.exists(sys.argv[1]):
    shutil.rmtree(sys.argv[1], ignore_errors=True)
    time.sleep({GRACE + 1})
    shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


@contextmanager
def scratch_copy(root: Path) -> Iterator[Scratch]:
    """Copy the project to a temporary folder, which goes when the block or the process ends."""
    folder = tempfile.TemporaryDirectory(prefix="triage-", ignore_cleanup_errors=True)
    remover = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _REMOVER, folder.name],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    with remover, folder:
        yield Scratch(root, Path(folder.name))


def _stamp(file: Path) -> tuple[int, ...]:
    status = file.lstat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Scratch:
    """A copy of the project. Get one from `scratch_copy`."""

    def __init__(self, project: Path, folder: Path) -> None:
        self.project = Path(os.path.realpath(project))
        folder = Path(os.path.realpath(folder))
        top = git.top_of(self.project) or self.project
        self._top = folder / "copy" / (top.name or "project")
        self.root = self._top / self.project.relative_to(top)
        #: Where packages are installed on trial.
        self.packages = folder / "packages"
        self._hooks = folder / "hooks"
        self._hooks.mkdir()
        shutil.copyfile(redirect.__file__, self._hooks / "sitecustomize.py")
        self._originals: dict[str, tuple[int, ...]] = {}
        self._stamps: dict[str, tuple[int, ...]] = {}
        self._shown: Changes = {}
        (self._hooks / redirect.DELETED).touch()
        chosen = select(self.project, folder)
        #: The folders that were too large to take.
        self.left_out = chosen.left_out
        self._linked = set(chosen.linked)
        self._folders = {self.root, *(self.root / p for p in chosen.copied if p.endswith("/"))}
        for made in self._folders:
            made.mkdir(parents=True, exist_ok=True)
        for path in (*chosen.copied, *chosen.linked):
            if not path.endswith("/"):
                self._restore(path)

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
            redirect.LINKED: "1" if self._linked else "",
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
        **options: Any,
    ) -> Observation:
        """Run `tests` on the project with these changes, and with no others.

        Without `tests`, run what `selection` chooses from the root, or else the invocation's
        own tests. `options` are those of `child.observe`. The records name the project's paths,
        not the copy's.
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
        options.setdefault("timeout", limit)
        seen = child.observe(
            self.root, invocation, tests, env={**self.env, **(env or {})}, **options
        )
        records = {
            nodeid: masked(record, lambda text: text.replace(copy, project))
            for nodeid, record in seen.records.items()
        }
        # pytest also reports after an interrupt or an internal error, with tests left out.
        finished = seen.status in (0, 1, 5) or (seen.status == 4 and bool(records))
        return seen._replace(records=records, complete=seen.complete and finished)

    def _restore(self, path: str) -> None:
        """Put a project's file into the copy. Its own links stay links only inside the copy."""
        original, twin = self.project / path, self.root / path
        twin.parent.mkdir(parents=True, exist_ok=True)
        # The tests could not read such a file in the project either.
        with suppress(FileNotFoundError, PermissionError):
            self._originals.setdefault(path, _stamp(original))
            if original.is_symlink() and leads_into(self.project, original):
                twin.symlink_to(
                    self.root / os.path.relpath(os.path.realpath(original), self.project)
                )
            elif path in self._linked:
                with suppress(OSError):  # Windows lets few users make links.
                    twin.symlink_to(os.path.normpath(original))
            else:
                shutil.copy2(original, twin)
            self._stamps[path] = _stamp(twin)

    def _touched(self) -> list[str]:
        """Return every file that has been written, made or deleted since the copy was last set."""
        found = {}
        for folder, folders, names in os.walk(self._top):
            for name in (*names, *(f for f in folders if Path(folder, f).is_symlink())):
                file = Path(folder, name)
                found[os.path.relpath(file, self.root).replace(os.sep, "/")] = _stamp(file)
        return sorted(p for p in {*found, *self._stamps} if found.get(p) != self._stamps.get(p))

    def show(self, changes: Changes, *, links: bool = True) -> None:
        """Make the copy the project with these changes, and with nothing that a run left.

        Without `links`, nothing in the copy leads to a file of the project's.
        """
        places = {path: Path(os.path.normpath(self.root / path)) for path in changes}
        if outside := [p for p, place in places.items() if not place.is_relative_to(self._top)]:
            raise ValueError(f"{outside[0]} is outside the copy")
        relinked = self._linked - self._stamps.keys() if links else self._linked
        paths = sorted({*self._touched(), *self._shown, *changes, *relinked})
        for path in paths:
            self._stamps.pop(path, None)
            twin = self.root / path
            if twin.is_symlink() or twin.is_file():
                twin.unlink()
        deleted = [path for path, change in changes.items() if change.after is None]
        # An emptied folder would still be importable, as a namespace package.
        emptied = {folder for path in deleted for folder in places[path].parents} - {self.root}
        kept = self._folders - emptied
        for folder in [Path(name) for name, _, _ in os.walk(self._top, topdown=False)]:
            if folder not in kept and not any(folder.iterdir()):
                folder.rmdir()
        for path in paths:
            twin = self.root / path
            if path not in changes:
                if path in self._originals and (links or path not in self._linked):
                    self._restore(path)
            elif (data := changes[path].after) is not None:
                twin.parent.mkdir(parents=True, exist_ok=True)
                twin.write_bytes(data)
                if (self.project / path).is_file():
                    shutil.copymode(self.project / path, twin)
                self._stamps[path] = _stamp(twin)
        (self._hooks / redirect.DELETED).write_bytes(os.fsencode("\0".join(deleted)))
        self._shown = changes

    def edits(self) -> dict[str, Change]:
        """Return the edits since `show`, or raise ValueError if they cannot be applied."""
        found = {}
        for path in self._touched():
            if not NEVER_TAKEN.isdisjoint(path.split("/")):
                continue
            if (self.root / path).is_symlink():
                raise ValueError(f"it makes {path} a link")
            if self._is_stale(path):
                raise ValueError(f"{path} has changed in the project since it was copied")
            shown = self._shown.get(path)
            change = Change(
                shown.after if shown else content(self.project / path), content(self.root / path)
            )
            if change.before != change.after:
                found[path] = change
        return found

    def _is_stale(self, path: str) -> bool:
        original = self.project / path
        stamp = _stamp(original) if os.path.lexists(original) else None
        return stamp != self._originals.get(path)
