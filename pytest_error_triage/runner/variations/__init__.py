"""`--triage-with=NAME=VALUE`: change one condition under which the tests run.

Each public module here is one NAME, with a function `install(config, value)`. It is called before
any conftest.py is imported, and its patches last as long as the process.
"""

from __future__ import annotations

import pkgutil
from importlib import import_module

import pytest


def install(config: pytest.Config, arguments: list[str]) -> None:
    """Apply each NAME=VALUE. Of two with the same name, the later one counts."""
    modules = pkgutil.iter_modules(__path__)
    known = [module.name for module in modules if not module.name.startswith("_")]
    for name, value in dict(argument.partition("=")[::2] for argument in arguments).items():
        if name not in known:
            raise pytest.UsageError(f"--triage-with: {name!r} is not one of {', '.join(known)}")
        try:
            import_module(f"{__name__}.{name}").install(config, value)
        except ValueError as error:
            raise pytest.UsageError(f"--triage-with={name}={value}: {error}") from None
