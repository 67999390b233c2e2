"""Find the project's files in another tool's words, which may come from another machine."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path

from pytest_error_triage.classify.frames import frame_in, is_library

#: Turns a path that a tool printed into the one to report. An empty one drops its frame.
Locate = Callable[[str], str]

#: A JVM stack names a file by its package, from one of these folders.
_JVM_FOLDERS = ("src/test/java", "src/main/java", "src/test/kotlin", "src/main/kotlin")
_MOST_PARTS = 20
_GO_RUNTIME = r"/src/(?:runtime|testing)/"


@lru_cache(maxsize=4096)
def has_file(root: Path, path: str) -> bool:
    try:
        return (root / path).is_file()
    except OSError:
        return False


def as_printed(path: str) -> str:
    return path


def printed_root(text: str, root: Path) -> tuple[Path, Locate]:
    """Find the root that the project had where a text was printed, and how to read its paths."""
    there = _root_there(text, root)
    if there is None or there.count("/") > 1:
        return Path(there or root), as_printed
    # The top of the project is unknown, so the paths stay absolute.
    return Path(there), lambda path: "" if re.search(_GO_RUNTIME, there + path) else there + path


def _root_there(text: str, root: Path) -> str | None:
    """Find the root that the text was printed under. None if nothing shows it to be another."""
    frames = filter(None, (frame_in(line[:600]) for line in text.split("\n", 200)[:200]))
    paths = [frame.path.replace("\\", "/") for frame in frames]
    paths = [path for path in paths if not re.search(_GO_RUNTIME, path)]
    mine = [path for path in paths if not is_library(path)]
    here = f"{root.as_posix()}/"
    if not mine or any(p.startswith(here) or not re.match(r"(?:\w:)?/", p) for p in mine):
        return None
    own = mine[0]
    parts = own.split("/")
    for cut in range(max(1, len(parts) - _MOST_PARTS), len(parts)):
        if has_file(root, "/".join(parts[cut:])):
            return "/".join(parts[:cut]) + "/"
    # Without the source at hand, the installed packages show the top of the project.
    tops = (re.match(r".*?/(?=node_modules/|\.venv/)", path) for path in paths)
    top = next((found[0] for found in tops if found and own.startswith(found[0])), None)
    return top or parts[0] + "/"


def in_folder(path: str, root: Path, folder: str) -> str:
    """Make a path relative to `root`, where a command named it from its working `folder`."""
    return _first_found(path, root, [folder, *(f"{folder}/{sources}" for sources in _JVM_FOLDERS)])


def in_package(path: str, root: Path, package: str) -> str:
    """Find a file that Go named from a package's folder, with which its import path ends."""
    parts = package.split("/")[-_MOST_PARTS:]
    folders = ["/".join(parts[cut:]) for cut in range(len(parts))]
    path = _first_found(path, root, [*folders, *_JVM_FOLDERS])
    # Without the source, the package still tells two files of one name apart.
    is_bare = path.endswith(".go") and "/" not in path and not has_file(root, path)
    return posixpath.join(package, path) if is_bare else path


def _first_found(path: str, root: Path, folders: Iterable[str]) -> str:
    guesses = (posixpath.normpath(posixpath.join(folder, path)) for folder in folders)
    return next((guess for guess in guesses if has_file(root, guess)), path)
