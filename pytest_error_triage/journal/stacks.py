"""Read the stacks that Python's faulthandler prints."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.classify import frames as classify_frames
from pytest_error_triage.model import Frame

_THREAD = r"(?m)^(Current thread|Thread|Stack) .*most recent call first\):$"
_FRAME = r'(?m)^  File "(.*)", line (\d+) in (.*)$'
#: How many frames of a library are shown, where a stack has none of the project's.
_LIBRARY_FRAMES = 5


class Stack(NamedTuple):
    #: Outermost first, with whole paths.
    frames: tuple[Frame, ...]
    #: It is the thread that got the signal.
    current: bool


def stacks_in(dump: str) -> list[Stack]:
    """Give each thread's stack. The main thread's comes last."""
    _, *pieces = re.split(_THREAD, dump)
    stacks = []
    for heading, body in zip(pieces[::2], pieces[1::2], strict=True):
        found = re.findall(_FRAME, body)
        frames = [Frame(_unescaped(path), int(line), name) for path, line, name in reversed(found)]
        stacks.append(Stack(tuple(frames), heading != "Thread"))
    return stacks


def _unescaped(path: str) -> str:
    """faulthandler writes ASCII alone."""
    escape = r"\\(?:x([0-9a-f]{2})|u([0-9a-f]{4})|U([0-9a-f]{8}))"
    decoded = re.sub(escape, lambda match: chr(int(match[match.lastindex or 0], 16)), path)
    # On Windows, a folder's name may begin like an escape.
    return decoded if decoded == path or Path(decoded).exists() else path


def own_frames(frames: Sequence[Frame], root: Path) -> tuple[Frame, ...]:
    """Keep the project's frames of a whole stack, with their paths from the root."""
    # Unlike a traceback, it begins in pytest's script, which may lie in any environment.
    in_modules = [f for f in frames if f.path.endswith(".py") and Path(f.path).is_absolute()]
    return classify_frames.own_frames(in_modules, str(root))


def as_text(frames: Sequence[Frame], root: Path) -> str:
    """Write a stack as a traceback, from where the project's code begins."""
    first = next((n for n, frame in enumerate(frames) if own_frames([frame], root)), None)
    shown = frames[-_LIBRARY_FRAMES:] if first is None else frames[first:]
    lines = []
    for frame in shown:
        [frame] = own_frames([frame], root) or [frame]
        lines.append(f'  File "{frame.path}", line {frame.line}, in {frame.function}')
    return "\n".join(lines)
