"""Run a command as if nothing stood between it and its caller, and keep what it says."""

from __future__ import annotations

import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from shutil import which
from typing import IO, NamedTuple

from pytest_error_triage.command.transcript import STDERR, STDOUT, Transcript

_STOPPING = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGBREAK")
_OTHERS = ("SIGUSR1", "SIGUSR2")
_FROM_KEYBOARD = ("SIGINT", "SIGQUIT", "SIGBREAK")
#: How a shell reports a child that SIGHUP, SIGINT, SIGQUIT, SIGKILL or SIGTERM ended.
_SIGNAL_STATUSES = (129, 130, 131, 137, 143)
#: How long to wait for output from what the command left running in the background.
_LINGER_SECONDS = 0.5
_TICK = 0.02


class CommandExit(NamedTuple):
    #: The exit status, as a shell would give it.
    status: int
    #: The signal that ended it, or 0.
    signal: int
    seconds: float
    transcript: Transcript
    #: Its output could not be passed on, so its pipe was closed.
    cut_off: bool


class Supervisor:
    """Runs one command at a time, and passes on the signals that this process gets."""

    def __init__(self) -> None:
        #: The signal with which this process was asked to stop, or 0.
        self.stopped_by = 0
        self._child: subprocess.Popen[bytes] | None = None

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        numbers = (getattr(signal, name) for name in _STOPPING + _OTHERS if hasattr(signal, name))
        in_main_thread = threading.current_thread() is threading.main_thread()
        # An ignored signal, as under nohup, must stay ignored for the command to inherit that.
        earlier = {
            number: signal.signal(number, self._relay)
            for number in numbers
            if in_main_thread and signal.getsignal(number) is not signal.SIG_IGN
        }
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def _relay(self, number: int, frame: object) -> None:
        name = signal.Signals(number).name
        if name in _STOPPING:
            self.stopped_by = number
        # The terminal sends Ctrl-C to the command too, and a second one often means "abort".
        if self._child and not (name in _FROM_KEYBOARD and _in_foreground()):
            self._child.send_signal(number)

    def sleep(self, seconds: float) -> None:
        """Sleep, but end early when this process is asked to stop."""
        end = time.monotonic() + seconds
        while not self.stopped_by and (left := end - time.monotonic()) > 0:
            time.sleep(min(left, _TICK))

    def run(self, argv: Sequence[str], cwd: Path) -> CommandExit:
        """Run the command to its end. Raise OSError if it cannot be started."""
        transcript, started = Transcript(), time.monotonic()
        # Windows finds npm.cmd for `npm` only through PATHEXT, which Popen does not consult.
        program = (os.name == "nt" and which(argv[0])) or argv[0]
        child = subprocess.Popen(
            [program, *argv[1:]],
            cwd=cwd,
            # Python holds back what it prints to a pipe, which would put it after its traceback.
            env={"PYTHONUNBUFFERED": "1", **os.environ},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if _one_destination() else subprocess.PIPE,
            bufsize=0,
            # Inherited descriptors, such as make's jobserver, belong to the command.
            close_fds=False,
        )
        self._child = child
        if self.stopped_by:
            child.send_signal(self.stopped_by)
        pipes = {STDOUT: child.stdout, STDERR: child.stderr}
        copiers = [
            _StreamCopier(pipe, stream, transcript) for stream, pipe in pipes.items() if pipe
        ]
        for copier in copiers:
            copier.start()
        code = child.wait()
        self._child = None
        seconds = time.monotonic() - started
        self._drain(copiers)
        status = 128 - code if code < 0 else code
        killed = code < 0 or code in _SIGNAL_STATUSES
        cut_off = any(copier.failed for copier in copiers)
        return CommandExit(status, status - 128 if killed else 0, seconds, transcript, cut_off)

    def _drain(self, copiers: Sequence[_StreamCopier]) -> None:
        """Wait for a slow reader of ours, but not for a daemon that holds the pipe open."""
        for copier in copiers:
            patience = _LINGER_SECONDS
            # More than a pipe can hold was not written by the command that has ended.
            most = copier.copied + (2 << 20)
            while copier.is_alive() and patience > 0 and copier.copied < most:
                copier.join(_TICK)
                if self.stopped_by or not copier.writing:
                    patience -= _TICK


class _StreamCopier(threading.Thread):
    """Copies one of the command's streams to ours. A thread, since Windows cannot poll a pipe."""

    def __init__(self, pipe: IO[bytes], stream: int, transcript: Transcript) -> None:
        super().__init__(daemon=True)
        self._pipe, self._stream, self._transcript = pipe, stream, transcript
        self.writing = self.failed = False
        self.copied = 0

    def run(self) -> None:
        # If our reader has gone, closing the pipe tells the command so, as it would without us.
        with self._pipe, suppress(OSError):
            while chunk := os.read(self._pipe.fileno(), 1 << 16):
                self.writing = True
                self._transcript.add(self._stream, chunk)
                self._write(memoryview(chunk))
                self.copied += len(chunk)
                self.writing = False

    def _write(self, rest: memoryview) -> None:
        while rest:
            try:
                rest = rest[os.write(self._stream, rest) :]
            except BlockingIOError:
                time.sleep(_TICK)
            except OSError:
                self.failed = True
                raise


def _one_destination() -> bool:
    """Tell whether one pipe will do for both streams, which keeps their order exact."""
    try:
        return os.name == "posix" and os.path.sameopenfile(STDOUT, STDERR)
    except OSError:
        return False


def _in_foreground() -> bool:
    if not hasattr(os, "tcgetpgrp"):
        return True
    for descriptor in (0, STDOUT, STDERR):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False
