"""Choose which of a project's files the scratch copy takes, and which it only links to."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.system import git
from pytest_error_triage.system.layout import is_environment

NEVER_TAKEN = {".git", ".hg", ".triage", ".tox", ".nox", "__pycache__", ".coverage"}
NEVER_TAKEN |= {".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"}
#: An ignored folder, or one outside the project, is left out if it has more entries than this.
MOST_ENTRIES = 10_000
#: An ignored file or folder that is larger is linked to, file by file.
MOST_BYTES = 2_000_000
_SECRET = re.compile(
    r"(^|/)(\.env[^/]*|\.?(secrets?|credentials?)\b.*|id_(rsa|ed25519)|\.netrc|\.pypirc|\.npmrc)$"
    r"|\.(env|pem|key|p12|pfx)$",
    re.IGNORECASE,
)
#: Code is always copied, because it finds its neighbours through its own real path.
_CODE = (".py", ".so", ".pyd")


class Selection(NamedTuple):
    """Paths from the root. A folder's ends in a slash."""

    copied: list[str]
    linked: list[str]
    left_out: list[str]


def select(root: Path, temporary: Path) -> Selection:
    """Sort the files under a real path. `temporary` is skipped, should it lie in the project."""
    listed = git.ask(root, "ls-files", "-zoi", "--exclude-standard", "--directory")
    ignored = {path.rstrip("/") for path in os.fsdecode(listed or b"").split("\0")}
    found = Selection([], [], [])

    def take(folder: str) -> None:
        for path in _entries(root, folder, (temporary,)):
            if path.rstrip("/") in ignored or (root / path).is_symlink():
                take_sparingly(path)
            elif path.endswith("/"):
                found.copied.append(path)
                take(path)
            else:
                secret = listed is None and _SECRET.search(path)
                (found.linked if secret and not path.endswith(_CODE) else found.copied).append(path)

    def take_sparingly(top: str) -> None:
        paths = list(islice(_walk(root, top, (temporary,)), MOST_ENTRIES + 1))
        if len(paths) > MOST_ENTRIES:
            found.left_out.append(top)
            return
        files = {path for path in paths if os.path.isfile(root / path)}  # noqa: PTH113 (never raises)
        large = sum((root / path).stat().st_size for path in files) > MOST_BYTES
        for path in paths:
            link = path in files and (large or _SECRET.search(path)) and not path.endswith(_CODE)
            (found.linked if link else found.copied).append(path)

    take("")
    _take_neighbours(root, found)
    return found


def _take_neighbours(root: Path, found: Selection) -> None:
    """Add what tests read through `..` where the project is one folder of a checkout."""
    top = git.top_of(root)
    if top is None or top == root:
        return
    tracked = os.fsdecode(git.ask(root, "ls-files", "-z", ":/") or b"").split("\0")
    outside = [path for path in tracked if path.startswith("../")]
    if len(outside) > MOST_ENTRIES:
        outside = [path for path in outside if re.fullmatch(r"(\.\./)+[^/]+", path)]
        found.left_out.append("the folders beside the project")
    found.copied.extend(path for path in outside if os.path.isfile(root / path))  # noqa: PTH113
    above = ("../" * depth + ".env" for depth in range(1, len(root.parts) - len(top.parts) + 1))
    found.linked.extend(path for path in above if path not in outside and (root / path).is_file())


def _walk(root: Path, path: str, behind: tuple[Path, ...]) -> Iterator[str]:
    yield path
    if path.endswith("/"):
        behind = (*behind, (root / path).resolve())
        for inner in _entries(root, path, behind):
            yield from _walk(root, inner, behind)


def _entries(root: Path, folder: str, behind: tuple[Path, ...]) -> Iterator[str]:
    """List a folder. A link within the project counts as a file, and one that loops is skipped."""
    readable = os.access(root / folder, os.R_OK | os.X_OK)
    for entry in sorted((root / folder).iterdir()) if readable else ():
        if entry.name in NEVER_TAKEN:
            continue
        if entry.is_file() or (entry.is_symlink() and leads_into(root, entry)):
            yield folder + entry.name
        elif entry.is_dir() and not is_environment(entry):
            real = entry.resolve()
            if real not in behind and not root.is_relative_to(real):
                yield f"{folder}{entry.name}/"


def leads_into(root: Path, link: Path) -> bool:
    return Path(os.path.realpath(link)).is_relative_to(root)
