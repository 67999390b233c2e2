"""Find the JUnit files among the files, folders and archives that the user names."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple
from xml.etree.ElementTree import Element

from pytest_error_triage.junit import archives
from pytest_error_triage.junit.read import MAX_MEBIBYTES, NotJUnit, read
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.system.layout import is_environment

#: An archive may hold this many XML files and archives, which unpack to this much in all.
MAX_MEMBERS, MAX_ARCHIVE_MEBIBYTES = 10_000, 1024


class InputFile(NamedTuple):
    """One JUnit file."""

    name: str
    document: Element
    modified: float


def read_sources(paths: Iterable[Path], warn: Callable[[str], object]) -> Iterator[InputFile]:
    """Parse one file after another. Raise Refusal for the first that cannot be used.

    XML of another kind in a folder or an archive is passed over, with a call of `warn`.
    """
    seen = set()
    for named in paths:
        in_folder = named.is_dir()
        for path in _files_in(named, warn) if in_folder else [named]:
            # Two overlapping globs must not count a shard twice.
            if (real := os.path.realpath(path)) in seen:
                continue
            seen.add(real)
            try:
                yield from _read_file(path, warn, in_folder=in_folder)
            except OSError as error:
                raise Refusal(f"{path}: cannot read the file: {error.strerror or error}") from None


def _files_in(top: Path, warn: Callable[[str], object]) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise Refusal(f"{error.filename}: cannot read the folder: {error.strerror}")

    for folder, folders, names in os.walk(top, onerror=refuse):
        folders[:] = [name for name in sorted(folders) if _is_searched(Path(folder, name), warn)]
        for name in filter(archives.may_hold_results, sorted(names)):
            path = Path(folder, name)
            if path.is_file():
                yield path
            else:
                warn(f"{path} is not a file that can be read, and was passed over")


def _is_searched(folder: Path, warn: Callable[[str], object]) -> bool:
    """Leave out links and hidden folders, and say so where results could be in them."""
    if folder.is_symlink():
        warn(f"{folder} is a link, and was passed over; name it to have it read")
        return False
    if not folder.name.startswith("."):
        return True
    if folder.name != ".git" and not is_environment(folder):
        names = (name for _, _, names in os.walk(folder) for name in names)
        if any(map(archives.may_hold_results, names)):
            warn(f"{folder} is hidden, and was passed over; name it to have it read")
    return False


def _read_file(
    path: Path, warn: Callable[[str], object], *, in_folder: bool
) -> Iterator[InputFile]:
    name = str(path)
    with path.open("rb") as opened:
        file = opened if opened.seekable() else _drained(opened, name)
        whole = archives.Member(name, file, path.stat().st_mtime)
        unpacker = archives.Unpacker(name, MAX_MEMBERS, MAX_ARCHIVE_MEBIBYTES, warn)
        for member in unpacker.plain_files(whole):
            try:
                yield InputFile(member.name, read(member.file, member.name), member.modified)
            except NotJUnit:
                if member.name == name and not in_folder:
                    raise
                warn(f"{member.name} is not JUnit, and was passed over")


def _drained(pipe: IO[bytes], name: str) -> IO[bytes]:
    content = pipe.read((MAX_MEBIBYTES << 20) + 1)
    if len(content) > MAX_MEBIBYTES << 20:
        raise Refusal(f"{name}: the file is larger than the limit of {MAX_MEBIBYTES} MiB")
    return io.BytesIO(content)
