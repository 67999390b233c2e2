"""Notice a child process that would import the project itself, and not the scratch copy.

This file is copied beside `redirect.py`, which starts it in each Python process of a trial.
"""

from __future__ import annotations

import os
import shutil
import sys
from contextlib import suppress
from io import FileIO
from itertools import takewhile
from pathlib import Path
from typing import Any

#: A file beside this one. It names a program that was started in a way that loses `redirect.py`.
ESCAPED = "escaped"
_here = str(Path(__file__).parent)
_variable, _copy = "", Path()


def watch(variable: str, copy: Path) -> None:
    """A child is led to the `copy` if it has our PYTHONPATH, and this `variable`."""
    global _variable, _copy
    if not _variable:
        sys.addaudithook(_note_escape)
    _variable, _copy = variable, copy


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
    is_dropped = _variable not in variables or _here not in variables.get("PYTHONPATH", "")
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
