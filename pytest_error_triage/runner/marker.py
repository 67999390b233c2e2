"""Read and check `@pytest.mark.triage`."""

from __future__ import annotations

from typing import Any, NamedTuple

import pytest

from pytest_error_triage.model import ErrorType


class Marker(NamedTuple):
    category: ErrorType | None = None
    retries: int | None = None
    delay: float | None = None


def marker_of(node: Any) -> Marker:
    """Take each argument from the closest mark that gives it. A bad one is a ValueError."""
    given: dict[str, Any] = {}
    for mark in node.iter_markers("triage"):
        if mark.args:
            raise ValueError("it takes keywords only: category=, retries= or delay=")
        for name, value in mark.kwargs.items():
            if name not in Marker._fields:
                raise ValueError(f"unknown argument {name!r}; use category, retries or delay")
            if value is not None:
                given.setdefault(name, _checked(name, value))
    return Marker(**given)


def category_named(name: object) -> ErrorType:
    if str(name).upper() not in ErrorType.__members__:
        raise ValueError(f"unknown category {name!r}; use one of {', '.join(ErrorType)}")
    return ErrorType[str(name).upper()]


def _checked(name: str, value: Any) -> object:
    if name == "category":
        return category_named(value)
    return checked_number(name, value, whole=name == "retries")


def checked_number(name: str, value: Any, *, whole: bool) -> object:
    kinds, wanted = ((int,), "a whole number") if whole else ((int, float), "seconds")
    if type(value) not in kinds or not 0 <= value < float("inf"):
        raise ValueError(f"{name} must be {wanted} from 0 up, not {value!r}")
    return value


def first_mistake(items: list[pytest.Item]) -> str | None:
    """Describe the first bad marker, with its place."""
    for item in _marked(items):
        try:
            marker_of(item)
        except ValueError as error:
            path, line, _ = item.location
            return f"{path}:{(line or 0) + 1}: bad triage marker on {item.name}: {error}"
    return None


def _marked(items: list[pytest.Item]) -> list[pytest.Item]:
    """Pick the tests with a triage marker. Most have no marker at all, and share their parent."""
    # By identity, because a node's hash is slow.
    parents = {id(item.parent): item.parent for item in items}
    marked = {key for key, node in parents.items() if node and node.get_closest_marker("triage")}
    return [
        item
        for item in items
        if id(item.parent) in marked or (item.own_markers and item.get_closest_marker("triage"))
    ]
