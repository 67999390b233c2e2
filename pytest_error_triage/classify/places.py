"""Find the project's files in another tool's words, which may come from another machine."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from stat import S_ISREG

from pytest_error_triage.classify.frames import frame_in, is_library
from pytest_error_triage.classify.unpatched import os
from pytest_error_triage.model import Frame

#: Turns a path that a tool printed into the one to report. An empty one drops its frame.
Locate = Callable[[str], str]

#: A JVM stack names a file by its package, from one of these folders.
_JVM_FOLDERS = ("src/test/java", "src/main/java", "src/test/kotlin", "src/main/kotlin")
_MOST_PARTS = 20


@lru_cache(maxsize=4096)
def has_file(root: Path | str, path: str) -> bool:
    absolute = path.startswith("/") or path[1:2] == ":"
    try:
        return S_ISREG(os.stat(path if absolute else f"{root}/{path}").st_mode)
    except (OSError, ValueError):
        return False


def as_printed(path: str) -> str:
    return path


def printed_root(text: str, root: Path) -> tuple[Path, Locate]:
    """Find the root that the project had where a text was printed, and how to read its paths."""
    there = _root_there(text, root)
    if there is None or there.count("/") > 1:
        return Path(there or root), as_printed
    # The top of the project is unknown, so the paths stay absolute.
    return Path(there), lambda path: there + path


def _root_there(text: str, root: Path) -> str | None:
    """Find the root that the text was printed under. None if nothing shows it to be another."""
    frames = filter(None, (frame_in(line[:600]) for line in text.split("\n", 200)[:200]))
    paths = [frame.path.replace("\\", "/") for frame in frames]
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


def present_frames(frames: tuple[Frame, ...], root: str | None) -> tuple[Frame, ...]:
    """Drop the frames of another language whose files the project lacks, if it has the others.

    A runner prints its own files as it prints the project's, and no list can know them all.
    """
    if root is None or all(frame.path.endswith(".py") for frame in frames):
        return frames
    return tuple(frame for frame in frames if has_file(root, frame.path)) or frames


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
