"""Compare the project with a baseline: a stored run, or a commit."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.changes import packages
from pytest_error_triage.changes.hunks import Hunk, Versions, find_hunks
from pytest_error_triage.changes.identity import LARGEST_FILE, identify
from pytest_error_triage.changes.packages import Upgrade
from pytest_error_triage.model import RunIdentity
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.system import git

#: A change to more files than this says little about any one failure.
MOST_FILES = 400
_FETCH = "run `git fetch --unshallow`, or set fetch-depth: 0 (GitHub) or GIT_DEPTH: 0 (GitLab)"


class Comparison(NamedTuple):
    hunks: list[Hunk]
    upgrades: list[Upgrade]
    #: The changed files as they are now.
    files: dict[str, bytes | None]
    #: Why the code could not be compared, and what to do about it.
    problem: str = ""


def compare(
    root: Path,
    baseline: RunIdentity,
    now: RunIdentity,
    content: Callable[[str], bytes | None] = lambda digest: None,
) -> Comparison:
    """`content` gives the stored content of a file that was uncommitted in the baseline."""
    files: dict[str, Versions] = {}
    problem = ""
    try:
        files = _changed_files(root, baseline, now, content)
    except Refusal as refusal:
        problem = str(refusal)
    before, after = dict(baseline.packages), dict(now.packages)
    locks = [files.pop(path) for path in list(files) if packages.is_lock_file(path)]
    if not before:
        # A commit knows its packages only through its lock files.
        before = dict(after)
        for versions in locks:
            old, new = (packages.pinned((data or b"").decode("latin-1")) for data in versions)
            before |= {
                name: old[name] for name in old if name in after and old[name] != new.get(name)
            }
    # The project's own version may follow its commit, and ours breaks no test.
    upgrades = [
        found
        for found in packages.upgrades(before, after)
        if "pytest_error_triage" not in found.modules and not _is_own(root, found)
    ]
    current = {path: new for path, (_, new) in files.items()}
    return Comparison(find_hunks(files), upgrades, current, problem)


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
        raise Refusal(f"cannot compare with {ref}: that needs git, and a checkout with a commit")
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
    return find_hunks(_changed_files(root, baseline, identify(root).identity, lambda _: None))


def _changed_files(
    root: Path, baseline: RunIdentity, now: RunIdentity, content: Callable[[str], bytes | None]
) -> dict[str, Versions]:
    if baseline.code and baseline.code == now.code:
        return {}
    if not now.commit:
        raise Refusal("naming the changed line needs git, and a checkout with a commit")
    if not baseline.commit:
        raise Refusal("the last passing run had no commit; --triage-base REF compares with one")
    then, edits = dict(baseline.edits), dict(now.edits)
    paths = {*then, *edits}
    if baseline.commit != now.commit:
        flags = ("-r", "--name-only", "-z", "--end-of-options")
        names = git.ask(root, "diff-tree", *flags, baseline.commit, now.commit)
        if names is None:
            raise Refusal(
                f"the tests last passed on {baseline.commit[:7]}, which this clone lacks;"
                " fetch it, or give --triage-base REF"
            )
        paths.update(git.from_root(root, os.fsdecode(names).split("\0")[:-1]))
    paths -= {path for path in then if then[path] == edits.get(path)}
    if len(paths) > MOST_FILES:
        paths = {path for path in paths if path.endswith(".py") or packages.is_lock_file(path)}
    if len(paths) > MOST_FILES:
        raise Refusal(
            f"{len(paths):,} modules have changed since {baseline.commit[:7]};"
            " give a nearer base with --triage-base REF"
        )
    committed = git.read_files(root, baseline.commit, sorted(paths)) if paths else {}
    files: dict[str, Versions] = {}
    for path in sorted(paths):
        old = committed.get(path)
        if then.get(path) == "":
            old = None
        elif path in then and (kept := content(then[path])) is not None:
            old = kept  # one that held a secret was not kept, so the commit's version stands in
        file = root / path
        if not file.is_file():
            files[path] = old, None
        elif os.access(file, os.R_OK) and file.stat().st_size <= 5 * LARGEST_FILE:
            files[path] = old, file.read_bytes()
    return {path: (old, new) for path, (old, new) in files.items() if old != new}
