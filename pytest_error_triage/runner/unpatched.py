"""Import a module in the middle of a test, as if the test had patched nothing.

Most of triage is loaded at the first failure. By then pyfakefs may have put fakes into
`sys.modules`, or freezegun into `time`, and a module imported under them would keep them for
good. A test may also roll `sys.modules` back, as pytester and `mock.patch.dict` do, and a second
copy of a module would not know the values of the first.
"""

from __future__ import annotations

import builtins
import pathlib
import random
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

_ABSENT = object()
#: Tests often patch these, and triage's modules bind or call their functions when imported.
_USED_AT_IMPORT = (pathlib, random, time)


class Unpatched:
    """Remembers how things were when it was made."""

    def __init__(self) -> None:
        machinery = ("meta_path", "path", "path_hooks")
        self._originals: list[tuple[dict[str, Any], dict[str, Any]]] = [
            (vars(sys), {name: getattr(sys, name)[:] for name in machinery}),
            (vars(builtins), {"__import__": __import__}),
            *((vars(module), dict(vars(module))) for module in _USED_AT_IMPORT),
            (sys.modules, dict(sys.modules)),
        ]
        self._ours: dict[str, ModuleType] = {}

    def remember_ours(self) -> None:
        """Hold on to the modules of triage that are loaded now."""
        names = [name for name in [*sys.modules] if name.startswith("pytest_error_triage.")]
        self._ours = {name: sys.modules[name] for name in names} | self._ours

    def restore_ours(self) -> None:
        sys.modules.update(self._ours)

    @contextmanager
    def __call__(self) -> Iterator[None]:
        patches = [
            (namespace, name, namespace.get(name, _ABSENT), original)
            for namespace, originals in self._originals
            for name, original in originals.items()
            if namespace.get(name, _ABSENT) is not original
        ]
        for namespace, name, _, original in patches:
            namespace[name] = original
        self.restore_ours()
        try:
            yield
        finally:
            self.remember_ours()
            for namespace, name, patched, _ in patches:
                if patched is _ABSENT:
                    namespace.pop(name, None)
                else:
                    namespace[name] = patched
