"""Read the lock files of uv, Poetry, PDM and Pipenv, and the standard pylock.toml."""

from __future__ import annotations

import json
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_error_triage.system.dependencies.requirements import (
    OTHER_INDEX,
    PATH,
    REPOSITORY,
    URL,
    WORKSPACE,
    Dependency,
    Reader,
    index_source,
    marker_holds,
    only_index,
    read_requirements,
    read_toml,
    table,
    tables,
)

#: Where a project keeps the files that `read_lock` reads.
_USUAL_PLACES = (
    "uv.lock",
    "poetry.lock",
    "pdm.lock",
    "Pipfile.lock",
    "pylock*.toml",
    "*requirements*.txt",
    "*constraints*.txt",
    "requirements/*.txt",
)
#: The keys by which these tools, and their manifests, take a package from elsewhere.
_SOURCE_KEYS = {
    "workspace": WORKSPACE,
    **dict.fromkeys(("git", "hg", "svn", "bzr", "vcs"), REPOSITORY),
    **dict.fromkeys(("path", "directory", "editable", "virtual"), PATH),
    **dict.fromkeys(("url", "file", "archive"), URL),
}


def files_in(root: Path) -> Reader:
    """Make a reader of a project's files as they are now."""

    def read(path: str) -> bytes | None:
        try:
            return (root / path).read_bytes() if (root / path).is_file() else None
        except (OSError, ValueError):
            return None

    return read


def usual_locks(root: Path) -> list[str]:
    """List the lock files and requirements files at the top of a project."""
    files = [file for pattern in _USUAL_PLACES for file in sorted(root.glob(pattern))]
    return list(dict.fromkeys(file.relative_to(root).as_posix() for file in files))


def is_lock(path: str) -> bool:
    """Tell whether `read_lock` is the reader for a file, rather than that of a manifest."""
    name = posixpath.basename(path)
    return name.endswith((".lock", ".txt")) or name.startswith("pylock")


def is_requirements_file(path: str) -> bool:
    return not path.endswith((".lock", ".toml"))


def source_in(entry: dict[str, Any]) -> str:
    """Say where a table that describes a package takes it from."""
    for key, source in _SOURCE_KEYS.items():
        if entry.get(key):
            return source
    return ""


def read_lock(path: str, read: Reader) -> list[Dependency]:
    """Read a lock file or a requirements file. A package may be in it more than once."""
    if is_requirements_file(path):
        return read_requirements(path, read)
    if posixpath.basename(path) == "Pipfile.lock":
        return list(_pipenv_packages(path, read(path)))
    lock = read_toml(read(path))
    found = []
    for entry in tables(lock.get("package") or lock.get("packages")):
        specifier = f"=={entry['version']}" if entry.get("version") else ""
        name = str(entry.get("name", ""))
        dependency = Dependency(name, path, specifier, (), _applies(entry), _source(entry))
        if dependency.source == OTHER_INDEX:
            source = table(entry, "source")
            url = source.get("registry") or source.get("url") or entry.get("index")
            dependency = dependency._replace(indexes=only_index(str(url)))
        found.append(dependency)
    return found


def _applies(entry: dict[str, Any]) -> bool:
    # uv has a list of markers, and Poetry may have one for each group. Any of them is enough.
    markers = entry.get("resolution-markers") or entry.get("markers") or entry.get("marker") or ""
    if isinstance(markers, dict):
        markers = [markers.get(group, "") for group in entry.get("groups") or markers]
    if not isinstance(markers, list):
        markers = [markers]
    return any(marker_holds(str(marker)) for marker in markers)


def _source(entry: dict[str, Any]) -> str:
    source = table(entry, "source")
    if "type" in source:  # Poetry
        kinds = {"git": REPOSITORY, "directory": PATH, "file": PATH, "url": URL}
        return kinds.get(str(source["type"])) or index_source(str(source.get("url")))
    if index := source.get("registry") or entry.get("index"):
        return index_source(str(index))
    return source_in(source or entry)


def _pipenv_packages(path: str, data: bytes | None) -> Iterator[Dependency]:
    try:
        lock = table(json.loads(data or b"{}"))
    except (ValueError, RecursionError):
        return
    indexes = tables(table(lock, "_meta").get("sources"))
    for category in lock:
        if category != "_meta":
            yield from pipenv_table(table(lock, category), indexes, path)


def pipenv_table(
    packages: dict[str, Any], indexes: list[dict[str, Any]], path: str
) -> Iterator[Dependency]:
    """Read one category of packages, in a Pipfile or in its lock."""
    urls = {str(index.get("name")): str(index.get("url")) for index in indexes}
    for name, value in packages.items():
        entry = value if isinstance(value, dict) else {"version": value}
        index = str(entry.get("index") or next(iter(urls), "pypi"))
        specifier = str(entry.get("version", "")).replace(" ", "").removeprefix("*")
        dependency = Dependency(name, path, specifier, (), _applies(entry), source_in(entry))
        if dependency.source:
            yield dependency
        elif index in urls:
            yield dependency._replace(
                source=index_source(urls[index]), indexes=only_index(urls[index])
            )
        else:
            yield dependency._replace(source="" if index == "pypi" else OTHER_INDEX)
