"""Notice that a passing test reached a service, which tells the breaker that it is back.

Triage opens no connection of its own. The best sign is the port that the test connected
to. A driver written in C shows none, so the names of the code that it uses stand in.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import pytest

from pytest_error_triage.classify.unpatched import sys
from pytest_error_triage.model import Failure

ports: set[str] = set()


@cache
def watch() -> None:
    """Start noting ports. An audit hook costs a little for good, so it waits for an outage."""
    sys.addaudithook(_audit)


def _audit(
    event: str, arguments: tuple[Any, ...], own_attribute: Any = object.__getattribute__
) -> None:
    """Note a port. This runs inside the test's own calls, so it looks up not even a builtin."""
    try:
        if event == "socket.connect":
            port = arguments[1][1]
        elif event == "http.client.send":  # a connection that was kept alive
            port = own_attribute(arguments[0], "__dict__")["port"]
        else:
            return
    except Exception:  # an error here would fail the test's call
        return
    if port.__class__ is (0).__class__:
        ports.add(f"{port}")


def of_failure(failure: Failure) -> set[str]:
    port = failure.verdict.endpoint.rpartition(":")[2]
    return {port} if port in ports else {frame.function for frame in failure.frames}


def of_pass(item: pytest.Item) -> set[str]:
    code = getattr(getattr(item, "function", None), "__code__", None)
    names = (code.co_name, *code.co_names) if code else ()
    return {*ports, *names, *getattr(item, "fixturenames", ())}
