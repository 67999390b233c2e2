"""Choose which of a project's files the scratch copy takes, and which it only links to."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from pytest_error_triage.system import git
from pytest_error_triage.system.layout import is_environment

NEVER_TAKEN = {".git", ".hg", ".triage", ".tox", ".nox", "__pycache__", ".coverage"}
NEVER_TAKEN |= {".pytest_cache", ".mypy_cache", ".ruff_cache"}
#: An ignored folder, or one outside the project, is left out if it has more entries than this.
MOST_ENTRIES = 10_000
#: Ignored files are copied up to so many bytes in all. The largest beyond that are linked to.
MOST_BYTES = 100_000_000
#: Links become copies before native code runs, up to so many bytes in all. The rest are removed.
MOST_BYTES_FOR_NATIVE_CODE = 1_000_000_000
_SECRET = re.compile(
    r"(^|/)(\.env[^/]*|\.?(secrets?|credentials?)\b.*|id_(rsa|ed25519)|\.netrc|\.pypirc|\.npmrc)$"
    r"|\.(env|pem|key|p12|pfx)$",
    re.IGNORECASE,
)
#: Code is always copied, because it finds its neighbours through its own real path.
_CODE = (".py", ".so", ".pyd")


class Selection:
    """Sorts the files under a real path. Each is named from it, and a folder with a final slash."""

    def __init__(self, root: Path, temporary: Path) -> None:
        """The copy goes to `temporary`, which is skipped, should it lie in the project."""
        self.taken: list[str] = []
        #: Those of them that are not in git, and are bulky or may hold a secret.
        self.linked: set[str] = set()
        #: Those of the linked that are too large to be copied in case native code writes to them.
        self.huge: set[str] = set()
        #: The folders with too many files, and the folders of installed packages.
        self.left_out: list[str] = []
        self._root, self._temporary = root, temporary
        listed = git.ask(root, "ls-files", "-zoi", "--exclude-standard", "--directory")
        self._in_git = listed is not None
        self._ignored = {path.rstrip("/") for path in _paths(listed)}
        #: The files that git ignores, and those behind a link.
        self._extras: list[str] = []
        self._take("")
        self._link_extras()
        self._take_neighbours()

    def _take(self, folder: str) -> None:
        for path in self._entries(folder, (self._temporary,)):
            if path.rstrip("/") in self._ignored or (self._root / path).is_symlink():
                self._take_extra(path)
                continue
            self.taken.append(path)
            if path.endswith("/"):
                self._take(path)
            elif not self._in_git and _is_secret(path):
                self.linked.add(path)

    def _take_extra(self, top: str) -> None:
        paths = list(islice(self._walk(top, (self._temporary,)), MOST_ENTRIES + 1))
        if len(paths) > MOST_ENTRIES:
            self.left_out.append(top)
        else:
            self.taken += paths
            self._extras += filter(self._is_file, paths)

    def _link_extras(self) -> None:
        total = 0
        for size, path in sorted(((self._root / p).stat().st_size, p) for p in self._extras):
            total += size
            if _is_secret(path) or (total > MOST_BYTES and not path.endswith(_CODE)):
                self.linked.add(path)
                if total > MOST_BYTES_FOR_NATIVE_CODE:
                    self.huge.add(path)

    def _take_neighbours(self) -> None:
        """Add the rest of the checkout, where the project is one folder of it."""
        root, top = self._root, git.top_of(self._root)
        if top is None or top == root:
            return
        beside = _paths(git.ask(root, "ls-files", "-z", ":/"))
        # New and built modules belong to the packages there. Other untracked files may be anything.
        untracked = _paths(git.ask(root, "ls-files", "-zo", "--directory", ":/"))
        beside += [path for path in untracked if path.endswith(_CODE)]
        beside = [path for path in beside if path.startswith("../")]
        if len(beside) > MOST_ENTRIES:
            beside = [path for path in beside if re.fullmatch(r"(\.\./)+[^/]+", path)]
            self.left_out.append("the folders beside the project")
        for depth in range(1, len(root.parts) - len(top.parts) + 1):
            dotenv = "../" * depth + ".env"
            if dotenv not in beside:
                beside.append(dotenv)
                self.linked.add(dotenv)
        self.taken += filter(self._is_file, beside)

    def _is_file(self, path: str) -> bool:
        return os.path.isfile(self._root / path)  # noqa: PTH113 (never raises)

    def _walk(self, path: str, behind: tuple[Path, ...]) -> Iterator[str]:
        yield path
        if path.endswith("/"):
            behind = (*behind, (self._root / path).resolve())
            for inner in self._entries(path, behind):
                yield from self._walk(inner, behind)

    def _entries(self, folder: str, behind: tuple[Path, ...]) -> Iterator[str]:
        """List a folder. A link within the project counts as a file, and a loop is skipped."""
        root = self._root
        if not os.access(root / folder, os.R_OK | os.X_OK):
            return
        for entry in sorted((root / folder).iterdir()):
            path = folder + entry.name
            if entry.name in NEVER_TAKEN:
                continue
            if entry.is_file() or (entry.is_symlink() and leads_into(root, entry)):
                yield path
            elif entry.is_dir() and is_environment(entry):
                self.left_out.append(f"{path}/")
            elif entry.is_dir():
                real = entry.resolve()
                if real not in behind and not root.is_relative_to(real):
                    yield f"{path}/"


def ignored_among(root: Path, paths: list[str]) -> set[str]:
    """Pick the files that git ignores, or would if they existed."""
    listed = os.fsencode("\0".join(paths))
    return set(_paths(git.ask(root, "check-ignore", "-z", "--stdin", stdin=listed)))


def leads_into(root: Path, link: Path) -> bool:
    return Path(os.path.realpath(link)).is_relative_to(root)


def _paths(listed: bytes | None) -> list[str]:
    return list(filter(None, os.fsdecode(listed or b"").split("\0")))


def _is_secret(path: str) -> bool:
    return bool(_SECRET.search(path)) and not path.endswith((*_CODE, "/"))
