"""Find the project's files in another tool's words, which may come from another machine."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path

from pytest_error_triage.classify.frames import frame_in, is_library
from pytest_error_triage.model import Failure

#: A JVM stack names a file by its package, from one of these folders.
JVM_FOLDERS = ("src/test/java", "src/main/java", "src/test/kotlin", "src/main/kotlin")
_MOST_PARTS = 20
_GO_RUNTIME = r"/src/(?:runtime|testing)/"


@lru_cache(maxsize=4096)
def has_file(root: Path, path: str) -> bool:
    try:
        return (root / path).is_file()
    except OSError:
        return False


def from_anywhere(text: str, root: Path, classify: Callable[[Path], Failure]) -> Failure:
    """Call `classify(root)`, for a text in which the project may have had another root."""
    there = _root_there(text, root)
    failure = classify(Path(there) if there else root)
    if there is None or there.count("/") > 1:
        return failure
    # The top of the project is unknown, so the paths stay absolute.
    failure = _moved(failure, lambda path: there + path)
    frames = (frame for frame in failure.frames if not re.search(_GO_RUNTIME, frame.path))
    return failure._replace(frames=tuple(frames))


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


def relocated(failure: Failure, root: Path, folders: Iterable[str]) -> Failure:
    """Make the frames relative to `root`, where a tool named them from one of `folders`."""
    folders = tuple(folders)

    def path_of(path: str) -> str:
        guesses = (posixpath.normpath(posixpath.join(folder, path)) for folder in folders)
        return next((guess for guess in guesses if has_file(root, guess)), path)

    return _moved(failure, path_of)


def in_package(failure: Failure, root: Path, package: str) -> Failure:
    """Relocate frames that Go named from a package's folder, with which its import path ends."""
    parts = package.split("/")[-_MOST_PARTS:]
    folders = ["/".join(parts[cut:]) for cut in range(len(parts))]
    failure = relocated(failure, root, (*folders, *JVM_FOLDERS))

    def unique(path: str) -> str:
        is_bare = path.endswith(".go") and "/" not in path and not has_file(root, path)
        return posixpath.join(package, path) if is_bare else path

    return _moved(failure, unique)


def _moved(failure: Failure, path_of: Callable[[str], str]) -> Failure:
    frames = tuple(frame._replace(path=path_of(frame.path)) for frame in failure.frames)
    if frames == failure.frames:
        return failure
    step = failure.verdict.next_step.replace(f" {failure.where}", f" {frames[-1]}", 1)
    return failure._replace(frames=frames, verdict=failure.verdict._replace(next_step=step))
