"""Notice that a passing test reached a service, which tells the breaker that it is back.

Triage opens no connection of its own. The best sign is the port that the test connected
to. A driver written in C shows none, so the names of the code that it uses stand in.
"""

from __future__ import annotations

import sys
from functools import cache
from typing import Any

import pytest

from pytest_error_triage.model import Failure

ports: set[str] = set()


@cache
def watch() -> None:
    """Start noting ports. An audit hook costs a little for good, so it waits for an outage."""
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "socket.connect" and isinstance(arguments[1], tuple) and len(arguments[1]) > 1:
        ports.add(str(arguments[1][1]))
    elif event == "http.client.send":  # a connection that was kept alive
        ports.add(str(getattr(arguments[0], "port", "")))


def of_failure(failure: Failure) -> set[str]:
    port = failure.verdict.endpoint.rpartition(":")[2]
    return {port} if port in ports else {frame.function for frame in failure.frames}


def of_pass(item: pytest.Item) -> set[str]:
    code = getattr(getattr(item, "function", None), "__code__", None)
    names = (code.co_name, *code.co_names) if code else ()
    return {*ports, *names, *getattr(item, "fixturenames", ())}
