"""Start an interpreter before its trial, and run trials in it. `program.py` is the other side."""

from __future__ import annotations

import json
import select
import socket
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from pytest_error_triage.experiment import processes
from pytest_error_triage.experiment.warm.imports import ImportList
from pytest_error_triage.experiment.warm.program import START, Request, Role


class Start(NamedTuple):
    """All that is fixed when an interpreter starts. Worlds that agree in it can share one."""

    python: str
    root: Path
    cwd: Path
    as_module: bool
    #: The environment, with the hash seed, but without what differs from trial to trial.
    variables: frozenset[tuple[str, str]]
    #: The packages that are installed in the folders of PYTHONPATH. pytest may be one of them.
    installed: frozenset[Path]


class Interpreter:
    def __init__(
        self, role: Role, start: Start, listed: ImportList, zone: str | None, grace: float
    ) -> None:
        """`zone` is the value of TZ under which it loads the libraries."""
        self.role, self.started = role, monotonic()
        self.has_ended = self._is_ready = False
        #: What it prints outside a trial, such as why it does not load a library.
        self.output = listed.folder / "output"
        folder = tempfile.mkdtemp(dir=listed.folder)
        environ = {**dict(start.variables), "TMPDIR": folder}
        if zone is not None:
            environ["TZ"] = zone
        self._channel, theirs = socket.socketpair()
        descriptor = theirs.fileno()
        arguments = (role.value, str(descriptor), str(listed.folder), str(start.root))
        with theirs, self.output.open("ab") as output:
            self._process = processes.start(
                [start.python, "-c", START, *arguments],
                output=output,
                env=environ,
                cwd=start.cwd,
                # A template's keeper ends the trial, and needs a moment for that itself.
                grace=grace + 1 if role is Role.TEMPLATE else grace,
                passed=[descriptor],
            )

    def is_ready(self, patience: float | None) -> bool:
        """Wait for it to get ready, for at most so many seconds."""
        # One that was ready may have been killed since, as for want of memory.
        if self._read_line(0 if self._is_ready else patience):
            self._is_ready = True
        return self._is_ready and not self.has_ended

    def run(
        self, request: Request, time_limit: float | None, meanwhile: Callable[[], object]
    ) -> int | None:
        """Give the exit status of a trial, or end it at its limit and give None."""
        text = json.dumps(request).encode()
        self._send(b"%d\n%s" % (len(text), text))
        if self.role is not Role.TEMPLATE:
            self.has_ended = True
            return processes.wait(self._process, time_limit, meanwhile)
        began, answer = monotonic(), None
        try:
            while answer is None:
                if time_limit is not None and monotonic() - began > time_limit:
                    return None
                answer = self._read_line(0.05)
                meanwhile()
        finally:
            if answer is None:
                self._send(b"\n")
                self._read_line(None)
        return int(answer) if answer else processes.wait(self._process, None)

    def close(self) -> None:
        self.has_ended = True
        self._channel.close()
        processes.end(self._process)

    def _send(self, data: bytes) -> None:
        with suppress(ConnectionError):  # It has ended, which the next read will show.
            self._channel.sendall(data)

    def _read_line(self, seconds: float | None) -> str | None:
        """Give the program's next line, "" if it has ended, or None if it is still busy."""
        if not select.select([self._channel], [], [], seconds)[0]:
            return None
        line = b""
        with suppress(ConnectionError):
            line = self._channel.recv(64)  # A line is short, is written at once, and awaits ours.
        self.has_ended |= not line
        return line.decode()
