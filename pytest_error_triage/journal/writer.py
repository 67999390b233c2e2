"""Append a process's events to its part of the journal, one line of JSON each."""

from __future__ import annotations

import json
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytest_error_triage.journal import EVENTS, LOCK, MAIN
from pytest_error_triage.journal.tally import Tally
from pytest_error_triage.model.codec import encode
from pytest_error_triage.system import locks

# Taken now, like the file's own `write`: an event is added while a test's mocks are in place.
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_PHASE_LINES = {phase: b'["phase","%s"]\n' % phase.encode() for phase in ("call", "teardown")}


class Journal:
    """Keeps its own tally, so that a full disk costs the journal and not the run's results."""

    def __init__(self) -> None:
        self.tally = Tally()
        #: The path of this process's files, without their suffix. None until it is opened.
        self.part: Path | None = None
        self._handlers: dict[str, Callable[..., None]] = {
            name.removeprefix("on_"): getattr(self.tally, name)
            for name in vars(Tally)
            if name.startswith("on_")
        }
        self._file: Any = None
        self._lock: sqlite3.Connection | None = None

    def open(self, folder: Path, part: str = MAIN) -> None:
        """Begin to write. Raise OSError or sqlite3.Error if the folder cannot be used."""
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if part == MAIN:
            # Before the events exist, so that nobody ever finds them unlocked.
            self._lock = locks.take(folder / LOCK)
        self._file = (folder / (part + EVENTS)).open("ab", buffering=0)
        self.part = folder / part

    def add(self, kind: str, *values: Any) -> None:
        """Add an event of builtins. Its texts must be masked already."""
        self._handlers[kind](*values)
        self._append(_to_json((kind, *values)).encode() + b"\n")

    def add_value(self, kind: str, value: tuple[Any, ...]) -> None:
        """Add an event that holds one of the model's values."""
        self._handlers[kind](value)
        if self._file:
            self._append(_to_json((kind, encode(value))).encode() + b"\n")

    def add_phase(self, phase: str) -> None:
        """Do as `add` does, for the two events that every test has alike."""
        self.tally.on_phase(phase)
        self._append(_PHASE_LINES[phase])

    def _append(self, line: bytes) -> None:
        if self._file:
            try:
                self._file.write(line)
            except (OSError, ValueError):  # the disk is full, or a test has closed the file
                self._file = None

    def seconds_since_event(self) -> float:
        """Tell how long ago the last event was added, by a clock that no test can have moved."""
        if self.part is None:
            return 0.0
        now = self.part.with_suffix(".stack")
        now.touch()
        return now.stat().st_mtime - self.part.with_suffix(EVENTS).stat().st_mtime

    def close(self, *, remove: bool) -> None:
        """End the writing. A journal that is not removed is left for another process to read."""
        file, self._file = self._file, None
        with suppress(OSError):
            if file:
                file.close()
            if remove and self.part:
                # While the lock is still held, so that it is never taken for a dead run.
                self.part.with_suffix(EVENTS).unlink()
        if self._lock:
            self._lock.close()
        if remove and self.part and self.part.name == MAIN:
            shutil.rmtree(self.part.parent, ignore_errors=True)
        self.part = None
