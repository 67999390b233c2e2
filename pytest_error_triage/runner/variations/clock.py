"""`clock=2030-01-31T23:59`: start the clock at a moment, from which it runs on."""

from __future__ import annotations

from datetime import datetime
from importlib import import_module

import pytest


def install(config: pytest.Config, value: str) -> None:
    try:
        time_machine = import_module("time_machine")
    except ImportError:
        raise ValueError("this needs `pip install time-machine`") from None
    time_machine.travel(datetime.fromisoformat(value).timestamp()).start()
