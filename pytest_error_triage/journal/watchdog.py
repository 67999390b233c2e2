"""Watch a pytest process from outside, where a hang or a crash in it cannot reach.

`watch.py` starts this file as a script, and holds the other end of its standard input. What comes
through that pipe is faulthandler's report of a crash, or a NUL from a process that was told to
stop and is waiting. The pipe's end is the end of the process.

It starts with every run, so it imports next to nothing. Whatever needs the package is left to
`runner/last_words.py`.
"""

import os
import sys
import time
from _thread import allocate_lock, start_new_thread

_TICK = 0.2
#: Seconds for the process to notice a signal, and for its report to be written.
_TO_NOTICE, _TO_REPORT = 1.0, 30.0
_TIMED_EVENTS = (b'["start"', b'["phase","setup"', b'["phase","call"', b'["phase","teardown"')


class Watchdog:
    def __init__(self, part: str, pid: int, slow_after: float, roles: str) -> None:
        """`roles` has "stops" if it is to end a stopped run, and "cleans" to remove the journal."""
        self._part, self._pid, self._slow_after, self._roles = part, pid, slow_after, roles
        self._gone = self._waiting = False
        self._news = allocate_lock()
        self._news.acquire()
        #: What was said of a crash after the run had ended, and had removed its journal.
        self._late_crash = b""
        try:
            # Windows could not remove a journal that is open here.
            self._events = os.open(part + ".jsonl", os.O_RDONLY) if os.name == "posix" else -1
        except OSError:
            self._events = -1

    def run(self) -> None:
        start_new_thread(self._listen, ())
        size, since, said = -1, 0.0, False
        while not self._gone:
            if "stops" in self._roles and self._was_told_to_stop() and self._end_run():
                return
            if (now := self._size(".jsonl")) != size:
                size, since, said = now, time.monotonic(), False
            elif not said and 0 < self._slow_after <= time.monotonic() - since:
                said = True
                self._name_slow_test()
            self._news.acquire(timeout=_TICK)
        self._clean_up()

    def _listen(self) -> None:
        while data := os.read(0, 1 << 16):
            if text := data.replace(b"\0", b""):
                if self._size(".jsonl") < 0:
                    self._late_crash += text
                self._append(".crash", text)
                try:
                    os.write(2, text)
                except OSError:
                    continue
            if b"\0" in data:
                self._waiting = True
                self._wake()
        self._gone = True
        self._wake()

    def _wake(self) -> None:
        if self._news.locked():
            self._news.release()

    def _was_told_to_stop(self) -> bool:
        return self._waiting or self._size(".SIGTERM") > 0 or self._size(".SIGHUP") > 0

    def _end_run(self) -> bool:
        """Write the reports of a stopped run. Return False if it was a false alarm."""
        size = self._size(".jsonl")
        if not self._waiting:
            self._news.acquire(timeout=_TO_NOTICE)
        if not (self._waiting or self._gone) and self._size(".jsonl") != size:
            # The run goes on, so a handler of the project's own has dealt with the signal.
            for suffix in (".SIGTERM", ".SIGHUP"):
                os.truncate(self._part + suffix, 0)
            return False
        self._last_words("stopped")
        if not (self._waiting or self._gone):
            # It is stuck in native code, where no handler runs. Bare pytest would be dead by now.
            os.kill(self._pid, 9)
        return True

    def _name_slow_test(self) -> None:
        try:
            with open(self._part + ".jsonl", "rb") as events:  # noqa: PTH123
                events.seek(max(0, self._size(".jsonl") - (1 << 16)))
                last = events.read().splitlines()[-1]
        except (OSError, IndexError):
            return
        if last.startswith(_TIMED_EVENTS):
            self._append(".slow", b"\n")
            self._last_words("slow")

    def _report_late_crash(self) -> None:
        """Bring the journal back, with the crash, to take back the run's success."""
        import tempfile

        with os.fdopen(self._events, "rb") as file:
            events = file.read()
        # The next command may take up the one in the store while the files are being written.
        parts = [] if "cleans" in self._roles else [self._part]
        parts.append(f"{tempfile.mkdtemp(prefix='triage-')}/{self._part.rpartition('/')[2]}")
        for part in parts:
            self._part = part
            os.makedirs(os.path.dirname(self._part), 0o700, exist_ok=True)  # noqa: PTH103, PTH120
            self._append(".jsonl", events)
            self._append(".crash", self._late_crash)
        self._last_words("crashed")

    def _last_words(self, occasion: str) -> None:
        import subprocess
        from contextlib import suppress

        module = "pytest_error_triage.runner.last_words"
        with suppress(OSError, subprocess.SubprocessError):
            command = [sys.executable, "-m", module, occasion, self._part]
            subprocess.run(command, stdin=subprocess.DEVNULL, timeout=_TO_REPORT)

    def _clean_up(self) -> None:
        if self._size(".jsonl") < 0:  # the run has ended well, and has removed its journal
            if self._late_crash and self._events >= 0:
                self._report_late_crash()
            return
        self._append(".gone", b"\n")
        if "cleans" in self._roles:
            import shutil

            shutil.rmtree(os.path.dirname(self._part), ignore_errors=True)  # noqa: PTH120

    def _size(self, suffix: str) -> int:
        try:
            return os.stat(self._part + suffix).st_size  # noqa: PTH116
        except OSError:
            return -1

    def _append(self, suffix: str, data: bytes) -> None:
        try:
            with open(self._part + suffix, "ab") as file:  # noqa: PTH123
                file.write(data)
        except OSError:
            return


if __name__ == "__main__":
    Watchdog(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]), sys.argv[4]).run()
    os._exit(0)  # its thread may still be reading
