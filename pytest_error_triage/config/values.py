"""Read and check a setting's value. Each reader takes the key, to name it in an error."""

from __future__ import annotations

import difflib
import math
import os
import re
import shlex
import warnings
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NoReturn, TypeVar

from pytest_error_triage.config.documents import Node

T = TypeVar("T")

_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "no", "n", "off", "0"), False),
}
_ATOM = r"(?:\\.|\[(?:\\.|[^]\\]){1,80}\]|[^\\()[])"
# A repeated group that is itself one repetition, give or take optional parts: (a+)+, (\w+\s?)*
_NESTED_REPEAT = rf"(?<!\\)\((?:\?:)?{_ATOM}[+*]\??(?:{_ATOM}[?*]){{0,9}}\)(?:[+*]|\{{\d+,\}})"


def spelling(word: str) -> str:
    """Give one form to `DRY-RUN`, `dry_run` and `dryRun`."""
    return re.sub(r"[-_\s]", "", word).lower()


def closest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    return next(iter(difflib.get_close_matches(word[:80].lower(), known, 1, cutoff)), None)


def expected(key: str, node: Node, wanted: str) -> NoReturn:
    if node.text is not None:
        found = repr(node.text[:60])
    elif node.items is None and node.pairs is None:
        node.refuse(f"'{key}' has no value; give it {wanted}, or remove the key")
    else:
        found = "a mapping" if node.items is None else "a list"
    node.refuse(f"'{key}' must be {wanted}, not {found}")


def text(key: str, node: Node) -> str:
    if not node.text or not node.text.strip() or "\0" in node.text:
        expected(key, node, "some text")
    return node.text.strip()


def node_id(key: str, node: Node) -> str:
    """Read a test's name, with its path as pytest writes it and not as a shell completes it."""
    path, separator, names = text(key, node).partition("::")
    if "[" in path:  # a glob's parameters, in which a backslash is an escape
        return path + separator + names
    return re.sub(r"^(=?)\./(?=.)", r"\1", path.replace("\\", "/")) + separator + names


def boolean(key: str, node: Node) -> bool:
    value = _BOOLEANS.get((node.text or "").strip().lower())
    if value is None:
        expected(key, node, "true or false")
    return value


def _number(node: Node) -> float:
    """Read a finite number, or return NaN, which fails every comparison."""
    try:
        value = float(node.text or "")
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan


def count(key: str, node: Node, least: int = 0) -> int:
    value = _number(node)
    if not (value >= least and value.is_integer()):
        expected(key, node, f"a whole number, {least} or more")
    return int(value)


def seconds(key: str, node: Node) -> float:
    if not (value := _number(node)) >= 0:
        expected(key, node, "a number of seconds, 0 or more, such as 1.5")
    return value


def time_limit(key: str, node: Node) -> float:
    if not (value := _number(node)) > 0:
        expected(key, node, "a number of seconds above 0")
    return value


def share(key: str, node: Node) -> float:
    if not 0 <= (value := _number(node)) <= 1:
        expected(key, node, "a number from 0 to 1")
    return value


def date(key: str, node: Node) -> str:
    """Read a date with its year first. In any other order, day and month could be mixed up."""
    if node.empty:
        node.refuse(f"'{key}' has no value; give it a date, written as YYYY-MM-DD")
    try:
        day = datetime.strptime(re.sub(r"[/.]", "-", (node.text or "").strip()), "%Y-%m-%d")
    except ValueError:
        expected(key, node, "a real date, written as YYYY-MM-DD")
    return day.date().isoformat()


def choice(key: str, node: Node, choices: Mapping[str, T]) -> T:
    given = node.text or ""
    for name, value in choices.items():
        if spelling(name) == spelling(given):
            return value
    if guess := closest(given, choices):
        node.refuse(f"unknown {key} {given[:60]!r}; did you mean '{guess}'?")
    expected(key, node, "one of " + ", ".join(choices))


def _members(node: Node) -> tuple[Node, ...]:
    """Read a list, or a single value as a list of one."""
    return () if node.empty else node.items or (node,)


def texts(key: str, node: Node) -> tuple[str, ...]:
    return tuple(text(key, member) for member in _members(node))


def allowed_paths(key: str, node: Node) -> tuple[str, ...]:
    # No value could mean the default or no file at all, and the difference is what gets edited.
    if node.empty and node.items is None:
        expected(key, node, "a list of paths ([] allows none)")
    return texts(key, node)


def arguments(key: str, node: Node) -> tuple[str, ...]:
    """Read a list, or split one line as a shell would."""
    if node.text:
        words = shlex.shlex(text(key, node), posix=True)
        words.whitespace_split, words.commenters = True, ""
        if os.name == "nt":
            words.escape = ""  # a backslash is part of a path
        try:
            return tuple(words)
        except ValueError as error:
            node.refuse(f"'{key}' cannot be split into arguments ({error}); write it as a list")
    for member in _members(node):
        if member.text is None or "\0" in member.text:
            expected(key, member, "a list of arguments")
    return tuple(member.text or "" for member in _members(node))


def statuses(key: str, node: Node) -> tuple[int, ...]:
    for member in _members(node):
        if _number(member) not in range(100, 600):
            expected(key, member, "an HTTP status from 100 to 599, or a list of them")
    return tuple(int(_number(member)) for member in _members(node))


def class_names(key: str, node: Node) -> tuple[str, ...]:
    for member in _members(node):
        if not re.fullmatch(r"[\w$]+(?:\.[\w$]+)*", text(key, member)):
            expected(key, member, "a class name such as shop.errors.Busy, or a list of them")
    return texts(key, node)


def pattern(key: str, node: Node) -> str:
    if not node.text or not node.text.strip():
        expected(key, node, "one regular expression")
    # A block scalar ends in a line break that its author did not mean to match.
    source = node.text.rstrip("\n")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            re.compile(source, re.IGNORECASE)
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        node.refuse(
            f"'{key}' is not a valid regular expression ({error}); "
            "put a backslash before a character that is meant literally"
        )
    if nested := re.search(_NESTED_REPEAT, source):
        node.refuse(
            f"'{key}' repeats a repetition in {nested[0]!r}, which can take hours on a long "
            "message; remove one of the two"
        )
    return source
