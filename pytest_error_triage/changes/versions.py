"""Find the files that differ from a baseline, and get the old and the new version of each."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.changes import checkouts, packages
from pytest_error_triage.changes.credentials import is_credential_file, with_secrets
from pytest_error_triage.changes.hunks import Versions
from pytest_error_triage.changes.identity import AT_COMMIT, LARGEST_FILE, is_still
from pytest_error_triage.model import EditedFile, RunIdentity
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.system import git

#: A change to more files than this says little about any one failure.
MOST_FILES = 400
#: The attributes under which a file on disk is not what git stores, line ends apart.
_CONVERSIONS = ("filter", "working-tree-encoding", "ident")
_LFS_POINTER = b"version https://git-lfs."
_TOO_LARGE = "it is too large to compare"


class Reading(NamedTuple):
    files: dict[str, Versions]
    #: The changed files of which a version cannot be had, each with a sentence that says why.
    unknown: dict[str, str]
    #: The files whose lines must not be shown.
    private: set[str]


class _Unavailable(Exception):
    """One version of a file cannot be had. The message says why."""


class _Committed(NamedTuple):
    """A file as the baseline's commit has it."""

    data: bytes | None = None
    #: Why it could not be read.
    problem: str = ""
    filter: str = ""


class ChangedFiles:
    def __init__(
        self,
        root: Path,
        baseline: RunIdentity,
        now: RunIdentity,
        content: Callable[[str], bytes | None],
    ) -> None:
        """`content` gives the stored content of a file that was uncommitted in the baseline."""
        self.root, self.baseline, self.now = root.resolve(), baseline, now
        self._content = content
        self._old_edits, self._old_commits = self._split(baseline)
        self._new_edits, self._new_commits = self._split(now)
        #: The files that were changed by a commit, and that the newest commit has.
        self._committed_now: set[str] = set()
        #: What differs, but is not among `paths`.
        self._left_out: dict[str, str] = {}

    @cached_property
    def paths(self) -> set[str]:
        """Name the files that may differ, without reading any. Raises Refusal."""
        baseline, now = self.baseline, self.now
        if baseline.code and baseline.code == now.code:
            return set()
        if not now.commit:
            raise Refusal(f"naming the changed line needs {git.why_unusable(self.root)}")
        if not baseline.commit:
            raise Refusal("the last passing run had no commit; --triage-base REF compares with one")

        paths = {*self._old_edits, *self._new_edits, *self._changed_by_commits()}
        for path, digest in self._old_edits.items():
            if digest == self._new_edits.get(path):
                paths.remove(path)
        # Of a package that is in no checkout, only a run that listed its files can tell a change.
        if None not in checkouts.by_checkout(self.root, self._old_edits):
            paths.difference_update(checkouts.by_checkout(self.root, self._new_edits).get(None, ()))
        if len(paths) > MOST_FILES:
            data = {p for p in paths if not (p.endswith(".py") or packages.is_lock_file(p))}
            paths -= data
            too_many = f"{len(data):,} changed files that are not modules were not compared"
            self._left_out |= dict.fromkeys(data, too_many)
        if len(paths) > MOST_FILES:
            raise Refusal(
                f"{len(paths):,} modules have changed since {baseline.commit[:7]};"
                " give a nearer base with --triage-base REF"
            )
        return paths

    def read(self, paths: Collection[str]) -> Reading:
        """Get both versions of some of `paths`, and leave out those that are the same."""
        reading = Reading({}, dict(self._left_out), set())
        current = {}
        for path in sorted(paths):
            file = self.root / path
            # A sparse checkout leaves files out, and git does not call them deleted.
            is_left_out = path in self._committed_now and path not in self._new_edits
            if file.is_symlink() or (is_left_out and not file.exists()):
                continue
            # What was uncommitted then may since have been committed as it was.
            since_committed = path in self._old_edits and path not in self._new_edits
            if since_committed and is_still(EditedFile(path, self._old_edits[path]), self.root):
                continue
            try:
                current[path] = self._new_version(path)
            except _Unavailable as reason:
                reading.unknown[path] = f"{path} has changed, but {reason}"

        committed = self._read_committed(current)
        for path, new in current.items():
            try:
                old = self._old_version(path, new, committed[path])
            except _Unavailable as reason:
                reading.unknown[path] = f"{path} has changed, but {reason}"
                continue
            if old == new:
                continue
            reading.files[path] = old, new
            # LFS only moves a file elsewhere. Any other filter may be encrypting it.
            may_be_encrypted = committed[path].filter not in ("", "lfs")
            # Nobody has chosen to publish a data file that was never committed.
            is_unpublished = old is None and path in self._new_edits and not path.endswith(".py")
            if may_be_encrypted or is_unpublished or is_credential_file(path, old, new):
                reading.private.add(path)
        return reading

    def _split(self, run: RunIdentity) -> tuple[dict[str, str], dict[Path, str]]:
        """Sort a run's edits into the digests of files, and the commits of checkouts."""
        files = {}
        commits = {git.top_of(self.root) or self.root: run.commit}
        for path, digest in run.edits:
            if not digest.startswith(AT_COMMIT):
                files[path] = digest
            elif re.fullmatch(r"[0-9a-f]+", commit := digest.removeprefix(AT_COMMIT)):
                commits[(self.root / path).resolve()] = commit
        return files, commits

    def _commit_of(self, checkout: Path, known: Mapping[Path, str]) -> str:
        """Give a checkout's commit: the one that a run noted, or the one that its parent pins."""
        if checkout in known:
            return known[checkout]
        parent = git.top_of(checkout.parent)
        if parent is None or parent == checkout:
            return ""
        parent_commit = self._commit_of(parent, known)
        name = checkout.relative_to(parent).as_posix()
        entries = git.entries(parent, parent_commit, [name]) if parent_commit else None
        entry = (entries or {}).get(name)
        return entry.id if entry and entry.mode == git.SUBMODULE else ""

    def _changed_by_commits(self) -> set[str]:
        changed = set()
        pending = {*self._old_commits, *self._new_commits}
        compared = set()
        while pending:
            checkout = pending.pop()
            compared.add(checkout)
            if git.top_of(checkout) != checkout:  # a submodule that is not checked out
                continue
            for name, mode in self._committed_changes(checkout).items():
                path = checkouts.path_from(self.root, checkout / name)
                if mode == git.SUBMODULE:
                    pending |= {checkout / name} - compared
                    continue
                changed.add(path)
                if int(mode):
                    self._committed_now.add(path)
        return changed

    def _committed_changes(self, checkout: Path) -> dict[str, str]:
        """Give the new mode of each path that differs between a checkout's two commits."""
        old = self._commit_of(checkout, self._old_commits)
        new = self._commit_of(checkout, self._new_commits)
        if not (old and new) or old == new:
            return {}
        flags = ("-r", "-z", "--no-renames", "--ignore-submodules=none", "--end-of-options")
        answer = git.ask(checkout, "diff-tree", *flags, old, new)
        if answer is not None:
            parts = git.fields(answer)
            modes = [description.split()[1] for description in parts[::2]]
            return dict(zip(parts[1::2], modes, strict=True))
        if checkout == git.top_of(self.root):
            raise Refusal(
                f"the tests last passed on {old[:7]}, which this clone lacks;"
                " fetch it, or give --triage-base REF"
            )
        path = checkouts.path_from(self.root, checkout)
        self._left_out[path] = f"{path} has changed, but lacks its old commit {old[:7]}; fetch it"
        return {}

    def _new_version(self, path: str) -> bytes | None:
        file = self.root / path
        if not file.is_file():
            return None
        try:
            facts = file.stat()
            if facts.st_size > LARGEST_FILE:
                raise _Unavailable(_TOO_LARGE)
            if path in self._new_edits:
                is_as_run = is_still(EditedFile(path, self._new_edits[path]), self.root)
            else:
                is_as_run = not self.now.time + 1 < facts.st_mtime <= time.time()
            if not is_as_run:
                raise _Unavailable("it was written again after the tests began")
            return file.read_bytes()
        except OSError:
            raise _Unavailable("it cannot be read") from None

    def _old_version(self, path: str, new: bytes | None, committed: _Committed) -> bytes | None:
        if path not in self._old_edits:
            if committed.problem:
                raise _Unavailable(committed.problem)
            return committed.data
        digest = self._old_edits[path]
        if not digest:
            return None
        stored = self._content(digest)
        if stored is None:
            raise _Unavailable("it was uncommitted when the tests last passed, and was not stored")
        return with_secrets(stored, (committed.data, new))

    def _read_committed(self, current: Mapping[str, bytes | None]) -> dict[str, _Committed]:
        found = dict.fromkeys(current, _Committed())
        for top, named in checkouts.by_checkout(self.root, current).items():
            if top is None:
                continue
            # A checkout that the baseline knows nothing of is compared with its own HEAD.
            commit = self._commit_of(top, self._old_commits) or "HEAD"
            as_now = {name: current[path] for name, path in named.items()}
            for name, committed in _read_commit(top, commit, as_now).items():
                found[named[name]] = committed
        return found


