"""Keep a copy of the project in a temporary folder, and set it to any changes."""

from __future__ import annotations

import glob
import json
import os
import posixpath
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath

from pytest_error_triage.experiment import escapes, link_guard, redirect
from pytest_error_triage.experiment.installed import installed_twins
from pytest_error_triage.experiment.scratch_files import (
    NEVER_TAKEN,
    Selection,
    ignored_among,
    leads_into,
)
from pytest_error_triage.experiment.supervisor import GRACE
from pytest_error_triage.experiment.world import Observation, World
from pytest_error_triage.model.codec import masked
from pytest_error_triage.system import git
from pytest_error_triage.system.edits import Change, Changes, content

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
def scratch_copy(root: Path, after_each: Callable[[], object] = lambda: None) -> Iterator[Scratch]:
    """Copy the project to a temporary folder, which goes when the block or the process ends.

    `after_each` is called for each file, and may raise to stop a copy that takes too long.
    """
    folder = tempfile.TemporaryDirectory(prefix="triage-", ignore_cleanup_errors=True)
    remover = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _REMOVER, folder.name],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    with remover, folder:
        yield Scratch(root, Path(folder.name), after_each)


def _stamp(file: Path) -> tuple[int, ...]:
    status = file.lstat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Scratch:
    """A copy of the project. Get one from `scratch_copy`."""

    def __init__(
        self, project: Path, folder: Path, after_each: Callable[[], object] = lambda: None
    ) -> None:
        self.project = Path(os.path.realpath(project))
        self._folder = folder = Path(os.path.realpath(folder))
        self._checkout = git.top_of(self.project) or self.project
        self._top = folder / "copy" / (self._checkout.name or "project")
        self.root = self._top / self.project.relative_to(self._checkout)
        #: Where packages are installed on trial.
        self.packages = folder / "packages"
        self._hooks = folder / "hooks"
        self._hooks.mkdir()
        shutil.copyfile(redirect.__file__, self._hooks / "sitecustomize.py")
        shutil.copyfile(link_guard.__file__, self._hooks / f"{redirect.LINKS}.py")
        shutil.copyfile(escapes.__file__, self._hooks / f"{redirect.ESCAPES}.py")
        #: By path: each file as it was in the project when it was copied, and as the copy has it.
        self._originals: dict[str, tuple[int, ...]] = {}
        self._stamps: dict[str, tuple[int, ...]] = {}
        self._shown: Changes = {}
        #: By path, the installed twins of the project's packages that the copy stands in for.
        self.installed: dict[str, Path] = {}

        chosen = Selection(self.project, folder)
        #: The folders that the copy lacks.
        self.left_out = chosen.left_out
        #: The files that are kept from an external fixer, and those of them that are still links.
        self._private, self._linked = frozenset(chosen.linked), chosen.linked
        self._huge = chosen.huge
        self._folders = {self.root}
        self.root.mkdir(parents=True)
        for path in chosen.taken:
            if path.endswith("/"):
                self._folders.add(self.root / path)
                (self.root / path).mkdir(parents=True, exist_ok=True)
            else:
                self._restore(path)
            after_each()
        self._lend_history()
        self._write_plan([])

    @property
    def env(self) -> dict[str, str]:
        """The variables under which a Python process uses the copy in place of the project."""
        path = (self.env_without_packages["PYTHONPATH"], str(self.packages))
        return self.env_without_packages | {"PYTHONPATH": os.pathsep.join(path)}

    @property
    def env_without_packages(self) -> dict[str, str]:
        path = (str(self._hooks), os.environ.get("PYTHONPATH"))
        return {
            "PYTHONPATH": os.pathsep.join(filter(None, path)),
            "PYTHONPYCACHEPREFIX": "",  # Bytecode stays beside its source, where `show` finds it.
            "PWD": str(self.root),
            redirect.PROJECT: str(self._checkout),
            redirect.COPY: str(self._top),
        }

    def moved_in(self, world: World) -> World:
        """Give the same world in the copy."""
        invocation, tests = world.invocation, world.tests
        # The tests of a conftest.py are those under its folder, unless the user chose others.
        folders = [posixpath.dirname(name) for name in tests or () if name.endswith("conftest.py")]
        if tests and folders:
            tests = (*tests, *folders) if all(folders) and not invocation.selection else None
        cwd = Path(os.path.normpath(self.root / invocation.cwd))
        if PurePath(invocation.cwd).is_absolute() or not cwd.is_relative_to(self._top):
            # Its paths would lead back to the project itself, so they are named in full.
            start = self.project / invocation.cwd
            selection = []
            for word in invocation.selection:
                selection.append(word if word.startswith("-") else os.path.normpath(start / word))
            invocation = invocation._replace(cwd=".", selection=tuple(selection))
        inside = re.compile(re.escape(str(self.project)) + r"(?![\w.-])")

        def in_copy(words: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(inside.sub(lambda _: str(self.root), word) for word in words)

        invocation = invocation._replace(
            options=in_copy(invocation.options), selection=in_copy(invocation.selection)
        )
        env = {**self.env, **world.env}
        return world._replace(root=self.root, invocation=invocation, tests=tests, env=env)

    def moved_out(self, seen: Observation, temporary: str) -> Observation:
        """Make the errors of a run name the project, and the usual temporary folder."""

        def in_project(text: str) -> str:
            text = text.replace(temporary, tempfile.gettempdir())
            return text.replace(str(self._top), str(self._checkout))

        records = {nodeid: masked(record, in_project) for nodeid, record in seen.records.items()}
        return seen._replace(records=records, output=in_project(seen.output))

    def stand_in_for_installed(self) -> None:
        """From now on, have the tests import the copy where they import an installed project.

        tox and nox install it, and a change to its source would then change nothing that runs.
        """
        self.installed = installed_twins(self.project, self._originals)

    def replace_links(self) -> None:
        """Leave no way from the copy to the project, before a program that may write runs there."""
        for path in self._linked & self._stamps.keys():
            link_guard.replace_link(self.root / path)

    def escaped(self) -> str:
        """Name a program that a run has started in a way that does not lead it to the copy."""
        return os.fsdecode(content(self._hooks / escapes.ESCAPED) or b"")

    def path_of(self, real_path: str) -> str:
        """Name a file in the copy from the root. Give "" for any other."""
        if not Path(real_path).is_relative_to(self._top):
            return ""
        return os.path.relpath(real_path, self.root).replace(os.sep, "/")

    def holds(self, path: str) -> bool:
        """Tell whether a path from the root lies inside the copy."""
        return self._place(path).is_relative_to(self._top)

    def show(self, changes: Changes, *, links: bool = True) -> None:
        """Make the copy the project with these changes, and with nothing that a run left.

        Without `links`, it lacks the files outside git that are bulky or may hold a secret.
        """
        for path in changes:
            if not self.holds(path):
                raise ValueError(f"{path} is outside the copy")
        withheld = frozenset() if links else self._private
        touched = self._touched()
        # A link that one run had to copy, the next would copy again.
        self._linked -= {path for path in touched if (self.root / path).exists()}
        stale = {*touched, *self._shown, *changes, *withheld}
        stale |= self._private - self._stamps.keys()
        for path in stale:
            self._remove(path)
        deleted = [path for path, change in changes.items() if change.after is None]
        self._remove_empty_folders(deleted)
        for path in sorted(stale):
            if path in changes:
                self._write(path, changes[path].after)
            elif path in self._originals and path not in withheld:
                self._restore(path)
        self._write_plan(deleted)
        self._shown = changes

    def edits(self) -> dict[str, Change]:
        """Return the edits since `show`, or raise ValueError if they cannot be applied."""
        touched = [path for path in self._touched() if NEVER_TAKEN.isdisjoint(path.split("/"))]
        # A tool's own log or cache is no edit. A module is one, since a test may import it.
        others = [path for path in touched if not path.endswith(".py")]
        ignored = ignored_among(self.project, others)
        found = {}
        for path in touched:
            if path in ignored or ".hypothesis" in path.split("/"):
                continue
            if (self.root / path).is_symlink():
                raise ValueError(f"it makes {path} a link")
            if self._is_stale(path):
                raise ValueError(f"{path} has changed in the project since it was copied")
            shown = self._shown.get(path)
            before = shown.after if shown else content(self.project / path)
            after = content(self.root / path)
            if before != after:
                found[path] = Change(before, after)
        return found

    def _write_plan(self, deleted: list[str]) -> None:
        gone = [os.path.normpath(self.project / path) for path in deleted]
        installed = {}
        for source, twin in self.installed.items():
            installed[str(twin)] = str(self._place(source))
            for path in map(PurePath, deleted):
                if path.is_relative_to(source):
                    gone.append(str(twin / path.relative_to(source)))
        links = [str(self._place(path)) for path in self._linked]
        huge = sorted(str(self._place(path)) for path in self._huge)
        plan = {"deleted": gone, "links": links, "huge": huge, "installed": installed}
        (self._hooks / redirect.PLAN).write_text(json.dumps(plan), encoding="utf-8")

    def _lend_history(self) -> None:
        """Give the copy a repository of its own, for the code that asks git for a version.

        It borrows the project's objects, and has no remote and no hook.
        """
        history = self._top / ".git"
        clone = ("clone", "--quiet", "--mirror", "--shared", "--template=")
        if git.top_of(self.project) is None:
            return
        if git.run(
            self._folder, *clone, str(self._checkout), str(history), protocol="file"
        ).returncode:
            return
        config = ("config", "--file", str(history / "config"))
        git.ask(self._folder, *config, "--remove-section", "remote.origin")
        git.ask(self._folder, *config, "core.bare", "false")
        index = git.ask_text(self._checkout, "rev-parse", "--git-path", "index")
        with suppress(OSError):  # Nothing has been added yet.
            shutil.copyfile(self._checkout / index, history / "index")

    def _place(self, path: str) -> Path:
        return Path(os.path.normpath(self.root / path))

    def _restore(self, path: str) -> None:
        """Put a project's file into the copy. Its own links stay links only inside the copy."""
        original, twin = self.project / path, self.root / path
        twin.parent.mkdir(parents=True, exist_ok=True)
        # The tests could not read such a file in the project either.
        with suppress(FileNotFoundError, PermissionError):
            self._originals.setdefault(path, _stamp(original))
            if original.is_symlink() and leads_into(self.project, original):
                target = os.path.relpath(os.path.realpath(original), self.project)
                twin.symlink_to(self.root / target)
            elif path in self._linked:
                with suppress(OSError):  # Windows lets few users make links.
                    twin.symlink_to(os.path.normpath(original))
            else:
                shutil.copy2(original, twin)
            self._stamps[path] = _stamp(twin)

    def _write(self, path: str, data: bytes | None) -> None:
        if data is None:
            return
        twin = self.root / path
        twin.parent.mkdir(parents=True, exist_ok=True)
        twin.write_bytes(data)
        if (self.project / path).is_file():
            shutil.copymode(self.project / path, twin)
        self._stamps[path] = _stamp(twin)

    def _remove(self, path: str) -> None:
        self._stamps.pop(path, None)
        twin = self.root / path
        if twin.is_symlink() or twin.is_file():
            twin.unlink()
        if twin.suffix == ".py":
            # Cached bytecode would outlive an edit that keeps a file's size within one second.
            for cached in twin.parent.glob(f"__pycache__/{glob.escape(twin.stem)}.*"):
                cached.unlink()

    def _remove_empty_folders(self, deleted: list[str]) -> None:
        """Remove those that a run made, and those that would pass for a namespace package."""
        emptied = {folder for path in deleted for folder in self._place(path).parents}
        kept = (self._folders - emptied) | {self.root}
        for folder, _ in reversed(list(self._walk())):
            if folder not in kept and all(e.name == "__pycache__" for e in folder.iterdir()):
                shutil.rmtree(folder)

    def _walk(self) -> Iterator[tuple[Path, list[str]]]:
        """Give each folder with its files and links, but no bytecode and no history."""
        for name, folders, files in os.walk(self._top):
            folder = Path(name)
            skipped = {"__pycache__", ".git"} if folder == self._top else {"__pycache__"}
            folders[:] = [inner for inner in folders if inner not in skipped]
            yield folder, files + [inner for inner in folders if (folder / inner).is_symlink()]

    def _touched(self) -> list[str]:
        """Return every file that has been written, made or deleted since the copy was last set."""
        found = {}
        for folder, names in self._walk():
            prefix = os.path.relpath(folder, self.root).replace(os.sep, "/") + "/"
            for name in names:
                found[prefix.removeprefix("./") + name] = _stamp(folder / name)
        return sorted(p for p in {*found, *self._stamps} if found.get(p) != self._stamps.get(p))

    def _is_stale(self, path: str) -> bool:
        original = self.project / path
        stamp = _stamp(original) if os.path.lexists(original) else None
        return stamp != self._originals.get(path)
