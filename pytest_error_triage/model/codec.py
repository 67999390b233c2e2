"""Model values to plain builtins and back, for xdist's wire, the store and child runs."""

from __future__ import annotations

import typing
from collections.abc import Callable
from enum import Enum
from functools import cache
from types import UnionType
from typing import Any, TypeVar

T = TypeVar("T")


#: Names and places, which a mask must leave as they are.
_IDENTIFIERS = frozenset(
    {"nodeid", "polluters", "id", "rule", "path", "function", "phase", "kind", "status", "risk"}
    | {"worker", "tried_on", "cwd", "rootdir", "change", "commit", "origin", "needs", "environment"}
)


def masked(value: T, mask: Callable[[str], str]) -> T:
    """The same value, with each of its texts passed through `mask`."""
    return _masked(value, mask)  # type: ignore[no-any-return]


def _masked(value: Any, mask: Callable[[str], str]) -> Any:
    if not isinstance(value, tuple):
        return mask(value) if isinstance(value, str) and not isinstance(value, Enum) else value
    kind: Any = type(value)
    if kind is tuple:
        return tuple([_masked(member, mask) for member in value])
    fields = zip(kind._fields, value, strict=True)
    return kind._make([_masked(v, mask) if v and n not in _IDENTIFIERS else v for n, v in fields])


def encode(value: Any) -> Any:
    """Turn a value into dicts, lists and scalars, leaving out fields at their default."""
    if not isinstance(value, tuple):
        return value.value if isinstance(value, Enum) else value
    if type(value) is tuple:
        return list(map(encode, value))
    return {
        name: field if type(field) is str else encode(field)
        for (name, default), field in zip(_defaults(type(value)), value, strict=True)
        if field != default
    }


@cache
def _defaults(kind: Any) -> list[tuple[str, object]]:
    return [(name, kind._field_defaults.get(name, object())) for name in kind._fields]


def decode(kind: type[T], data: Any) -> T:
    """The reverse of `encode`. Fields that `kind` does not have are ignored."""
    return _decoder(kind)(data)  # type: ignore[no-any-return,arg-type]


@cache
def _decoder(kind: Any) -> Callable[[Any], Any]:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (UnionType, typing.Union):
        present = _decoder(arguments[0])
        return lambda data: None if data is None else present(data)
    if origin is tuple:
        member = _decoder(arguments[0])
        return lambda data: tuple(map(member, data))
    if isinstance(kind, type) and issubclass(kind, Enum):
        return kind
    if hasattr(kind, "_fields"):
        fields = {name: _decoder(hint) for name, hint in typing.get_type_hints(kind).items()}
        nested = {name: read for name, read in fields.items() if read is not _as_it_is}
        return lambda data: kind(
            **{k: nested[k](v) if k in nested else v for k, v in data.items() if k in fields}
        )
    return _as_it_is


def _as_it_is(data: Any) -> Any:
    return data
