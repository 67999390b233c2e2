"""Compare the project with a baseline: a stored run, or a commit."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.changes import packages
from pytest_error_triage.changes.credentials import is_withheld
from pytest_error_triage.changes.footprints import is_prose
from pytest_error_triage.changes.hunks import Hunk, Versions, find_hunks
from pytest_error_triage.changes.identity import identify
from pytest_error_triage.changes.packages import Upgrade
from pytest_error_triage.changes.versions import ChangedFiles, Reading
from pytest_error_triage.model import RunIdentity
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.system import git

_FETCH = "run `git fetch --unshallow`, or set fetch-depth: 0 (GitHub) or GIT_DEPTH: 0 (GitLab)"


class Comparison(NamedTuple):
    hunks: list[Hunk]
    upgrades: list[Upgrade]
    #: The changed files as they are now.
    files: dict[str, bytes | None]
    #: Why the code, or some of it, could not be compared, and what to do about it. While there is
    #: a problem, undoing every hunk does not give the baseline.
    problem: str = ""
    #: The files that have changed in ways that no hunk shows, each with its own problem.
    unknown: Mapping[str, str] = {}
    #: The interpreter, if its version has changed. No installer can put it back.
    python: Upgrade | None = None


def compare(changed: ChangedFiles, only: Collection[str] | None = None) -> Comparison:
    """Compare the packages, and the files: all that have changed, or `only` these of them."""
    root, baseline, now = changed.root, changed.baseline, changed.now
    python = None
    if baseline.python and now.python and baseline.python != now.python:
        python = Upgrade("python", baseline.python, now.python, frozenset())
    try:
        paths = changed.paths
        locks = set(filter(packages.is_lock_file, paths))
        if any(path.endswith((".txt", ".in", ".pip")) for path in paths - locks):
            locks |= packages.included_files(root) & paths
        reading = changed.read(paths if only is None else {*only, *locks})
        lock_versions = {path: reading.files.pop(path) for path in locks & reading.files.keys()}
        hunks = _hunks(reading)
    except Refusal as refusal:
        return Comparison([], _upgrades(changed, {}), {}, str(refusal), python=python)

    current = {path: new for path, (_, new) in reading.files.items()}
    bearing_on_tests = [path for path in reading.unknown if not is_prose(path)]
    first = min(bearing_on_tests, key=lambda path: (not path.endswith(".py"), path), default="")
    problem = reading.unknown.get(first, "")
    upgrades = _upgrades(changed, lock_versions)
    return Comparison(hunks, upgrades, current, problem, reading.unknown, python)


def _hunks(reading: Reading) -> list[Hunk]:
    hunks = []
    all_hunks = find_hunks(reading.files)
    private = set(reading.private)
    private.update(hunk.path for hunk in all_hunks if hunk.renamed_from in reading.private)
    for hunk in all_hunks:
        if any(map(is_withheld, hunk.removed)):
            reading.unknown[hunk.path] = (
                f"{hunk.path}:{hunk.start} held a secret when the tests last passed,"
                " so its old text was not stored"
            )
        else:
            hunks.append(hunk._replace(private=hunk.path in private))
    return hunks


def _upgrades(changed: ChangedFiles, locks: Mapping[str, Versions]) -> list[Upgrade]:
    root, after = changed.root, dict(changed.now.packages)
    # A commit knows its packages only through its lock files.
    before = dict(changed.baseline.packages) or packages.locked_versions_before(locks, after, root)
    # The project's own version may follow its commit, and ours breaks no test.
    return [
        found
        for found in packages.upgrades(before, after)
        if found.name != "pytest-error-triage"
        and "pytest_error_triage" not in found.modules
        and not _is_own(root, found)
    ]


def _is_own(root: Path, upgrade: Upgrade) -> bool:
    names = {*upgrade.modules, upgrade.name.replace("-", "_").lower()}
    return any(
        (top / name / "__init__.py").exists() for top in (root, root / "src") for name in names
    )


def commit_baseline(commit: str) -> RunIdentity:
    """Make a baseline of a commit, with no uncommitted changes and no known packages."""
    return RunIdentity(id=commit, time=0, commit=commit)


def merge_base(root: Path, ref: str) -> str:
    """Find the commit at which HEAD left `ref`. Raises Refusal, with advice, if there is none."""
    if not git.ask(root, "rev-parse", "--verify", "HEAD"):
        raise Refusal(f"cannot compare with {ref}: that needs {git.why_unusable(root)}")
    # CI often has a branch only as the remote's.
    for name in (ref, f"origin/{ref}"):
        if base := git.ask_text(root, "merge-base", "--end-of-options", name, "HEAD"):
            return base
    if git.ask_text(root, "rev-parse", "--is-shallow-repository") == "true":
        raise Refusal(f"cannot compare with {ref} in a shallow clone; {_FETCH}")
    raise Refusal(f"git knows no {ref} that shares history with HEAD; check the name, or fetch it")


def pull_request_base(environ: Mapping[str, str]) -> str:
    """Name what the pull request that CI is testing is to be merged into, if there is one."""
    if branch := environ.get("GITHUB_BASE_REF"):
        return branch
    # A merged-results pipeline tests a merge with the target's tip.
    names = ("TARGET_BRANCH_SHA", "DIFF_BASE_SHA", "TARGET_BRANCH_NAME")
    return next(filter(None, (environ.get(f"CI_MERGE_REQUEST_{name}") for name in names)), "")


def since_base(root: Path, ref: str) -> list[Hunk]:
    """List what has changed since the merge base with `ref`, uncommitted edits included."""
    baseline = commit_baseline(merge_base(root, ref))
    changed = ChangedFiles(root, baseline, identify(root).identity, lambda digest: None)
    reading = changed.read(changed.paths)
    # A caller that took an unreadable module for an unchanged one would pass over its tests.
    for path, problem in reading.unknown.items():
        if path.endswith(".py"):
            raise Refusal(problem)
    return _hunks(reading)
