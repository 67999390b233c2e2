"""`listing=sorted`, `reversed`, `same`, or a number that shuffles: how folders are listed."""

from __future__ import annotations

import glob
import os
import pathlib
import random
from collections.abc import Iterable, Iterator
from typing import Any

import pytest


def install(config: pytest.Config, value: str) -> None:
    if value not in ("sorted", "reversed", "same") and not value.isdecimal():
        raise ValueError("give sorted, reversed, same or a number")
    listdir, scandir = os.listdir, os.scandir

    def arranged(entries: Iterable[Any]) -> list[Any]:
        if value == "same":
            return list(entries)
        found = sorted(entries, key=lambda entry: getattr(entry, "name", entry))
        if value.isdecimal():
            random.Random(int(value)).shuffle(found)
        return found[::-1] if value == "reversed" else found

    replacements = {
        "listdir": (listdir, lambda path=None: arranged(listdir(path))),
        "scandir": (scandir, lambda path=None: _Scan(arranged(scandir(path)))),
    }
    # Some versions of pathlib and glob keep the functions in a class.
    members = (*vars(pathlib).values(), *vars(glob).values())
    for owner in (os, *(member for member in members if isinstance(member, type))):
        for name, (original, replacement) in replacements.items():
            if getattr(owner, name, None) is original:
                setattr(owner, name, staticmethod(replacement))  # like a builtin, it never binds


class _Scan(Iterator[Any]):
    """Stands in for the iterator that `os.scandir` returns."""

    def __init__(self, entries: list[Any]) -> None:
        self._entries = iter(entries)

    def __next__(self) -> Any:
        return next(self._entries)

    def __enter__(self) -> _Scan:
        return self

    def close(self, *_: object) -> None:
        self._entries = iter(())

    __exit__ = close
