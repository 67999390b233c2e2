"""Print, ask and log for `fix`."""

import json
import sys
import time
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rich.console import Console

from pytest_error_triage.report.console import literal
from pytest_error_triage.text.phrases import count, plain

_YES, _NO = ("y", "yes", "はい"), ("", "n", "no", "いいえ")
#: Without a terminal, a long run prints its progress this often.
_QUIET_SECONDS = 15


class Dialogue:
    def __init__(self, console: Console, mask: Callable[[str], str], state: Path) -> None:
        self.console, self.mask = console, mask
        self.log_file = state / "repair.log"

    def say(self, text: str = "", style: str = "") -> None:
        self.console.print(literal(self.mask(text), style), soft_wrap=True)

    def log(self, operation: str, detail: str) -> None:
        when = time.strftime("%Y-%m-%dT%H:%M:%S%z")
        entry = {"time": when, "operation": operation, "detail": self.mask(detail)}
        with suppress(OSError), self.log_file.open("a", encoding="utf-8") as file:
            print(json.dumps(entry), file=file)

    @property
    def interactive(self) -> bool:
        return bool(sys.stdin and sys.stdin.isatty())

    def ask(self, question: str) -> bool:
        """Ask a question. Only a yes that is typed at a terminal counts."""
        answer = "" if not self.interactive else None
        while answer not in (*_YES, *_NO):
            try:
                typed = input(f"{plain(self.mask(question))} [y/N] ")
            except (EOFError, UnicodeDecodeError):
                typed = ""
                self.say()
            answer = unicodedata.normalize("NFKC", typed).strip().lower()
        self.log("ask", f"{question} {answer if self.interactive else '(no terminal)'}")
        return answer in _YES

    @contextmanager
    def progress(self, label: str) -> Iterator[Callable[[int], object]]:
        """Show that something is under way. Give a function that takes the tests done so far."""
        self.log("run", label)
        label = plain(self.mask(label))
        if self.console.is_terminal:
            with self.console.status(literal(label), spinner="line") as status:
                yield lambda done: status.update(literal(f"{label}: {done:,} done"))
            return
        self.say(f"{label}...", "dim")
        told = time.monotonic()

        def tell(done: int) -> None:
            nonlocal told
            if time.monotonic() - told > _QUIET_SECONDS:
                told = time.monotonic()
                self.say(f"  {count(done, 'test')} done" if done else "  still starting", "dim")

        yield tell
