"""Learn the secrets that tests put into the environment, and take out before a report sees them."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pytest_error_triage.text.masking import Masker


def watch(mask: Masker) -> Callable[[], None]:
    """Start watching `os.environ`, and give the function that stops it.

    An audit hook would see the changes too, but it slows the whole run and cannot be removed.
    """
    environ: Any = os.environ
    kind: Any = type(environ)

    class Watched(kind):  # type: ignore[misc]
        def __setitem__(self, name: str, value: str) -> None:
            kind.__setitem__(self, name, value)
            if name != "PYTEST_CURRENT_TEST" and not _is_placeholder(value):
                mask.note(name, value)

    def stop() -> None:
        environ.__class__ = kind

    with suppress(TypeError):  # a plain dict has been put in its place
        environ.__class__ = Watched
        return stop
    return lambda: None


def _is_placeholder(value: str) -> bool:
    """Words such as `test_token` stand for a secret. Masking them would garble other tests."""
    return len(value) < 20 and value.islower() and value.replace("_", "").replace("-", "").isalpha()
