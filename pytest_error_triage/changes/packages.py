"""The versions of packages: those that are installed, and those that a lock file pins."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.model import Package
from pytest_error_triage.system.decoding import decode

_LOCK_FILE = r"(uv|poetry|pdm|Pipfile)\.lock$|pylock[^/]*\.toml$|(requirements|constraints).*\.txt$"
#: What `_commit_label` adds to a version.
_LABEL = r"[+.]commit\.(\w+)$"


class Upgrade(NamedTuple):
    """A package whose version has changed. A version is empty where the package is absent."""

    name: str
    was: str
    now: str
    #: The top-level modules that it provides.
    modules: frozenset[str]

    @property
    def runs_the_tests(self) -> bool:
        """Tell whether it is pytest, a part of it, or a plugin."""
        return bool(re.match(r"(?i)pytest|pluggy$|execnet$|coverage$", self.name))


def installed() -> tuple[Package, ...]:
    """List the importable distributions by their folders' names: reading metadata is slow."""
    found: dict[str, str] = {}
    for folder, name, version in distributions():
        found.setdefault(name, version + _commit_label(folder, version))
    return tuple(Package(*pair) for pair in sorted(found.items()))


def _commit_label(folder: str, version: str) -> str:
    """Tell the commits of a package from a repository apart, since most keep its version."""
    try:
        commit = json.loads(Path(folder, "direct_url.json").read_bytes())["vcs_info"]["commit_id"]
    except (OSError, ValueError, LookupError, TypeError):
        return ""
    return f"{'.' if '+' in version else '+'}commit.{str(commit)[:7]}"


def not_from_index() -> tuple[str, ...]:
    """Name the packages that came from a path, a URL or a repository, while that can be seen."""
    names = set()
    for folder, name, _ in distributions():
        if os.access(f"{folder}/direct_url.json", os.F_OK):
            names.add(name)
    return tuple(sorted(names))


def distributions() -> Iterator[tuple[str, str, str]]:
    """Give each distribution's folder of metadata, its normal name and its version."""
    for entry in sys.path:
        with suppress(OSError, TypeError):
            for folder in os.listdir(entry or "."):  # noqa: PTH208
                if folder.endswith((".dist-info", ".egg-info")) and "-" in folder[:-5]:
                    name, version, *_ = folder.rpartition(".")[0].split("-")
                    yield f"{entry or '.'}/{folder}", normal_name(name), version


def is_lock_file(path: str) -> bool:
    return bool(re.search(_LOCK_FILE, path))


def included_files(root: Path) -> set[str]:
    """List the files that the project's requirements take in by `-r` or `-c`, under any name."""
    from pytest_error_triage.system.dependencies import locks, requirements

    found: set[str] = set()
    for path in filter(locks.is_requirements_file, locks.usual_locks(root)):
        found |= requirements.files_read_with(path, locks.files_in(root))
    return found


def locked_versions_before(
    locks: Mapping[str, tuple[bytes | None, bytes | None]],
    installed_now: Mapping[str, str],
    root: Path,
) -> dict[str, str]:
    """Give the version of every installed package at a commit, as far as its lock files tell.

    `locks` has the old and the new content of the changed files for which `is_lock_file` holds,
    and of those among `included_files`. Files that have not changed are read from `root`.
    """
    if not locks:
        return dict(installed_now)
    from pytest_error_triage.changes import pins  # the parsers are slow to load

    changed_locks = list(filter(is_lock_file, locks))
    pinned = pins.versions_before(root, locks, changed_locks, installed_now)
    return {**installed_now, **_on_other_commits(locks, installed_now), **pinned}


def _on_other_commits(
    locks: Mapping[str, tuple[bytes | None, bytes | None]], installed_now: Mapping[str, str]
) -> dict[str, str]:
    """Find the packages whose commit is new in the locks, however their tool writes it."""
    old = "\n".join(decode(data or b"") for data, _ in locks.values())
    new = "\n".join(decode(data or b"") for _, data in locks.values())
    before = {}
    for name, version in installed_now.items():
        label = re.search(_LABEL, version)
        if label and label[1] in new and label[1] not in old:
            before[name] = version.removesuffix(label[1]) + "earlier"
    return before


def upgrades(before: dict[str, str], now: dict[str, str]) -> list[Upgrade]:
    """List the packages that were added, removed or changed."""
    names = sorted(name for name in {*before, *now} if before.get(name) != now.get(name))
    # A run of an earlier release has no commits to compare.
    names = [name for name in names if before.get(name) != re.sub(_LABEL, "", now.get(name, ""))]
    return [_upgrade(name, before.get(name, ""), now.get(name, "")) for name in names]


def _upgrade(name: str, was: str, now: str) -> Upgrade:
    from importlib import metadata  # most runs have no upgrade

    try:
        distribution = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        # It is gone, and its list of modules with it. PyYAML gave yaml; python-dotenv, dotenv.
        guesses = name, re.sub(r"^py(thon-)?|-(python|binary)$", "", name)
        return Upgrade(name, was, now, frozenset(guess.replace("-", "_") for guess in guesses))
    listed = distribution.read_text("RECORD") or ""
    modules = set(re.findall(r"(?m)^(\w+)(?:/.*)?\.(?:py|[\w.-]*so|[\w.-]*pyd),", listed))
    modules = modules or set((distribution.read_text("top_level.txt") or "").split())
    return Upgrade(distribution.name or name, was, now, frozenset(modules - {"test", "tests"}))


def normal_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
