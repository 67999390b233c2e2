"""The watched process's side of the watchdog: start it, and let signals leave a stack behind.

No test may notice any of this. So there is no thread, which would make `fork` warn; the watchdog
is no child, which `os.wait` would find; and the signal handlers pass for the default ones.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import faulthandler
import os
import signal
import subprocess
import sys
from _thread import get_ident
from contextlib import suppress
from os import close, dup2, fstat, read, write
from pathlib import Path
from typing import Any

_WATCHDOG = str(Path(__file__).with_name("watchdog.py"))
_POSIX = os.name == "posix"
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP) if _POSIX else ()
#: Starts a command whose parent is gone at once. A shell gives a background job no input by itself.
_DETACHED = ("/bin/sh", "-c", '{ "$@" <&9 9<&- & } 9<&0', "sh")

_watches: list[Watch] = []
#: By thread: the signals that were blocked before it began to fork.
_masks: dict[int, Any] = {}


class _Handler(int):
    """A signal handler that equals SIG_DFL, so that `signal.getsignal` reports the default.

    Code that installs its own handler, or checks that it has put the old one back, then behaves
    as it does under bare pytest.
    """

    watch: Watch

    def __call__(self, number: int, frame: object) -> None:
        self.watch.stop(number)


class Watch:
    def __init__(self, part: Path, slow_after: float, *, stops: bool, cleans: bool) -> None:
        """Start the watchdog, on this process's standard output and error.

        With `stops`, SIGTERM and SIGHUP wait for the reports. With `cleans`, a journal does not
        outlive this process.
        """
        self._stops = stops and _POSIX
        self._handler = _Handler()
        self._handler.watch = self
        #: A descriptor that has been led to the watchdog, and a copy of what it was before.
        self._diverted: tuple[int, int] | None = None
        self._stack = _open(part.with_suffix(".stack"))
        self._dumps = {each: _open(part.with_suffix(f".{each.name}")) for each in _STOP_SIGNALS}
        roles = f"{'stops' if self._stops else ''},{'cleans' if cleans else ''}"
        command = [sys.executable, "-I", "-S", _WATCHDOG, str(part), str(os.getpid())]
        self._start([*command, str(slow_after), roles], part.parent)
        if not _watches and _POSIX:
            _hook_into_fork()
        _watches.append(self)
        if _POSIX:
            # By default this signal is ignored, so it is harmless whatever a test has reset.
            faulthandler.register(signal.SIGURG, self._stack, chain=True)
        self.arm()

    def _start(self, command: list[str], folder: Path) -> None:
        its_input, self._lifeline = os.pipe()
        # Nothing is ever written to this one. It ends when the watchdog has done its work.
        self._done, its_end = os.pipe()
        try:
            if sys.platform != "win32":
                detached = [*_DETACHED, *command]
                subprocess.run(
                    detached,
                    stdin=its_input,
                    pass_fds=[its_end],
                    cwd=folder,
                    start_new_session=True,
                )
            else:
                # In a group of its own, Ctrl-C does not reach it. Its folder is one where no
                # module can shadow another, and which nobody will want to remove.
                watchdog = subprocess.Popen(
                    command,
                    stdin=its_input,
                    cwd=sys.base_prefix,
                    creationflags=subprocess.CREATE_NEW_PROCESS_GROUP,
                )
                watchdog.returncode = 0  # or Python would warn that nobody waits for it
        finally:
            close(its_input)
            close(its_end)

    def arm(self) -> None:
        """Take each stop signal that has its default action, as after a test has put that back."""
        if self not in _watches:
            return  # a plugin runs the test in a fork, which has let go of the watch
        for number in _STOP_SIGNALS:
            current = _signal.getsignal(number)
            if current is self._handler or current != _signal.SIG_DFL:
                continue
            with suppress(ValueError):  # this is not the main thread
                if self._stops:
                    faulthandler.unregister(number)
                    _signal.signal(number, self._handler)
                # This one runs even where Python's cannot, and then calls the one before it.
                faulthandler.register(number, self._dumps[number], chain=True)
                _signal.siginterrupt(number, True)

    def divert(self, descriptor: int) -> None:
        """Lead what is written to a copy of standard error through the watchdog, which keeps it."""
        self._diverted = descriptor, os.dup(descriptor)
        dup2(self._lifeline, descriptor, inheritable=False)

    def undivert(self) -> None:
        if self._diverted:
            (descriptor, before), self._diverted = self._diverted, None
            dup2(before, descriptor, inheritable=False)
            close(before)

    def dump_stacks(self) -> None:
        faulthandler.dump_traceback(self._stack)

    def stop(self, number: int) -> None:
        """Wait while the watchdog writes the reports, and then die as bare pytest would have."""
        for each in _STOP_SIGNALS:
            _signal.signal(each, _signal.SIG_IGN)  # `timeout` sends two
        try:
            dump = self._dumps[signal.Signals(number)]
            if not fstat(dump).st_size:
                faulthandler.dump_traceback(dump)
            write(self._lifeline, b"\0")
            read(self._done, 1)
        finally:
            _signal.signal(number, _signal.SIG_DFL)
            _signal.raise_signal(number)
            os._exit(128 + number)  # the first process of a container is spared by the kernel

    def close_files(self) -> None:
        """Let go of the journal's files, and leave the watchdog waiting."""
        descriptors, self._stack, self._dumps = (self._stack, *self._dumps.values()), -1, {}
        for descriptor in descriptors:
            with suppress(OSError):
                close(descriptor)

    def follow_to_the_exit(self) -> None:
        """Keep the watchdog until the process is gone, for a crash while Python shuts down."""
        if _POSIX:
            faulthandler.enable(os.dup(self._lifeline))

    def close(self) -> None:
        """Put everything back. The watchdog ends when it sees its pipe close."""
        if self not in _watches:
            return
        _watches.remove(self)
        with suppress(OSError, ValueError):
            self.undivert()
            for number in _STOP_SIGNALS:
                _unregister(number, self._handler)
            if _POSIX:
                _unregister(signal.SIGURG, self._handler)
        for descriptor in (self._lifeline, self._done):
            with suppress(OSError):
                close(descriptor)
        self.close_files()


def _open(path: Path) -> int:
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)


def _unregister(number: int, ours: _Handler) -> None:
    """faulthandler puts back the action that it found, though the project may have set another."""
    current = _signal.getsignal(number)
    faulthandler.unregister(number)
    if current is not None:
        _signal.signal(number, _signal.SIG_DFL if current is ours else current)


_hooked = False


def _hook_into_fork() -> None:
    global _hooked
    if not _hooked:
        _hooked = True
        os.register_at_fork(before=_block, after_in_parent=_unblock, after_in_child=_in_child)


def _block() -> None:
    """A child that is terminated at once must not meet our handler before it has dropped it."""
    if _watches:
        _masks[get_ident()] = _signal.pthread_sigmask(_signal.SIG_BLOCK, _STOP_SIGNALS)


def _unblock() -> None:
    mask = _masks.pop(get_ident(), None)
    if mask is not None:
        _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)


def _in_child() -> None:
    for watch in _watches[::-1]:
        watch.close()
    _unblock()
