"""Tell whether a process can be sent a signal without a test's noticing it.

A signal ends some waits early: `sleep`, `poll`, `select` and their kin. Python takes its own up
again, but other native code may not, and the test's result would change. Only Linux shows what a
process is waiting in.
"""

from __future__ import annotations

import re
import sys
from pathlib import Path

#: The kernel's names for the waits that go on after a signal: for a lock, a pipe or a child.
_RESUMED = re.compile(r"futex|pipe_(read|write|wait)|do_wait|lock_inode_wait")
#: A mapped extension module that is not Python's own, or the way to any native function.
_OTHER_NATIVE_CODE = re.compile(r"(?m)/_ctypes\.|^(?!.*/lib-dynload/).*\.(cpython-.*|abi3)\.so")
#: The first arguments of `clock_nanosleep` in `time.sleep`: until a time on the monotonic clock.
_UNTIL_A_DEADLINE = ["0x1", "0x1"]


def can_take_signal(pid: int) -> bool:
    state = _read(pid, "stat").rpartition(")")[2].split()[:1]
    if not state:
        return False
    wait = _read(pid, "wchan")
    if state == ["R"] or _RESUMED.search(wait):
        return True
    if "nanosleep" in wait and (call := _read(pid, "syscall").split()):
        return call[1:3] == _UNTIL_A_DEADLINE
    return _has_only_pythons_code(pid)


def _has_only_pythons_code(pid: int) -> bool:
    if "_ctypes" in sys.builtin_module_names:  # then nothing shows whether it is in use
        return False
    mapped = _read(pid, "maps")
    return bool(mapped) and not _OTHER_NATIVE_CODE.search(mapped)


def _read(pid: int, name: str) -> str:
    try:
        return Path(f"/proc/{pid}/{name}").read_text("ascii", "replace")
    except OSError:
        return ""
