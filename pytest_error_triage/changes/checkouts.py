"""List the files that no commit accounts for, wherever the project's code lies.

That is the project's own checkout, the submodules and clones within it, and the packages that are
installed as editable from beside it.
"""

from __future__ import annotations

import json
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.system import git
from pytest_error_triage.system.layout import is_environment

_NOT_SOURCE = re.compile(
    r"(^|/)(\.[^/]+|__pycache__|node_modules|site-packages|htmlcov|[^/]+\.egg-info)/"
    r"|(\.py[co]|\.log|\.swp|~)$|(^|/)\.coverage[^/r]*$"
)
_STATUS = (
    *("--literal-pathspecs", "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind"),
    *("--no-renames", "--untracked-files=all", "--ignored=matching", "--ignore-submodules=none"),
)


class Status(NamedTuple):
    """How a folder differs from its commit. All paths are absolute."""

    commit: str
    branch: str
    #: The files that git tracks and that were edited, added or deleted.
    edited: list[Path]
    untracked: list[Path]
    #: The commit of each checkout within it, unless that is the one which its parent records.
    inner_commits: dict[Path, str]
    #: What git ignores. An ignored folder stands for all that is in it.
    ignored: Sequence[Path] = ()


def status_of(folder: Path, *, whole_checkout: bool = True) -> Status | None:
    """Ask git about a folder. Give None unless git has a commit of it."""
    folder = folder.resolve()
    top = git.top_of(folder)
    if top is None:
        return None
    pathspec = () if whole_checkout else ("--", folder.relative_to(top).as_posix())
    answer = git.ask(top, *_STATUS, *pathspec)
    if not answer:
        return None

    @cache
    def in_environment(inner: Path) -> bool:
        return inner != top and (is_environment(inner) or in_environment(inner.parent))

    headers: dict[str, str] = {}
    edited: list[Path] = []
    untracked: list[Path] = []
    ignored: list[Path] = []
    # Each with the commit that this checkout records for it, if it is a submodule.
    inner_checkouts: dict[Path, str] = {}
    for entry in git.fields(answer):
        kind, rest = entry[0], entry[2:]
        if kind == "#":
            name, _, headers[name] = rest.partition(" ")
        elif kind == "!":
            if folder.is_relative_to(top / rest):
                return None
            ignored.append(top / rest)
        elif kind in "1u":
            columns = rest.split(" ", 7 if kind == "1" else 9)
            if columns[1].startswith("S"):
                inner_checkouts[top / columns[-1]] = columns[5]
            else:
                edited.append(top / columns[-1])
        elif kind == "?" and not (_NOT_SOURCE.search(rest) or in_environment((top / rest).parent)):
            if rest.endswith("/"):  # git does not look into another clone
                inner_checkouts[top / rest] = ""
            else:
                untracked.append(top / rest)
    if headers["branch.oid"] == "(initial)":
        return None

    branch = headers["branch.head"].replace("(detached)", "")
    status = Status(headers["branch.oid"], branch, edited, untracked, {}, ignored)
    for checkout, recorded in inner_checkouts.items():
        inner = status_of(checkout) if git.top_of(checkout) == checkout else None
        if inner:
            _take_in(status, checkout, inner, recorded)
    return status


def add_editable_packages(status: Status, root: Path) -> None:
    """Add the editable packages whose code the status of the project does not cover."""
    root = root.resolve()
    own_top = git.top_of(root) if status.commit else root
    for folder in _editable_folders():
        if root.is_relative_to(folder) or folder.is_relative_to(own_top or root):
            continue
        inner = status_of(folder, whole_checkout=False)
        if inner:
            modules = [file for file in inner.untracked if file.suffix == ".py"]
            _take_in(status, git.top_of(folder) or folder, inner._replace(untracked=modules), "")
        else:
            status.untracked.extend(file for file in source_files(folder) if file.suffix == ".py")


def source_files(folder: Path) -> Iterator[Path]:
    """List what may be source in a folder about which git cannot be asked."""
    for parent, folders, names in os.walk(folder):
        here = Path(parent)
        folders[:] = [
            name
            for name in folders
            if not (_NOT_SOURCE.search(f"{name}/") or is_environment(here / name))
        ]
        yield from (here / name for name in names if not _NOT_SOURCE.search(name))


def path_from(root: Path, file: Path) -> str:
    """Name a file from a resolved root, with forward slashes."""
    try:
        return os.path.relpath(file, root).replace(os.sep, "/")
    except ValueError:  # it is on another drive
        return file.as_posix()


def by_checkout(root: Path, paths: Iterable[str]) -> dict[Path | None, dict[str, str]]:
    """Sort paths from the root by the top of their checkout, each under git's name for it."""
    root = root.resolve()
    top_of = cache(git.top_of)
    found: dict[Path | None, dict[str, str]] = defaultdict(dict)
    for path in paths:
        file = Path(os.path.normpath(root / path))
        top = top_of(file.parent)
        if top and file.is_relative_to(top):
            found[top][file.relative_to(top).as_posix()] = path
        else:
            found[None][path] = path
    return found


def _take_in(status: Status, checkout: Path, inner: Status, recorded_commit: str) -> None:
    status.edited.extend(inner.edited)
    status.untracked.extend(inner.untracked)
    status.inner_commits.update(inner.inner_commits)
    if inner.commit != recorded_commit:
        status.inner_commits[checkout] = inner.commit


def _editable_folders() -> list[Path]:
    """Read what installers record, in `direct_url.json`, of the packages that are editable."""
    records = []
    for entry in sys.path:
        with suppress(OSError, TypeError):
            for name in os.listdir(entry or "."):  # noqa: PTH208
                # An edit to triage itself breaks no test.
                if name.endswith(".dist-info") and not name.startswith("pytest_error_triage-"):
                    records.append(Path(entry, name, "direct_url.json"))
    folders = set()
    for record in records:
        with suppress(OSError, ValueError, KeyError, TypeError):
            origin = json.loads(record.read_bytes())
            if origin["dir_info"]["editable"]:
                folders.add(_path_of_url(origin["url"]).resolve())
    return sorted(folders)


def _path_of_url(url: str) -> Path:
    # urllib.request has url2pathname, but takes longer to import than all the rest of this.
    from urllib.parse import unquote, urlsplit

    path = unquote(urlsplit(url).path)
    return Path(path.lstrip("/") if os.name == "nt" else path)
