"""Gather the text in which the experiments look for signs of their kinds, and for values to try."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.model import Failure
from pytest_error_triage.model.nodeids import file_of, without_parameters
from pytest_error_triage.system.syntax import first_line, parse_quietly


class Evidence(NamedTuple):
    #: The test's id, its function and its errors, and then the rest of its file.
    own: str
    #: That, and the project's files that it imports or failed in.
    text: str


def gather(root: Path, nodeid: str, failures: Sequence[Failure]) -> Evidence:
    def read(path: str) -> str:
        try:
            return (root / path).read_text(encoding="utf-8", errors="replace")
        except (OSError, ValueError):
            return ""

    source = read(file_of(nodeid))
    errors = [failure.text for failure in failures]
    own = "\n".join([nodeid, _function(source, nodeid), *errors, source])
    modules = re.findall(r"(?m)^(?:from|import) (\w[\w.]*)", source)
    paths = {f"{top}{name.replace('.', '/')}.py" for name in modules for top in ("", "src/")}
    paths |= {frame.path for failure in failures for frame in failure.frames}
    return Evidence(own, "\n".join([own, *map(read, sorted(paths))]))


def _function(source: str, nodeid: str) -> str:
    """Give the text of the functions that have the test's name. A doctest's name has dots."""
    name = re.split(r"::|\.", without_parameters(nodeid))[-1]
    module, lines = parse_quietly(source.encode()), source.split("\n")
    found = []
    for node in ast.walk(module) if module else ():
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == name:
            found += lines[first_line(node) - 1 : node.end_lineno]
    return "\n".join(found)
