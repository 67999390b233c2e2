"""Decide which files a repair may change."""

import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path, PurePath

from pathspec import GitIgnoreSpec

from pytest_error_triage.config.settings import ALWAYS_PROTECTED, Paths
from pytest_error_triage.system.layout import is_environment

_OWN = (".git", ".triage", "triage.yaml", "triage.yml", "claude-code-harness.config.json")


def resolved(root: Path, path: str) -> str | None:
    """Return where `path` really leads, from the root. None if that is outside the project."""
    try:
        real = Path(os.path.realpath(root / path))
        return real.relative_to(os.path.realpath(root)).as_posix()
    except (OSError, ValueError):
        return None


def refusal(root: Path, path: str, paths: Paths) -> str | None:
    """Say why the file may not change, or None if it may."""
    real = resolved(root, path)
    if real is None or real == ".":
        return f"{path} leads outside the project"
    # A link inside a protected folder is protected too, wherever it leads.
    for name in (real, PurePath(os.path.normpath(path)).as_posix()):
        if _protected(name, paths.protected):
            return f"{name} is protected"
    if any(is_environment(root / folder) for folder in PurePath(real).parents):
        return f"{real} is in a virtual environment"
    if paths.allowed_modify is None:
        return None if real.endswith(".py") else f"{real} is not a Python file"
    # `src/` allows the root's own, where .gitignore would mean every folder of that name.
    allowed = tuple(re.sub(r"^(?=[\w-][^/*?]*/?$)", "/", p) for p in paths.allowed_modify)
    if not _patterns(allowed).match_file(real):
        return f"{real} is not under paths.allowed_modify"
    return None


def _protected(name: str, patterns: Sequence[str]) -> bool:
    # Letter case is ignored, as some file systems do. The lists are matched apart so that
    # a `!` pattern of the user's cannot lift the built-in protection.
    return any(
        _patterns(tuple(pattern.lower() for pattern in group)).match_file(name.lower())
        for group in ((*ALWAYS_PROTECTED, *_OWN), patterns)
    )


@cache
def _patterns(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(
        "/" + (pattern[2:] or "*") if pattern.startswith("./") else pattern for pattern in patterns
    )
