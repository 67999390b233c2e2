"""Tell whether the compiled modules in a checkout are older than their sources.

Git ignores such a module, so a commit and its edits do not say what is in it. After a stash, a
change of branch or an edit without a build, the tests run code that the checkout no longer has.
"""

from __future__ import annotations

import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from pytest_error_triage.changes.checkouts import path_from
from pytest_error_triage.model import StaleBuild
from pytest_error_triage.system import git
from pytest_error_triage.system.layout import is_compiled_source, is_test_code


def stale_build(root: Path, ignored: Iterable[Path]) -> StaleBuild | None:
    """Name the newest source, if nothing has been built since it was written."""
    built = _times(file for file in ignored if _may_be_imported(file))
    if not built:
        return None
    tracked = git.fields(git.ask(root, "ls-files", "-z") or b"")
    sources = _times(
        root / path for path in tracked if is_compiled_source(path) and not is_test_code(path)
    )
    # Which source goes into which module is not known, so only the newest of each are compared.
    built_at = max(built.values())
    newest = max(sources, key=sources.__getitem__, default=None)
    if newest is None or sources[newest] <= built_at:
        return None
    return StaleBuild(path_from(root, newest), built_at)


def _may_be_imported(file: Path) -> bool:
    """Leave out another Python's module, and one that tox or pip has installed a build of."""
    suffix = "." + file.name.partition(".")[2]
    if suffix not in EXTENSION_SUFFIXES:
        return False
    site = Path(sysconfig.get_path("platlib"))
    twins = (site.joinpath(*file.parts[start:]) for start in range(1, len(file.parts)))
    return not any(twin.exists() for twin in twins)


def _times(files: Iterable[Path]) -> dict[Path, float]:
    times = {}
    for file in files:
        with suppress(OSError):  # it has been deleted
            times[file] = file.stat().st_mtime
    return times
