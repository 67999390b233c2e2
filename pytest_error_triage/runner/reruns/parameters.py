"""Give a rerun its parameters as the first attempt got them, or tell that it cannot have them.

pytest hands each attempt the same objects. A drained list would let a rerun pass with nothing
checked. They are not copied, because tests rely on their identity and many cannot be.
"""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import cache
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any

from pytest_error_triage.classify.objects import attributes
from pytest_error_triage.classify.unpatched import io, marshal, operator, zlib

#: This many objects are watched one by one. Beyond that, only plain data can be checked.
WATCHED = 500
_SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes, range})
_CONTAINERS = (list, dict, set, deque, tuple, frozenset)
#: These belong to the program rather than to one test.
_SHARED = (type, ModuleType, FunctionType, Enum, logging.Logger)


class ParameterSnapshot:
    """Types are tested with `issubclass`, since `isinstance` would wake a lazy proxy."""

    def __init__(self, own: list[object], shared: list[object]) -> None:
        """What is `shared` is never refilled, since a fixture that is kept may have changed it."""
        self._values = [*own, *shared]
        #: Each container with its members, and whether it is plain data that may be refilled.
        self._containers: list[tuple[Any, list[object], bool]] = []
        #: Each other object, with its attributes and its position or checksum.
        self._objects: list[tuple[object, dict[str, object], object]] = []
        given = [*((value, False) for value in shared), *((value, True) for value in own)]
        waiting = deque(pair for pair in given if type(pair[0]) not in _SCALARS)
        seen: set[int] = set()
        while waiting and len(seen) < WATCHED:
            value, plain = waiting.popleft()
            if id(value) in seen or issubclass(type(value), _SHARED):
                continue
            seen.add(id(value))
            if issubclass(type(value), _CONTAINERS):
                members = _members(value)
                self._containers.append((value, members, plain))
            else:
                state, plain = _attributes(value), False
                self._objects.append((value, state, _progress(value)))
                members = list(state.values())
            if not _SCALARS.issuperset(map(type, members)):
                inner = [member for member in members if type(member) not in _SCALARS]
                waiting += ((member, plain) for member in inner[: WATCHED + 1])
        self._checksum = _checksum(self._values) if waiting else None

    def can_restore(self) -> bool:
        """Tell whether all that changed is plain lists, dicts and sets.

        An object may stand for a file, a socket or a row, which its attributes do not put back.
        """
        if self._checksum is not None and self._checksum != _checksum(self._values):
            return False
        return all(
            (plain and type(container) in _CONTAINERS) or _same(members, _members(container))
            for container, members, plain in self._containers
        ) and all(_is_unchanged(*watched) for watched in self._objects)

    def restore(self) -> None:
        for container, members, _ in self._containers:
            if _same(members, _members(container)):
                continue
            container.clear()
            if isinstance(container, dict):
                size = len(members) // 2
                container.update(zip(members[:size], members[size:], strict=True))
            elif isinstance(container, set):
                container.update(members)
            else:
                container.extend(members)


def _checksum(values: list[object]) -> object:
    """Sum up plain data, without running any of its code. Other data counts as changed."""
    try:
        return zlib.crc32(marshal.dumps(values, 2))  # later formats depend on reference counts
    except ValueError:
        return object()


def _members(container: Any) -> list[object]:
    """List a container without its subclass's help: a dict's keys, and then its values."""
    base: Any = next(kind for kind in _CONTAINERS if issubclass(type(container), kind))
    return [*base.__iter__(container), *(dict.values(container) if base is dict else ())]


def _same(before: list[object], after: list[object]) -> bool:
    return len(before) == len(after) and all(map(operator.is_, before, after))


def _attributes(value: object) -> dict[str, object]:
    found = {}
    for name, slot in _slots(type(value)):  # type: ignore[arg-type]
        with suppress(AttributeError):
            found[name] = slot.__get__(value)
    return found | attributes(value)


@cache
def _slots(kind: type) -> list[tuple[str, Any]]:
    classes = (vars(base) for base in kind.__mro__ if "__slots__" in vars(base))
    return [pair for names in classes for pair in names.items() if _is_slot(pair[1])]


def _is_slot(member: object) -> bool:
    return type(member) is MemberDescriptorType


def _progress(value: Any) -> object:
    """Read a position that no attribute shows. An unreadable one counts as changed."""
    kind = type(value)
    try:
        if issubclass(kind, io.IOBase):
            return value.tell()
        if issubclass(kind, Iterator):
            # An iterator that is written in Python keeps its place in its attributes.
            return None if _attributes(value) else value.__length_hint__()
    except Exception:
        return object()
    with suppress(TypeError, ValueError, BufferError), memoryview(value) as buffer:
        return zlib.crc32(buffer)
    return None


def _is_unchanged(value: object, before: dict[str, object], progress: object) -> bool:
    now = _attributes(value)
    # Reading an object may fill a cache: a private attribute, or a cached_property.
    added = (name for name in now.keys() - before.keys() if not name.startswith("_"))
    return (
        all(name in now and now[name] is old for name, old in before.items())
        and all(hasattr(getattr(type(value), name, None), "__get__") for name in added)
        and _progress(value) == progress
    )
