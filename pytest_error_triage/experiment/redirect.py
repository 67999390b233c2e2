"""Make a Python process import the scratch copy wherever it would import the project.

This file is copied, as `sitecustomize.py`, to the front of PYTHONPATH. So it runs after an
editable install has added its path or its finder, and in the tests' own subprocesses too.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES, PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from io import FileIO
from itertools import takewhile
from pathlib import Path
from typing import Any

#: The variables that name the top of the checkout, and the same folder in the copy.
PROJECT, COPY = "ERROR_TRIAGE_PROJECT", "ERROR_TRIAGE_COPY"
#: A JSON file beside this one. It has the real paths of the `deleted` files, and of the `links` in
#: the copy, of which some are `huge`. `installed` gives, for each installed twin of a package, its
#: source in the copy.
PLAN = "plan.json"
#: A file beside this one. It names a program that was started in a way that loses this module.
ESCAPED = "escaped"
_WRITES = {"open", "sqlite3.connect", "os.truncate", "os.chmod", "os.utime"}
_STARTS = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn"}
#: Python's own native modules raise an audit event for the files that they open, but for these.
_SILENT_MODULES = {"_dbm", "_gdbm"}
# Read once, because a test may clear the environment.
_project, _copy = (Path(os.environ.get(name, "")) for name in (PROJECT, COPY))
_here = str(Path(__file__).parent)

_deleted: set[str] = set()
_links: set[str] = set()
_huge: set[str] = set()
#: The huge files whose links were removed, each with the project's file.
_removed: dict[str, Path] = {}
_installed: dict[str, str] = {}
#: A warm interpreter sets this while it loads libraries, as the copy then serves another trial.
is_loading_ahead = False
has_native_code = False


def _moved(path: str) -> str:
    """Return the same place in the copy. A virtual environment is not copied, and so stays."""
    real = Path(os.path.realpath(path))
    for origin, target in (*_installed.items(), (str(_project), str(_copy))):
        if real.is_relative_to(origin):
            twin = Path(target) / real.relative_to(origin)
            if twin.exists():
                return str(twin)
    return path


def _moved_folders(folders: list[str]) -> list[str]:
    """Say where a package's modules are. An installed one keeps those that its build has made."""
    built = [folder for folder in folders if os.path.realpath(folder) in _installed]
    return list(dict.fromkeys([*map(_moved, folders), *built]))


class _Finder:
    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> Any:
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is None:
                continue
            if _deleted and os.path.realpath(spec.origin or "") in _deleted:
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            folders = spec.submodule_search_locations
            moved = None if folders is None else _moved_folders(list(folders))
            if spec.has_location and spec.origin and _moved(spec.origin) != spec.origin:
                origin = _moved(spec.origin)
                return spec_from_file_location(name, origin, submodule_search_locations=moved)
            if folders is not None and moved != list(folders):
                spec.submodule_search_locations = moved
            return spec
        return None


def _copy_before_writing(event: str, args: tuple[Any, ...]) -> None:
    """Turn a link to a project's file into a copy of it, just before something may change it."""
    global has_native_code
    if not (_links or _removed):
        return
    if event in _STARTS:  # What another program writes cannot be seen from here.
        while _links:
            replace_link(Path(_links.pop()))
    elif _loads_native_code(event, args):  # Nor can what that writes.
        has_native_code = True
        if not is_loading_ahead:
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


def begin_trial(*, loaded_native_code: bool) -> None:
    """Take over the copy's links, in an interpreter that has loaded libraries ahead."""
    global is_loading_ahead
    is_loading_ahead = False
    if loaded_native_code:
        _give_up_links()


def _note_escape(event: str, args: tuple[Any, ...]) -> None:
    """Leave word of a child that may import the project itself, and not the copy."""
    if event == "subprocess.Popen":
        command, environ = args[1], args[3]
    elif event in ("os.exec", "os.posix_spawn"):
        command, environ = args[1], args[2]
    elif event == "os.system":
        command, environ = args[0], None
    else:
        return
    with suppress(Exception):  # The call itself will complain of what it was given.
        if program := _escaping_program(command, os.environ if environ is None else environ):
            # Not through `open`, which the test may have mocked.
            with FileIO(f"{_here}{os.sep}{ESCAPED}", "w") as file:
                file.write(os.fsencode(program))


def _escaping_program(command: Any, environ: Any) -> str:
    """Name the Python, or the script, of a command that does without our variables."""
    arguments = [command] if isinstance(command, (str, bytes)) else command
    # A shell's command is one argument.
    line = " ".join(map(os.fsdecode, arguments))
    words = [word.strip("'\"") for word in line.split()]
    variables = {os.fsdecode(name): os.fsdecode(value) for name, value in environ.items()}
    is_dropped = PROJECT not in variables or _here not in variables.get("PYTHONPATH", "")
    for place, word in enumerate(words):
        if word.startswith("PYTHONPATH=") or words[place : place + 2] == ["env", "-i"]:
            is_dropped = True
        name = Path(word).name
        if name.startswith("python"):
            flags = takewhile(lambda flag: flag.startswith("-"), words[place + 1 :])
            # `-S` alone finds no editable install, and so nothing of the project.
            if is_dropped or any(flag[1:].isalpha() and {*flag} & {"I", "E"} for flag in flags):
                return name
        elif is_dropped and _is_own_script(word, variables.get("PATH", "")):
            return name
    return ""


def _is_own_script(word: str, path: str) -> bool:
    """Tell whether a word names a program of this environment, or of the project."""
    found = shutil.which(word, path=path)
    if found is None:
        return False
    is_installed = Path(found).parent == Path(sys.executable).parent
    return is_installed or Path(found).resolve().is_relative_to(_copy)


def _start() -> None:
    # Set by a git hook, these would lead the tests' own git commands to the real repository.
    for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"):
        os.environ.pop(name, None)
    os.environ["GIT_CEILING_DIRECTORIES"] = str(Path(_here).parent)
    plan = json.loads(Path(_here, PLAN).read_bytes())
    _deleted.update(plan["deleted"])
    _links.update(plan["links"])
    _huge.update(plan["huge"])
    _installed.update(plan["installed"])
    if _links:
        sys.addaudithook(_copy_before_writing)
    sys.addaudithook(_note_escape)
    sys.path[:] = [entry and _moved(entry) for entry in sys.path]
    sys.meta_path.insert(0, _Finder)
    others = [entry for entry in sys.path if entry != _here]
    hidden = PathFinder.find_spec("sitecustomize", others)
    if hidden and hidden.loader and hidden.origin and PROJECT not in _text(hidden.origin):
        hidden.loader.exec_module(module_from_spec(hidden))


def _text(file: str) -> str:
    return Path(file).read_text("utf-8", "replace")


if __name__ == "sitecustomize" and PROJECT in os.environ:
    _start()
