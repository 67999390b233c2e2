"""Run a command, and end it and all that it started once standard input is closed.

`processes.start` runs this file as a script and holds the other end of the pipe. The system closes
that end however the holder dies, even by SIGKILL. The command's output goes to standard error,
and its exit status is printed.
"""

import ctypes
import os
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


def supervise(argv: list[str], stdin: str, grace: float) -> int:
    if sys.platform == "linux":
        # A daemon leaves the process group. This makes it our child when its parent ends.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with Path(stdin).open("rb") as given:
        command = subprocess.Popen(argv, stdin=given, stdout=sys.stderr, start_new_session=True)
    threading.Thread(target=_stop_when_abandoned, args=(command.pid, grace), daemon=True).start()
    if sys.platform == "win32":
        return command.wait()
    # Adopted processes are reaped too, as a test may be waiting for one to be gone.
    while (ended := os.wait())[0] != command.pid:
        pass
    with suppress(OSError):
        os.killpg(command.pid, signal.SIGKILL)
    with suppress(OSError):  # there is no child left, or it is not ours to kill
        while os.waitpid(-1, os.WNOHANG):
            for pid in _children():
                os.kill(pid, signal.SIGKILL)
            time.sleep(0.005)
    return os.waitstatus_to_exitcode(ended[1])


def _stop_when_abandoned(pid: int, grace: float) -> None:
    os.read(sys.stdin.fileno(), 1)
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(pid)], capture_output=True)
        return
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
