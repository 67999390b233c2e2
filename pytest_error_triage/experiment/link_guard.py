"""Keep a trial from writing to the project through the links in the scratch copy.

This file is copied beside `redirect.py`, which starts it in each Python process of a trial.
"""

from __future__ import annotations

import os
import shutil
import sys
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

_WRITES = {"open", "sqlite3.connect", "os.truncate", "os.chmod", "os.utime"}
_STARTS = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn"}
#: Python's own native modules raise an audit event for the files that they open, but for these.
_SILENT_MODULES = {"_dbm", "_gdbm"}

_links: set[str] = set()
_huge: set[str] = set()
#: The huge files whose links were removed, each with the project's file.
_removed: dict[str, Path] = {}
_is_watching = _is_loading_ahead = _has_native_code = False


def watch(links: list[str], huge: list[str]) -> None:
    """Take the real paths of the copy's links, in place of any that were given before."""
    global _is_watching
    for known in (_links, _huge, _removed):
        known.clear()
    _links.update(links)
    _huge.update(huge)
    if links and not _is_watching:
        _is_watching = True
        sys.addaudithook(_copy_before_writing)


def load_ahead() -> None:
    """Leave the links alone while libraries are loaded, as the copy then serves another trial."""
    global _is_loading_ahead
    _is_loading_ahead = True


def begin_trial() -> None:
    """Take over the copy's links, in an interpreter that has loaded libraries ahead."""
    global _is_loading_ahead
    _is_loading_ahead = False
    if _has_native_code:
        _give_up_links()


def _copy_before_writing(event: str, args: tuple[Any, ...]) -> None:
    """Turn a link to a project's file into a copy of it, just before something may change it."""
    global _has_native_code
    if not (_links or _removed):
        return
    if event in _STARTS:  # What another program writes cannot be seen from here.
        while _links:
            replace_link(Path(_links.pop()))
    elif _loads_native_code(event, args):  # Nor can what that writes.
        _has_native_code = True
        if not _is_loading_ahead:
            _give_up_links()
    elif event in _WRITES:
        try:
            name = os.fsdecode(args[0])
            if event == "sqlite3.connect":
                name = name.removeprefix("file:").partition("?")[0]
            link = Path(name).parent.resolve() / Path(name).name
        except (OSError, TypeError, ValueError):
            return
        if str(link) in _removed:
            original = _removed.pop(str(link))
            if not link.exists():
                _copy_if_room(original, link)
        elif str(link) in _links and (event != "open" or args[2] & (os.O_WRONLY | os.O_RDWR)):
            _links.discard(str(link))
            replace_link(link)


def _loads_native_code(event: str, args: tuple[Any, ...]) -> bool:
    if event == "ctypes.dlsym":
        return bool(args[1] != "prctl")  # the supervisor of a trial calls that one
    if event != "import" or not str(args[1]).endswith(tuple(EXTENSION_SUFFIXES)):
        return False
    return args[0] in _SILENT_MODULES or args[0] not in sys.stdlib_module_names


def _give_up_links() -> None:
    """Replace every link. Most tests want no huge file, so it is copied only if Python opens it."""
    while _links:
        name = _links.pop()
        link = Path(name)
        if name not in _huge:
            replace_link(link)
            continue
        with suppress(OSError):  # another process of the run has been here
            _removed[name] = link.readlink()
            link.unlink()


def replace_link(link: Path) -> None:
    """Put a copy in a link's place, or nothing if the copy would fill the disk."""
    if link.is_symlink() and not _copy_if_room(link, link):
        link.unlink(missing_ok=True)


def _copy_if_room(original: Path, twin: Path) -> bool:
    if not original.exists() or 4 * original.stat().st_size >= shutil.disk_usage(twin.parent).free:
        return False
    draft = Path(f"{twin}.{os.getpid()}")
    shutil.copy2(original, draft)
    draft.replace(twin)
    return True
