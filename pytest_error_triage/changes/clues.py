"""Read what a failure's own traceback and message say about a change."""

from __future__ import annotations

import ast
import keyword
import linecache
import re
from collections import defaultdict
from functools import lru_cache
from pathlib import Path, PurePosixPath

from pytest_error_triage.changes.footprints import Footprint
from pytest_error_triage.changes.hunks import Hunk, is_code
from pytest_error_triage.changes.packages import Upgrade
from pytest_error_triage.classify import meanings
from pytest_error_triage.model import ErrorType, Record, Stop
from pytest_error_triage.system.syntax import parse_quietly

#: The errors whose messages quote the name that is to blame.
_NAMING = r"NameError|AttributeError|Import|NotFound|KeyError|TypeError|FixtureLookup|NoReverse"
_QUOTED = r"""['"`]([\w./-]+)['"`]|(\w+)\(\)"""
#: The function or class in Python's words for a wrong call, or for a missing attribute.
_MISUSED = r"(\w+)[\w.]*\(\) (?:got|takes|missing) |(?:type object )?'(\w+)' (?:object )?has no "
_LITERAL = r"""\d[\d.]*|"[^"\n]*"|'[^'\n]*'"""
#: Code that says where a service is, how long to wait for it, or who is asking.
_CONNECTION = (
    r"(?i)(?<![a-z])(port|host|url|uri|dsn|addr|address|endpoint|https?|timeout|deadline|proxy"
    r"|env|environ|getenv|key|token|auth|authorization|password|secret|headers?)(?![a-z])"
)
_EVERYWHERE = {*keyword.kwlist, "self", "str", "int", "list", "dict", "py", "127.0.0.1", ""}
#: A hunk with more new and lost words than this holds many by chance.
_MOST_WORDS = 16


def is_from_outside(record: Record) -> bool:
    """Tell whether an error seems to come from outside the code: a service, a key, a package."""
    outside = record.verdict.category in (ErrorType.TRANSIENT, ErrorType.PERMANENT)
    return outside and record.stop is not Stop.STAND_IN and not meanings.is_hang(record.verdict)


def alters_a_connection(change: Footprint) -> bool:
    """Tell whether a hunk changes an address, a time limit or a credential."""
    hunk = change.change
    if isinstance(hunk, Upgrade):
        return False
    old, new = hunk.removed_text, hunk.added_text
    values = set(re.findall(_LITERAL, old)) != set(re.findall(_LITERAL, new))
    names = (name for found in change.definitions for name in found.names)
    text = " ".join((old, new, *names) if values else _differing_words(hunk))
    return bool(re.search(_CONNECTION, text))


def in_traceback(change: Footprint, record: Record) -> tuple[int, bool]:
    """Find the innermost changed line in a traceback, and whether it enters a changed function.

    For a package that is in the traceback, the line is 1.
    """
    failure, what = record.failure, change.change
    if isinstance(what, Upgrade):
        if not change.marks:
            return 0, False
        place = rf"[/\\](?:{'|'.join(map(re.escape, what.modules))})(?:[/\\][\w/\\]*)?\.py\b"
        return int(bool(re.search(place, failure.text))), False
    lines = [frame.line for frame in failure.frames if frame.path == what.path]
    inside = [line for line in lines if what.added and what.start <= line <= what.end]
    near = any(d.is_function and d.start <= n <= d.end for d in change.definitions for n in lines)
    return inside[-1] if inside else 0, near


def quoted_words(record: Record) -> set[str]:
    """Collect the names that an error complains of."""
    verdict = record.verdict
    words = {verdict.subject}
    if re.search(_NAMING, verdict.error_type) or verdict.subject:
        words.update(map("".join, re.findall(_QUOTED, verdict.message)))
    # Of "shop.cart" or "data/rates.json", the last part is the one that is missing.
    words |= {word.rpartition(mark)[2] for word in words for mark in "./"}
    return words.union(verdict.endpoint.replace("localhost", "").split(":")) - _EVERYWHERE


def named_packages(record: Record, root: Path) -> set[str]:
    """Find the packages from which the failing file has a function or class that the error names.

    A call that no longer fits its signature never enters the package, and so leaves no trace.
    """
    where, verdict = record.failure.where, record.verdict
    if not (where and verdict.error_type in ("TypeError", "AttributeError")):
        return set()
    name = "".join(found.groups("")) if (found := re.match(_MISUSED, verdict.message)) else ""
    return _packages_by_name("".join(linecache.getlines(str(root / where.path)))).get(name, set())


@lru_cache(maxsize=32)
def _packages_by_name(source: str) -> dict[str, set[str]]:
    """Map each name that a module imports, or reads from what it imports, to its packages."""
    nodes = list(ast.walk(tree)) if (tree := parse_quietly(source)) else []
    bound: dict[str, str] = {}
    found: dict[str, set[str]] = defaultdict(set)
    for node in nodes:
        if isinstance(node, (ast.Import, ast.ImportFrom)) and not getattr(node, "level", 0):
            for alias in node.names:
                package = getattr(node, "module", alias.name).partition(".")[0]
                bound[alias.asname or alias.name.partition(".")[0]] = package
                found[alias.name].add(package)
    for node in nodes:
        if isinstance(node, ast.Attribute) and (owner := getattr(node.value, "id", "")) in bound:
            found[node.attr].add(bound[owner])
    return found


def changed_words(change: Footprint) -> set[str]:
    """Collect the names that a change brought in or took out."""
    what = change.change
    if isinstance(what, Upgrade):
        return set(what.modules)
    gone = PurePosixPath(what.renamed_from or what.path)
    if what.renamed_from or (what.whole and not what.added):
        return {gone.name, gone.parent.name if gone.stem == "__init__" else gone.stem}
    if not change.marks:
        return set()
    words = _differing_words(what)
    if len(words) > _MOST_WORDS:
        words = change.names - set(re.findall(r"\w+", what.added_text))
    # A call that no longer fits a signature never gets into the function.
    headings = (d for d in change.definitions if what.removed and d.is_function)
    return words.union(*(d.names for d in headings if what.start < d.body_start))


def _differing_words(hunk: Hunk) -> set[str]:
    sides = (
        b" ".join(line for line in side if is_code(line)) for side in (hunk.removed, hunk.added)
    )
    old, new = (
        {*re.findall(r"\w+", text), *re.findall(r"\w[\w.-]+\w", text)}
        for text in (side.decode("utf-8", "replace") for side in sides)
    )
    return old ^ new
