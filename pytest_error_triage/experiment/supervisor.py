"""Run a command, and end it and all that it started once standard input is closed.

`processes.start` runs this file as a script and holds the other end of the pipe. The system closes
that end however the holder dies, even by SIGKILL. The command's output goes to standard error,
and its exit status is printed.
"""

import ctypes
import os
import select
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

#: Seconds for fixtures to clean up, between the interrupt and the kill.
GRACE = 3
_PR_SET_CHILD_SUBREAPER = 36
_IS_WINDOWS = sys.platform == "win32"


def supervise(argv: list[str], stdin: str, grace: float) -> int:
    adopt_orphans()
    with Path(stdin).open("rb") as given:
        # We have no descriptors to hand down but those that were passed to us for the command.
        command = subprocess.Popen(
            argv, stdin=given, stdout=sys.stderr, start_new_session=True, close_fds=_IS_WINDOWS
        )
    if _IS_WINDOWS:
        _watch(command.pid, sys.stdin.fileno(), grace)
        return command.wait()
    return wait_for(command.pid, sys.stdin.fileno(), grace)


def adopt_orphans() -> None:
    """A daemon leaves the process group. This makes it our child when its parent ends."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def wait_for(pid: int, lifeline: int, grace: float) -> int:
    """Wait for a child that leads a process group, end all that it left, and give its status.

    It is stopped as soon as the descriptor `lifeline` has something to read, or is at its end.
    """
    _watch(pid, lifeline, grace)
    # Adopted processes are reaped too, as a test may be waiting for one to be gone.
    while (ended := os.wait())[0] != pid:
        pass
    with suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    with suppress(OSError):  # there is no child left, or it is not ours to kill
        while os.waitpid(-1, os.WNOHANG):
            for child in _children():
                os.kill(child, signal.SIGKILL)
            time.sleep(0.005)
    return os.waitstatus_to_exitcode(ended[1])


def _watch(pid: int, lifeline: int, grace: float) -> None:
    threading.Thread(target=_stop_when_abandoned, args=(pid, lifeline, grace), daemon=True).start()


def _stop_when_abandoned(pid: int, lifeline: int, grace: float) -> None:
    if sys.platform == "win32":
        os.read(lifeline, 1)
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(pid)], capture_output=True)
        with suppress(OSError):  # If taskkill has failed, we would wait for ever.
            os.kill(pid, signal.SIGTERM)
        return
    # Nothing is read, since what comes may be meant for whoever has the descriptor after us.
    select.select([lifeline], [], [])
    with suppress(OSError):
        os.killpg(pid, signal.SIGINT)
        time.sleep(grace)
        os.killpg(pid, signal.SIGKILL)


def _children() -> list[int]:
    found = []
    for name in filter(str.isdecimal, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError, IndexError):  # it has just ended
            parent = Path("/proc", name, "stat").read_bytes().rpartition(b")")[2].split()[1]
            if int(parent) == os.getpid():
                found.append(int(name))
    return found


if __name__ == "__main__":
    status = supervise(sys.argv[3:], stdin=sys.argv[2], grace=float(sys.argv[1]))
    with suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), str(status).encode())
