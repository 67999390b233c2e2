"""`early=SECONDS`: a new thread or process runs for that long before its starter goes on."""

from __future__ import annotations

import subprocess
import threading
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from time import sleep
from typing import Any

import pytest

from pytest_error_triage.runner.variations._pauses import Pauses


def install(config: pytest.Config, value: str) -> None:
    patch_with(config, Pauses(config, value))


def patch_with(config: pytest.Config, pauses: Pauses) -> None:
    def with_pause(start: Callable[..., None], what: str) -> Callable[..., None]:
        def start_and_pause(*arguments: Any, **options: Any) -> None:
            seconds = pauses.next(what)
            start(*arguments, **options)
            if seconds:  # even sleep(0) lets the new thread go first
                sleep(seconds)

        return start_and_pause

    patch = pytest.MonkeyPatch().setattr
    patch(threading.Thread, "start", with_pause(threading.Thread.start, "thread"))
    patch(BaseProcess, "start", with_pause(BaseProcess.start, "process"))
    patch(subprocess.Popen, "__init__", with_pause(subprocess.Popen.__init__, "process"))
