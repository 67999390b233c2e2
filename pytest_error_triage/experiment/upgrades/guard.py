"""Keep a scratch environment from importing or changing the folders that it links to.

This file is copied into the scratch environment, where a .pth file starts it. So it also runs in
the tests' own Python subprocesses, whatever their variables and flags.
"""

# ruff: noqa: PTH118, PTH119, PTH120 (pathlib is slow to import, and pyfakefs replaces it)

from __future__ import annotations

import errno
import os
import sys

# Bound now, because a test may patch them.
from os.path import basename, dirname, join, realpath
from typing import Any

#: By audit event, the places of the arguments that name a file which is written to.
_WRITES = {
    "open": (0,),
    "os.truncate": (0,),
    "os.chmod": (0,),
    "os.utime": (0,),
}
#: The same for events that make or remove a name, and so do not follow a link of that name.
_RENAMES = {
    "os.mkdir": (0,),
    "os.remove": (0,),
    "os.rmdir": (0,),
    "os.rename": (0, 1),
    "os.link": (1,),
    "os.symlink": (1,),
    "shutil.rmtree": (0,),
}
_FOR_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT


def start(sites: list[str], cache: str) -> None:
    """`sites` are the user's folders of packages, and `cache` holds the old versions."""
    # PYTHONPATH or a .pth file may name them, and would bring a removed package back.
    sys.path[:] = [entry for entry in sys.path if realpath(entry) not in sites]
    protected = tuple(join(site, "") for site in sites)
    cached = join(cache, "")

    def refuse_writes(event: str, args: tuple[Any, ...]) -> None:
        places = _WRITES.get(event) or _RENAMES.get(event)
        if not places or (event == "open" and not args[2] & _FOR_WRITING):
            return
        for place in places:
            path = _real_path(event, args[place])
            if path.startswith(protected) or (path.startswith(cached) and not _is_bytecode(path)):
                # Python and pytest take this quietly where they only wanted to keep bytecode.
                raise PermissionError(errno.EACCES, "Packages are read-only in a trial", path)

    sys.addaudithook(refuse_writes)


def _real_path(event: str, argument: Any) -> str:
    """Give the path that an event would change, or "" if it changes none."""
    try:
        name = os.fsdecode(argument)
        if event in _WRITES:
            return realpath(name)
        path = join(realpath(dirname(name)), basename(name))
        # Making a folder that is there changes nothing, and has an error of its own.
        return "" if event == "os.mkdir" and os.path.lexists(path) else path
    except (OSError, TypeError, ValueError):  # a file descriptor, or no path at all
        return ""


def _is_bytecode(path: str) -> bool:
    """Tell Python's bytecode from pytest's, which would keep the path of this one environment."""
    return "__pycache__" in path and "-pytest-" not in basename(path)
