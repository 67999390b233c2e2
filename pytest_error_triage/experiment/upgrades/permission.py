"""Decide which old versions may be fetched by their names.

Installing runs other people's code. A report from CI may have been written by anybody who can
open a pull request, and a stranger may hold a private package's name on the public index.
"""

from __future__ import annotations

import posixpath
from contextlib import suppress
from pathlib import Path

from packaging.utils import InvalidName, canonicalize_name, canonicalize_version
from packaging.version import InvalidVersion, Version

from pytest_error_triage.changes.comparison import commit_baseline
from pytest_error_triage.changes.identity import identify
from pytest_error_triage.changes.packages import Upgrade, included_files, is_lock_file, normal_name
from pytest_error_triage.changes.versions import ChangedFiles
from pytest_error_triage.model import RunIdentity
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.store import runs
from pytest_error_triage.store.database import transaction
from pytest_error_triage.store.store import Store
from pytest_error_triage.system import git
from pytest_error_triage.system.dependencies.manifests import Dependencies
from pytest_error_triage.system.dependencies.requirements import IndexOptions

_MANIFESTS = ("pyproject.toml", "uv.toml", "setup.cfg", "setup.py", "Pipfile")


class Permission:
    def __init__(self, root: Path, store: Store, baseline: RunIdentity) -> None:
        is_own = _is_own_run(store, baseline)
        self._seen_here = dict(baseline.packages) if is_own else {}
        self._not_from_index = baseline.not_from_index if is_own else None
        if not is_own:
            baseline = commit_baseline(_if_in_history(root, baseline.commit))
        self._now = Dependencies(root)
        self._then = Dependencies(root, _manifests_at(root, store, baseline))

    def objection(self, upgrade: Upgrade) -> str:
        """Say why an old version must not be fetched, to follow a colon. Empty if it may be."""
        name = normal_name(upgrade.name)
        try:
            canonicalize_name(name, validate=True)
            Version(upgrade.was)
        except (InvalidName, InvalidVersion):
            return "that is no valid name and version"
        for files, verb in ((self._now, "comes"), (self._then, "came")):
            source = files.source(name)
            if source and files.index_options(name) is None:
                return f"it {verb} from {source.where}, so it is not fetched by its name"
        if name in (self._not_from_index or ()):
            return "it came from a path, a URL or a repository, so it is not fetched by its name"

        mentions = self._then.mentions(name) + self._now.mentions(name)
        known = [self._seen_here.get(name, ""), *(each.pin for each in mentions)]
        if canonicalize_version(upgrade.was) not in map(canonicalize_version, known):
            return "only an imported run names that version, and no lock file of the project does"
        if not upgrade.now and not mentions and self._not_from_index is None:
            # The installer's record of where it took the package has gone with it.
            return "nothing shows that it came from an index, so it is not fetched by its name"
        return ""

    def indexes(self, name: str) -> IndexOptions:
        """Give the indexes that the project's files name for a package that may be fetched."""
        return self._then.index_options(name) or self._now.index_options(name) or ()


def _is_own_run(store: Store, run: RunIdentity) -> bool:
    with transaction(store.folder) as db:
        number = runs.number_of(db, run)
    return bool(number) and not store.is_imported(number)


def _if_in_history(root: Path, commit: str) -> str:
    """Give a commit only if HEAD descends from it. A fork's commit may have been fetched too."""
    question = ("merge-base", "--is-ancestor", "--end-of-options", commit, "HEAD")
    return commit if commit and git.ask(root, *question) is not None else ""


def _manifests_at(root: Path, store: Store, baseline: RunIdentity) -> dict[str, bytes | None]:
    """Read the manifests and lock files that have changed since a baseline, as they were."""
    with suppress(Refusal):
        changed = ChangedFiles(root, baseline, identify(root).identity, store.content)
        included = included_files(root)
        paths = []
        for path in changed.paths:
            if is_lock_file(path) or path in included or posixpath.basename(path) in _MANIFESTS:
                paths.append(path)
        return {path: old for path, (old, _) in changed.read(paths).files.items()}
    return {}
