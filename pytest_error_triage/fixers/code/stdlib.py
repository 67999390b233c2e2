"""Look names up in the standard library, the only code that a fixer imports."""

import builtins
import os
import sys
import warnings
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

#: Modules whose members are commonly imported by name. An earlier one wins a shared name.
COMMON = (  # noqa: SIM905
    "pathlib collections dataclasses datetime decimal functools itertools enum collections.abc"
    " typing abc contextlib fractions time copy math statistics unittest.mock unittest io os.path"
    " operator textwrap uuid random tempfile urllib.parse types string json base64 hashlib heapq"
    " bisect queue threading concurrent.futures pprint http zoneinfo csv argparse glob fnmatch"
    " shutil logging subprocess os re asyncio"
).split()
#: Importing these opens a window or prints something.
_NOISY = {"antigravity", "this", "idlelib", "turtle", "turtledemo", "tkinter", "test"}
MODULES = frozenset(name for name in sys.stdlib_module_names - _NOISY if name[0] != "_")


@cache
def module(name: str) -> ModuleType | None:
    top = name.partition(".")[0]
    if top not in MODULES or "__main__" in name or _shadowed(top):
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return import_module(name)
        except ImportError:
            return None


def _shadowed(name: str) -> bool:
    """Importing the name would run a file of the project's instead."""
    spec = None if name in sys.builtin_module_names else PathFinder.find_spec(name)
    if spec is None or not spec.origin:
        return False
    homes = (Path(os.__file__).parent, Path(sys.base_prefix, "DLLs"))
    origin = Path(spec.origin)
    return "site-packages" in origin.parts or not any(map(origin.is_relative_to, homes))


def lookup(name: str) -> Any:
    """Return what a dotted name such as `os.path.join` or `str.split` stands for, or None."""
    first, *rest = name.split(".")
    found = module(first) or getattr(builtins, first, None)
    for count, part in enumerate(rest, 1):
        if found is None:
            break
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            inner = getattr(found, part, None)
        found = module(".".join((first, *rest[:count]))) if inner is None else inner
    return found


def homes(name: str) -> list[str]:
    """Return the common modules that offer a name."""
    return [
        home
        for home in COMMON
        if (found := module(home))
        and name in getattr(found, "__all__", vars(found))
        # Without __all__, a module also shows the modules that it has imported.
        and (hasattr(found, "__all__") or not isinstance(vars(found)[name], ModuleType))
    ]


def class_named(name: str) -> type | None:
    """Return the class that an error message calls `str`, `PosixPath` or `datetime.date`."""
    leaf = name.rpartition(".")[2]
    if isinstance(found := lookup(name.lstrip("_")), type):
        return found
    classes = (lookup(f"{home}.{leaf}") for home in homes(leaf))
    return next((found for found in classes if isinstance(found, type)), None)
