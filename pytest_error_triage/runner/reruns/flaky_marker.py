"""Honour pytest-rerunfailures' `@pytest.mark.flaky` where no installed plugin does."""

from __future__ import annotations

import os
import platform
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import pytest

from pytest_error_triage.classify.masked_errors import chain
from pytest_error_triage.classify.unpatched import inspect, re
from pytest_error_triage.runner.marker import checked_number

_DESCRIPTION = (
    "flaky(reruns=1, reruns_delay=0, only_rerun=None, rerun_except=None, condition=True):"
    " under --triage, rerun this test whatever the category of its failure."
)
#: A regular expression for "TypeName: message", or an exception class.
Pattern = str | type[BaseException]
_IS_LABEL = pytest.StashKey[bool]()


class FlakyMarker(NamedTuple):
    reruns: int = 1
    reruns_delay: float = 0.0
    reruns_delay_backoff_factor: float = 1.0
    only_rerun: tuple[Pattern, ...] = ()
    rerun_except: tuple[Pattern, ...] = ()
    condition: Any = True

    def delay(self, reruns_so_far: int) -> float:
        return self.reruns_delay * self.reruns_delay_backoff_factor**reruns_so_far

    def applies(self, item: pytest.Item, error: BaseException | None) -> bool:
        """Evaluate `condition`: a value, an expression as in `skipif`, or a function."""
        condition = self.condition
        if isinstance(condition, str):
            names = {"os": os, "sys": sys, "platform": platform, "config": item.config}
            names |= getattr(getattr(item, "obj", None), "__globals__", {})
            return bool(eval(condition, names | {"error": error}))
        if callable(condition):
            return bool(condition(*[error][: len(inspect.signature(condition).parameters)]))
        return bool(condition)

    def accepts(self, error: BaseException | None) -> bool:
        """Apply `only_rerun` and `rerun_except`. Only the first looks at a handled error."""
        if self.only_rerun and not _matches(self.only_rerun, chain(error, _cause_or_context)):
            return False
        return not _matches(self.rerun_except, chain(error, _cause))


def register_flaky_marker(config: pytest.Config) -> None:
    """Declare the marker. Where the project has done so, a bare one is only its label."""
    declared = any(re.match(r"flaky\b(?!-)", line) for line in config.getini("markers"))
    config.stash[_IS_LABEL] = declared
    if not declared:
        config.addinivalue_line("markers", _DESCRIPTION)


def flaky_marker_of(item: pytest.Item) -> FlakyMarker | None:
    """Read the closest mark, and ignore other keywords such as `reason`. May raise ValueError."""
    mark = item.get_closest_marker("flaky")
    if mark is None:
        return None
    given = dict(zip(FlakyMarker._fields[:3], mark.args, strict=False))
    given |= {name: value for name, value in mark.kwargs.items() if name in FlakyMarker._fields}
    if not given and item.config.stash.get(_IS_LABEL, True):
        return None
    try:
        for name in given.keys() & FlakyMarker._fields[:3]:
            checked_number(name, given[name], whole=name == "reruns")
        for name in given.keys() & {"only_rerun", "rerun_except"}:
            given[name] = _patterns(name, given[name])
    except ValueError as error:
        raise ValueError(f"on {item.nodeid}, {error}") from None
    return FlakyMarker(**given)


def _patterns(name: str, given: Any) -> tuple[Pattern, ...]:
    try:
        patterns = (given,) if isinstance(given, str | type) else tuple(given or ())
        for pattern in patterns:
            if not (isinstance(pattern, type) and issubclass(pattern, BaseException)):
                re.compile(pattern)
    except (TypeError, re.error):
        message = f"{name} must be regular expressions or exception classes, not {given!r}"
        raise ValueError(message) from None
    return patterns


def _matches(patterns: tuple[Pattern, ...], errors: Iterator[BaseException]) -> bool:
    return any(
        isinstance(error, pattern)
        if isinstance(pattern, type)
        else re.search(pattern, f"{type(error).__name__}: {error}")
        for error in errors
        for pattern in patterns
    )


def _cause(error: BaseException) -> list[object]:
    return [error.__cause__]


def _cause_or_context(error: BaseException) -> list[object]:
    if error.__cause__ is not None or error.__suppress_context__:
        return [error.__cause__]
    return [error.__context__]
