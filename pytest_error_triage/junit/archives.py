"""Find the XML files in an archive, and in the archives that it holds, within limits.

Nothing is unpacked to disk, so a member's name cannot lead anywhere.
"""

from __future__ import annotations

import calendar
import io
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import PurePosixPath
from typing import IO, NamedTuple

from pytest_error_triage.junit.read import MAX_MEBIBYTES
from pytest_error_triage.model.errors import Refusal

#: A file of over 16 MiB may have been packed this tightly. Real results stay far below that.
MAX_RATIO = 500
#: A zip that holds a `.tar.gz` has three layers.
MAX_LAYERS = 6
#: This many bytes tell what kind of file it is.
_HEAD_BYTES = 512

#: How each kind of file starts. For a compressed file, the kind is the module that reads it.
_SIGNATURES = {
    b"PK\x03\x04": "zip",
    b"PK\x05\x06": "zip",
    b"\x1f\x8b": "gzip",
    b"BZh": "bz2",
    b"\xfd7zXZ\x00": "lzma",
}
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".lz4")
_UNREADABLE = (".7z", ".rar", ".zst", ".tzst", ".lz4")
_MAY_HOLD_RESULTS = (".xml", ".zip", ".tar", ".tgz", ".tbz2", ".txz", ".7z", ".rar", ".tzst")
_ADVICE = "unpack it yourself, and name the folder"


class Member(NamedTuple):
    name: str
    file: IO[bytes]
    modified: float


def may_hold_results(name: str) -> bool:
    """Tell by its name whether a file is XML or an archive. `build.log.gz` is neither."""
    path = PurePosixPath(name.lower())
    if path.name.startswith("._"):
        return False  # macOS adds one beside each file that it packs
    if path.suffix in _COMPRESSED:
        return not path.with_suffix("").suffix or may_hold_results(path.stem)
    return path.name.endswith(_MAY_HOLD_RESULTS)


def _packing_of(name: str, head: bytes) -> str:
    """Name the way in which a file is packed, or nothing if it is not."""
    for signature, kind in _SIGNATURES.items():
        if head.startswith(signature):
            return kind
    if name.lower().endswith(_UNREADABLE):
        raise Refusal(f"{name}: this kind of archive cannot be read; {_ADVICE}")
    if head[257:265] in (b"ustar\x0000", b"ustar  \x00") or name.lower().endswith(".tar"):
        return "tar"
    return "zip" if name.lower().endswith(".zip") else ""


class Unpacker:
    """Reads one archive. All that is inside it, at any depth, shares its limits."""

    def __init__(
        self, name: str, most_files: int, most_mebibytes: int, warn: Callable[[str], object]
    ) -> None:
        self._name, self._warn = name, warn
        self._most_files, self._most_mebibytes = most_files, most_mebibytes
        self._files = self._bytes = 0

    def plain_files(self, packed: Member, layers: int = 0) -> Iterator[Member]:
        """Yield the files that are not packed any further. `packed.file` must be seekable."""
        packing = _packing_of(packed.name, packed.file.read(_HEAD_BYTES))
        packed.file.seek(0)
        if not packing:
            yield packed
            return
        if layers >= MAX_LAYERS:
            limit = f"the limit of {MAX_LAYERS}"
            raise Refusal(f"{packed.name}: archives are nested deeper than {limit}; {_ADVICE}")
        if packing == "zip":
            members = self._in_zip(packed)
        elif packing == "tar":
            members = self._in_tar(packed)
        else:
            members = self._decompressed(packed, packing)
        for member in members:
            yield from self.plain_files(member, layers + 1)

    def _in_zip(self, packed: Member) -> Iterator[Member]:
        with _refusing_damage(packed.name), zipfile.ZipFile(packed.file) as archive:
            entries = [entry for entry in archive.infolist() if not entry.is_dir()]
            entries = [entry for entry in entries if may_hold_results(entry.filename)]
            # zipfile unpacks nothing beyond the stated sizes, so these can be refused at once.
            for entry in entries:
                name = f"{packed.name}/{entry.filename}"
                self._count(name, entry.file_size, entry.compress_size)
                # With any other method, zipfile unpacks a whole block, whatever size was stated.
                is_plain = entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                if not is_plain or entry.flag_bits & 1:
                    raise Refusal(f"{name}: it is encrypted, or not packed with deflate; {_ADVICE}")
            for entry in entries:
                name = f"{packed.name}/{entry.filename}"
                with _refusing_damage(name), archive.open(entry) as file:
                    content = io.BytesIO(file.read(entry.file_size + 1))
                yield Member(name, content, calendar.timegm(entry.date_time))

    def _in_tar(self, packed: Member) -> Iterator[Member]:
        with _refusing_damage(packed.name), tarfile.open(fileobj=packed.file, mode="r:") as archive:
            entries = [entry for entry in archive if may_hold_results(entry.name)]
            # tarfile takes a missing or broken header for the end, and would drop what follows.
            packed.file.seek(archive.offset)
            if packed.file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError("it has no proper end")
            for entry in entries:
                name = f"{packed.name}/{entry.name.removeprefix('./')}"
                if entry.issym() or entry.islnk():
                    self._warn(f"{name} is a link, and was passed over")
                elif file := archive.extractfile(entry):
                    self._count(name, entry.size, entry.size)
                    yield Member(name, io.BytesIO(file.read()), entry.mtime)

    def _decompressed(self, packed: Member, module: str) -> Iterator[Member]:
        packed_size = packed.file.seek(0, io.SEEK_END)
        packed.file.seek(0)
        most = min(MAX_MEBIBYTES << 20, _most_bytes_from(packed_size))
        with _refusing_damage(packed.name), import_module(module).open(packed.file) as file:
            content = file.read(most + 1)
        self._count(packed.name, len(content), packed_size)
        yield packed._replace(file=io.BytesIO(content))

    def _count(self, name: str, size: int, packed_size: int) -> None:
        """Add a file to what has been unpacked, and refuse the archive if that is too much."""
        self._files += 1
        self._bytes += size
        if self._files > self._most_files:
            limit = f"{self._most_files:,} files"
            raise Refusal(f"{self._name}: it holds more than the limit of {limit}; {_ADVICE}")
        if self._bytes > self._most_mebibytes << 20:
            limit = f"{self._most_mebibytes:,} MiB"
            raise Refusal(f"{self._name}: it unpacks to more than the limit of {limit}; {_ADVICE}")
        if size > MAX_MEBIBYTES << 20:
            limit = f"{MAX_MEBIBYTES} MiB"
            raise Refusal(f"{name}: the file is larger than the limit of {limit}; {_ADVICE}")
        if size > _most_bytes_from(packed_size):
            raise Refusal(f"{name}: it is packed beyond the limit of {MAX_RATIO} to 1; {_ADVICE}")


def _most_bytes_from(packed_size: int) -> int:
    return max(16 << 20, MAX_RATIO * packed_size)


@contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except ImportError as error:
        raise Refusal(f"{name}: this Python has no {error.name} module; {_ADVICE}") from None
    except Exception as error:  # each of these libraries has errors of its own
        raise Refusal(f"{name}: the archive is damaged ({error}); download it again") from None
