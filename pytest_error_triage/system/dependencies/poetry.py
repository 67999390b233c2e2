"""Read Poetry's own tables of dependencies, and put its constraints in pip's terms."""

from __future__ import annotations

import platform
import re
import sys
from collections.abc import Iterator
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from pytest_error_triage.system.dependencies.locks import source_in
from pytest_error_triage.system.dependencies.requirements import (
    OTHER_INDEX,
    Dependency,
    marker_holds,
    table,
    tables,
)

_CLAUSE = re.compile(r"(\^|~=?|[<>!=]=?=?)?\s*([\w.*+!-]+)")


def dependencies(poetry: dict[str, Any]) -> Iterator[Dependency]:
    """Read `[tool.poetry]`, with all its groups."""
    groups = [("", table(poetry, "dependencies")), ("dev", table(poetry, "dev-dependencies"))]
    for group in table(poetry, "group"):
        groups.append((group, table(poetry, "group", group, "dependencies")))
    for group, packages in groups:
        for name, value in packages.items():
            if name != "python":
                for entry in tables(value) or [{"version": value}]:
                    yield _dependency(name, entry)._replace(group=group)


def _dependency(name: str, entry: dict[str, Any]) -> Dependency:
    source = source_in(entry)
    if str(entry.get("source", "pypi")).lower() != "pypi":
        source = OTHER_INDEX
    extras = entry.get("extras")
    extras = tuple(map(str, extras)) if isinstance(extras, list) else ()
    try:
        # pip has no "or". Any one alternative is within the constraint, and the last is newest.
        specifier = _alternatives(str(entry.get("version", "*")))[-1]
        return Dependency(name, "pyproject.toml", specifier, extras, _applies(entry), source)
    except ValueError:
        return Dependency(name, "pyproject.toml", applies=False, source=source)


def _applies(entry: dict[str, Any]) -> bool:
    pythons = _alternatives(str(entry.get("python", "*")), bare_suffix=".*")
    running = platform.python_version().rstrip("+")
    return (
        any(SpecifierSet(each).contains(running, prereleases=True) for each in pythons)
        and entry.get("platform", sys.platform) == sys.platform
        and marker_holds(str(entry.get("markers", "")))
    )


def _alternatives(constraint: str, bare_suffix: str = "") -> list[str]:
    """Give a specifier for each side of a constraint's `||`. Raises ValueError for a bad one."""
    alternatives = []
    for alternative in re.split(r"\|\|?", constraint):
        clauses = []
        for operator, version in _CLAUSE.findall(alternative):
            if operator in ("^", "~"):
                clauses += [f">={version}", f"<{_upper_bound(operator, version)}"]
            elif operator not in ("", "="):
                clauses.append(operator + version)
            elif version != "*":
                clauses.append(f"=={version.removesuffix(bare_suffix)}{bare_suffix}")
        specifier = ",".join(clauses)
        SpecifierSet(specifier)
        alternatives.append(specifier)
    return alternatives


def _upper_bound(operator: str, version: str) -> str:
    """Give the first version that `^version` or `~version` rules out."""
    release = Version(version).release
    if operator == "~":
        fixed = min(len(release), 2)
    else:
        # A caret fixes all up to the first number that is not zero.
        fixed = 1
        while fixed < len(release) and release[fixed - 1] == 0:
            fixed += 1
    return ".".join(map(str, [*release[: fixed - 1], release[fixed - 1] + 1]))
