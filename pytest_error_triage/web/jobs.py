"""Run the commands of the page as child processes, so that no crash or hang reaches the server."""

from __future__ import annotations

import os
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pytest_error_triage.experiment import processes
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.text.phrases import plain

#: What a card is said to be doing while a job's command runs, or while a command has claimed it.
#: `why` claims its cards as `blame` does.
BUSY = {
    "retry": "retrying",
    "diagnose": "diagnosing",
    "why": "investigating",
    "blame": "investigating",
}
KEPT_JOBS, KEPT_LINES, LONGEST_LINE = 10, 200, 500


class BackgroundJob:
    """One `error-triage` command, and the end of its output. It cannot outlive the server."""

    def __init__(
        self, action: str, cards: Sequence[str], options: Sequence[str], mask: Callable[[str], str]
    ) -> None:
        self.id, self.action, self.cards = os.urandom(6).hex(), action, tuple(cards)
        self._mask = mask
        self._lines: deque[str] = deque(maxlen=KEPT_LINES)
        self._ending = ""
        with ExitStack() as resources:
            argv = [sys.executable, "-u", "-m", "pytest_error_triage", action, *options]
            if action == "retry":
                argv.append("--verbose")
            if len(cards) == 1:
                argv += cards
            else:  # a cause may have more cards than a command line can hold
                folder = resources.enter_context(tempfile.TemporaryDirectory(prefix="triage-"))
                Path(folder, "cards").write_text("\n".join(cards), encoding="ascii")
                argv.append(f"@{Path(folder, 'cards')}")
            read_end, write_end = os.pipe()
            self._printed = resources.enter_context(os.fdopen(read_end, errors="replace"))
            with os.fdopen(write_end, "wb") as output:
                self._process = processes.start(argv, output=output, env=os.environ)
            resources.enter_context(self._process)
            self._reader = threading.Thread(target=self._read, args=(resources.pop_all(),))
        self._reader.start()

    @property
    def running(self) -> bool:
        return self._reader.is_alive()

    def stop(self) -> None:
        """Interrupt the command and its tests. They are killed if they take long to clean up."""
        assert self._process.stdin
        self._ending = self._ending or "stopped"
        self._process.stdin.close()

    def wait(self) -> None:
        self._reader.join()

    def describe(self) -> dict[str, Any]:
        running = self.running
        return {
            "id": self.id,
            "cards": self.cards,
            "busy": BUSY[self.action] if running else None,
            "title": f"Output of {self.action} ({'running' if running else self._ending})",
            "output": "\n".join(self._lines.copy()),
        }

    def _read(self, resources: ExitStack) -> None:
        assert self._process.stdout
        with resources:
            for line in self._printed:
                self._lines.append(plain(self._mask(line.rstrip()))[:LONGEST_LINE])
            status = self._process.stdout.read().decode() or "unknown"
        # 1 is how a command says that something is still failing.
        ending = "finished" if status in ("0", "1") else f"ended with status {status}"
        self._ending = self._ending or ending


class Jobs:
    """The jobs of one server. A card is in one running job at most."""

    def __init__(self, options: Sequence[str], mask: Callable[[str], str]) -> None:
        self._options, self._mask = options, mask
        self._jobs: list[BackgroundJob] = []
        self._lock = threading.Lock()

    def start(self, action: str, cards: Sequence[str]) -> None:
        with self._lock:
            self.refuse_busy(cards)
            ended = [job for job in self._jobs if not job.running]
            kept = [job for job in self._jobs if job not in ended[:-KEPT_JOBS]]
            try:
                self._jobs = [*kept, BackgroundJob(action, cards, self._options, self._mask)]
            except OSError as error:
                raise Refusal(f"cannot start {action}: {error}") from error

    def refuse_busy(self, cards: Sequence[str]) -> None:
        for job in self._running_on(cards):
            raise Refusal(f"the card is already {BUSY[job.action]}; wait until that has ended")

    def stop(self, cards: Sequence[str]) -> None:
        for job in self._running_on(cards):
            job.stop()

    def describe(self) -> list[dict[str, Any]]:
        return [job.describe() for job in self._jobs]

    def close(self) -> None:
        for job in self._jobs:
            job.stop()
        for job in self._jobs:
            job.wait()

    def _running_on(self, cards: Sequence[str]) -> list[BackgroundJob]:
        return [job for job in self._jobs if job.running and not set(cards).isdisjoint(job.cards)]
