"""Find the JUnit files among the files, folders and zip archives that the user names."""

from __future__ import annotations

import calendar
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple
from xml.etree.ElementTree import Element

from pytest_error_triage.junit.read import MAX_MEBIBYTES, NotJUnit, read
from pytest_error_triage.model.errors import Refusal

#: An archive may hold this many XML files, which unpack to this much in all.
MAX_MEMBERS, MAX_ARCHIVE_MEBIBYTES = 10_000, 1024
#: A file of over 16 MiB may have been packed this tightly. Real results stay far below that.
MAX_RATIO = 500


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
        for path in _files_in(named) if in_folder else [named]:
            # Two overlapping globs must not count a shard twice.
            if (real := os.path.realpath(path)) in seen:
                continue
            seen.add(real)
            try:
                if path.suffix.lower() == ".zip" or (path.is_file() and zipfile.is_zipfile(path)):
                    yield from _read_archive(path, warn)
                    continue
                with path.open("rb") as file:
                    modified = path.stat().st_mtime
                    yield from _parse(file, str(path), modified, warn if in_folder else None)
            except OSError as error:
                raise Refusal(f"{path}: cannot read the file: {error.strerror or error}") from None


def _files_in(top: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise Refusal(f"{error.filename}: cannot read the folder: {error.strerror}")

    for folder, folders, names in os.walk(top, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(folder, name) for name in sorted(names) if _is_named(name, ".xml", ".zip"))
        yield from filter(Path.is_file, paths)


def _is_named(name: str, *suffixes: str) -> bool:
    # macOS adds a ._ file beside each file that it packs.
    return name.lower().endswith(suffixes) and not PurePosixPath(name).name.startswith("._")


def _read_archive(path: Path, warn: Callable[[str], object]) -> Iterator[InputFile]:
    """Read the members in memory. Nothing is unpacked, so their names cannot lead anywhere."""
    name = str(path)
    try:
        with zipfile.ZipFile(path) as archive:
            members = [
                member for member in archive.infolist() if _is_named(member.filename, ".xml")
            ]
            _check_limits(path, members)
            for member in members:
                name = f"{path}/{member.filename}"
                with archive.open(member) as file:
                    yield from _parse(file, name, calendar.timegm(member.date_time), warn)
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
        raise Refusal(f"{name}: the archive is damaged ({error}); download it again") from None


def _check_limits(path: Path, members: list[zipfile.ZipInfo]) -> None:
    """Refuse by the sizes that the archive states, beyond which zipfile unpacks nothing."""
    advice = "unpack it yourself, and name the folder"
    if len(members) > MAX_MEMBERS:
        raise Refusal(f"{path}: it holds more than the limit of {MAX_MEMBERS:,} files; {advice}")
    if sum(member.file_size for member in members) > MAX_ARCHIVE_MEBIBYTES << 20:
        limit = f"{MAX_ARCHIVE_MEBIBYTES:,} MiB"
        raise Refusal(f"{path}: it unpacks to more than the limit of {limit}; {advice}")
    for member in members:
        name = f"{path}/{member.filename}"
        if member.file_size > MAX_MEBIBYTES << 20:
            raise Refusal(f"{name}: the file is larger than the limit of {MAX_MEBIBYTES} MiB")
        if member.file_size > max(16 << 20, MAX_RATIO * member.compress_size):
            raise Refusal(f"{name}: it is packed beyond the limit of {MAX_RATIO} to 1; {advice}")
        # With any other method, zipfile unpacks a whole block, whatever size was stated.
        plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if not plain or member.flag_bits & 1:
            raise Refusal(f"{name}: it is encrypted, or not packed with deflate; {advice}")


def _parse(
    file: IO[bytes], name: str, modified: float, warn: Callable[[str], object] | None
) -> Iterator[InputFile]:
    try:
        yield InputFile(name, read(file, name), modified)
    except NotJUnit:
        if warn is None:
            raise
        warn(f"{name} is not JUnit, and was passed over")
