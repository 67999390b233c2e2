"""Copy what the tests print to a file as they go, so that a retry can be watched."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from pytest_error_triage.text.masking import Masker


class Echo:
    """Leaves pytest's capture as it is, so that a watched run ends like any other.

    It masks here, because only this process knows the secrets that a conftest has loaded.
    """

    def __init__(self, path: Path) -> None:
        self._log = path.open("ab", buffering=0)
        self._mask = Masker(os.environ)
        self._pending: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._copy(f"{item.nodeid}\n")
        for stream in (sys.stdout, sys.stderr):
            self._tap(stream)

    def pytest_runtest_makereport(self) -> None:
        # Before the teardown, which may take a secret out of the environment.
        if self._pending:
            self._copy("\n")

    def pytest_unconfigure(self) -> None:
        self._log.close()

    def _tap(self, stream: Any) -> None:
        write: Callable[[str], int] = stream.write

        def write_and_copy(text: str) -> int:
            written = write(text)
            self._copy(text)
            return written

        if hasattr(stream, "__dict__") and "write" not in vars(stream):
            stream.write = write_and_copy

    def _copy(self, text: str) -> None:
        """Wait for the end of a line, because a secret cannot be recognised in pieces."""
        if text:
            self._pending.append(text)
        if text.endswith("\n"):
            lines, self._pending = "".join(self._pending), []
            self._mask.learn(os.environ)
            with suppress(OSError, ValueError):  # a full disk or a closed log must fail no test
                self._log.write(self._mask(lines).encode("utf-8", "backslashreplace"))
