"""Work out how a process died, from the files of its part of the journal."""

from __future__ import annotations

import re
import signal
import time
from pathlib import Path

from pytest_error_triage.classify import endings
from pytest_error_triage.journal import EVENTS
from pytest_error_triage.journal.stacks import as_text, own_frames, stacks_in
from pytest_error_triage.journal.tally import Running
from pytest_error_triage.model import Attempt, Failure, Frame, Record, Stop, Verdict
from pytest_error_triage.model.nodeids import RUN_END, file_of, function_of
from pytest_error_triage.text.phrases import duration

DURING = {
    "collect": "on import",
    "setup": "in its set-up",
    "call": "in its call",
    "teardown": "in its teardown",
    "wait": "before its rerun",
    "debugger": "in the debugger",
}
#: The signals by which a job is cancelled, apart from SIGINT, which pytest handles itself.
STOP_SIGNALS = ("SIGTERM", "SIGHUP")
_FATAL_ERRORS = {
    "Segmentation fault": "SIGSEGV",
    "access violation": "SIGSEGV",
    "Aborted": "SIGABRT",
    "Bus error": "SIGBUS",
    "Floating": "SIGFPE",
    "Illegal instruction": "SIGILL",
}
#: How faulthandler begins a dump: of a fatal error, or of pytest's `faulthandler_timeout`.
_DUMP = r"(?m)^(?=Fatal Python error: |Windows fatal exception: |Timeout \()"


class Death:
    def __init__(self, part: Path, root: Path, status: int | None, stopped_by: str = "") -> None:
        """`status` is as `subprocess` gives it, and None where nobody saw it."""
        self._part, self._root, self._status = part, root, status
        #: When its last phase began.
        self.began = self._time_of(EVENTS) or time.time()
        #: What stopped it from outside, if that is known.
        self.signal = next((name for name in STOP_SIGNALS if self._dump(f".{name}")), stopped_by)
        self._crash = re.split(_DUMP, self._dump(".crash"))[-1]

    @property
    def is_evident(self) -> bool:
        """Tell whether the files alone show that the process came to a bad end."""
        return bool(self.signal or self._fatal_signal())

    def record(self, running: Running | None) -> Record:
        """Make the record of what was running, or else one of the whole run."""
        verdict, stop = self._verdict(running)
        frames, text = self.stack()
        if running is None:
            running = Running(RUN_END, "run", "call")
        elif not frames and running.kind != "run":
            frames = (Frame(file_of(running.nodeid), 0, function_of(running.nodeid)),)
        phase = running.phase if running.phase in ("collect", "setup", "teardown") else "call"
        failure = Failure(phase, verdict, frames, f"{text}\n{verdict.cause}".strip())
        return Record(running.nodeid, (Attempt((failure,), self.lasted()),), stop, running.kind)

    def _verdict(self, running: Running | None) -> tuple[Verdict, Stop | None]:
        """A test that was cut off from outside may be innocent, which its `Stop` then says."""
        during = DURING[running.phase] if running else "outside any test"
        timed_out = running.timed_out if running else 0
        lasted = duration(self.lasted())
        hung = self._time_of(".slow") is not None and self._is_recent(".slow")
        unsure = None if hung else Stop.INTERRUPTED
        signal_name = _signal_name(self._status)
        if timed_out:
            return endings.timed_out(during, duration(timed_out)), None
        if fatal := self._fatal_signal():
            return endings.crashed(fatal, during), None
        if endings.is_crash_signal(signal_name):
            return endings.crashed(signal_name, during), None
        if self.signal or signal_name not in ("", "SIGKILL"):
            name, in_test = self.signal or signal_name, bool(running and running.kind == "test")
            return endings.stopped(name, during, lasted, hung=hung, in_test=in_test), unsure
        if signal_name:
            return endings.killed(during, lasted if hung else ""), unsure
        if self._crash.startswith("Timeout") and self._ended_with(".crash"):
            return endings.timed_out(during, lasted), None
        if self._status is not None:
            return endings.exited(self._status, during), None
        return endings.vanished(during, lasted if hung else ""), unsure

    def _fatal_signal(self) -> str:
        """A child that the test forked prints its crash there too, and the test goes on."""
        heading = self._crash.partition("\n")[0]
        if not heading.startswith(("Fatal", "Windows")) or not self._ended_with(".crash"):
            return ""
        return next((name for words, name in _FATAL_ERRORS.items() if words in heading), "SIGABRT")

    def stack(self) -> tuple[tuple[Frame, ...], str]:
        """Give the project's frames at which it stood, and the text of each thread of interest."""
        signalled = (self._dump(f".{name}") for name in STOP_SIGNALS)
        crashed = bool(self._fatal_signal())
        dumps = [self._crash] if crashed else [*signalled, self._dump(".stack"), self._crash]
        stacks = stacks_in(next(filter(None, dumps), ""))
        if not stacks:
            return (), ""
        chosen = next((s for s in stacks if crashed and s.current), stacks[-1])
        texts = [f"Stack (most recent call last):\n{as_text(chosen.frames, self._root)}"]
        for other in stacks:
            if other.frames != chosen.frames and own_frames(other.frames, self._root):
                texts.insert(0, f"Another thread:\n{as_text(other.frames, self._root)}")
        frames = own_frames(chosen.frames, self._root) or own_frames(stacks[-1].frames, self._root)
        return frames, "\n".join(texts)

    def lasted(self) -> float:
        """Give the seconds from the last event to the last sign of the process."""
        suffixes = (".gone", ".stack", *(f".{name}" for name in STOP_SIGNALS))
        last_sign = max(self._time_of(suffix) or 0 for suffix in suffixes)
        return max(0.0, last_sign - self.began)

    def _ended_with(self, suffix: str) -> bool:
        """Tell whether the process went right after this file was written. A core takes a while."""
        gone, written = self._time_of(".gone"), self._time_of(suffix) or 0
        return gone is None or gone - written < 30

    def _dump(self, suffix: str) -> str:
        """Read a file, unless it is from before the phase in which the process died."""
        if not self._is_recent(suffix):
            return ""
        return self._part.with_suffix(suffix).read_text("ascii", "replace")

    def _is_recent(self, suffix: str) -> bool:
        return (self._time_of(suffix) or 0) >= self.began

    def _time_of(self, suffix: str) -> float | None:
        try:
            return self._part.with_suffix(suffix).stat().st_mtime
        except OSError:
            return None


def _signal_name(status: int | None) -> str:
    if status is None or status >= 0:
        return ""
    return next((each.name for each in signal.Signals if each == -status), f"signal {-status}")
