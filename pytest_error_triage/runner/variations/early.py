"""`early=SECONDS`: a new thread runs for that long before the thread that started it goes on."""

from __future__ import annotations

import threading
from time import sleep

import pytest


def install(config: pytest.Config, value: str) -> None:
    seconds, start = float(value), threading.Thread.start

    def start_and_pause(thread: threading.Thread) -> None:
        start(thread)
        if seconds:  # even sleep(0) lets the new thread go first
            sleep(seconds)

    pytest.MonkeyPatch().setattr(threading.Thread, "start", start_and_pause)