def _read_commit(
    top: Path, commit: str, current: Mapping[str, bytes | None]
) -> dict[str, _Committed]:
    """Read files of one checkout as they would be if that commit were checked out."""
    entries = git.entries(top, commit, list(current))
    attributes = git.attributes(top, current, *_CONVERSIONS)
    if entries is None or attributes is None:
        problem = f"this clone lacks the files of {commit[:7]}; fetch that commit"
        return dict.fromkeys(current, _Committed(problem=problem))
    blobs = {
        name: entry.id
        for name, entry in entries.items()
        if name in current and entry.mode not in (git.SUBMODULE, git.SYMLINK)
    }
    sizes = git.blob_sizes(top, set(blobs.values()))
    stored = git.read_blobs(top, [blob for blob, size in sizes.items() if size <= LARGEST_FILE])

    found = {}
    for name, new in current.items():
        blob = blobs.get(name)
        data, problem = None, ""
        if blob and blob not in sizes:
            problem = (
                "this partial clone lacks its old content;"
                f" run `git diff --shortstat {commit[:7]}` first, which fetches it"
            )
        elif blob and blob not in stored:
            problem = _TOO_LARGE
        elif blob:
            data = stored[blob]
            gains_carriage_returns = b"\r\n" in (new or b"") and b"\r\n" not in data
            if attributes[name] or gains_carriage_returns:
                data, problem = _converted(top, blob, name, new)
        found[name] = _Committed(data, problem, attributes[name].get("filter", ""))
    return found


def _converted(top: Path, blob: str, name: str, new: bytes | None) -> tuple[bytes | None, str]:
    data = git.as_checked_out(top, blob, name)
    is_pointer = (data or b"").startswith(_LFS_POINTER)
    if data is None or (is_pointer and not (new or b"").startswith(_LFS_POINTER)):
        return None, "its git filter does not give the old content; under LFS, fetch that"
    if len(data) > LARGEST_FILE:
        return None, _TOO_LARGE
    return data, ""
