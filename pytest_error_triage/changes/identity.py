"""Find out what a run is running: the commit, the uncommitted changes and the environment."""

from __future__ import annotations

import hashlib
import os
import platform
import re
import sys
import time
from collections.abc import Callable, Collection, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.changes.packages import installed
from pytest_error_triage.model import Condition, EditedFile, RunIdentity, digest
from pytest_error_triage.system import git
from pytest_error_triage.system.layout import is_environment

#: Beyond this many edited files, the code counts as unknown.
MOST_FILES = 3000
#: A larger file is known by its size and time, and is not read.
LARGEST_FILE = 1_000_000
#: The environment variables that change results and are no secret.
CONDITIONS = (
    *("PYTHONHASHSEED", "PYTHONUTF8", "TZ"),
    *("LANG", "LC_ALL", "LC_CTYPE", "LC_COLLATE", "LC_NUMERIC", "LC_TIME"),
)
#: For each CI service, the variables that together name a job.
_JOBS = (
    ("GITHUB_WORKFLOW", "GITHUB_JOB", "GITHUB_RUN_ID"),
    ("CI_JOB_NAME", "CI_JOB_ID"),
    ("CIRCLE_JOB", "CIRCLE_BUILD_NUM"),
    ("BUILDKITE_LABEL", "BUILDKITE_BUILD_NUMBER"),
    ("SYSTEM_JOBDISPLAYNAME", "BUILD_BUILDID"),
    ("JOB_NAME", "BUILD_NUMBER"),
)
#: CI checks out a detached commit, and names the branch in one of these.
_BRANCHES = ("GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME", "BRANCH_NAME")
_NOT_SOURCE = re.compile(
    r"(^|/)(\.[^/]+|__pycache__|node_modules|site-packages|htmlcov|[^/]+\.egg-info)/"
    r"|(\.py[co]|\.log|\.swp|~)$|(^|/)\.coverage[^/r]*$"
)


class Snapshot(NamedTuple):
    identity: RunIdentity
    #: The content of each uncommitted file, by its digest.
    contents: dict[str, bytes]


def identify(root: Path) -> Snapshot:
    """Describe the project as it is now. This needs no git, and writes nothing."""
    commit, branch, paths = _ask_git(root) or ("", "", _source_files(root))
    found = [_read(root, path) for path in islice(paths, MOST_FILES + 1)]
    edits = tuple(sorted(edit for edit, _ in found))
    environ = os.environ
    conditions = {name: environ.get(name, "") for name in CONDITIONS}
    conditions |= {
        "utc-offset": time.strftime("%z"),
        "platform": f"{sys.platform} {platform.machine()}",
    }
    job = next((names for names in _JOBS if all(name in environ for name in names)), ())
    identity = RunIdentity(
        id=os.urandom(12).hex(),
        time=time.time(),
        commit=commit,
        branch=branch or next(filter(None, map(environ.get, _BRANCHES)), ""),
        edits=edits[:MOST_FILES],
        code=digest(commit, edits) if len(edits) <= MOST_FILES else "",
        python=sys.version.split()[0],
        packages=installed(),
        ci_job=" ".join(environ[name] for name in job),
        conditions=tuple(map(Condition._make, conditions.items())),
    )
    # Without a commit to start from, the whole project would have to be stored.
    contents = {edit.digest: data for edit, data in found if data is not None and commit}
    return Snapshot(identity, contents)


def for_storage(
    snapshot: Snapshot, root: Path, mask: Callable[[str], str], outputs: Collection[Path] = ()
) -> Snapshot:
    """Make a snapshot from the start of a run fit to be stored at its end.

    A file that the run wrote is no part of its code, and one that holds a secret is not kept.
    """
    identity = snapshot.identity
    rewritten = {edit for edit in identity.edits if _read(root, edit.path)[0] != edit}
    written = {
        edit
        for edit in identity.edits
        if not edit.path.endswith(".py") and (edit in rewritten or root / edit.path in outputs)
    }
    edits = tuple(edit for edit in identity.edits if edit not in written)
    # If a module was edited in mid-run, nobody knows which version the tests imported.
    code = digest(identity.commit, edits) if identity.code and rewritten <= written else ""
    contents = {
        edit.digest: data
        for edit in edits
        if (data := snapshot.contents.get(edit.digest)) is not None
        and not Path(edit.path).name.startswith(".env")
        and mask(text := data.decode("utf-8", "replace")) == text
    }
    return Snapshot(identity._replace(edits=edits, code=code), contents)


def _read(root: Path, path: str) -> tuple[EditedFile, bytes | None]:
    file = root / path
    try:
        status = file.stat()
        if status.st_size > LARGEST_FILE or not file.is_file():
            return EditedFile(path, digest(status.st_size, status.st_mtime_ns)), None
        data = file.read_bytes()
    except OSError:
        return EditedFile(path), None
    return EditedFile(path, hashlib.sha256(data).hexdigest()[:20]), data


def _ask_git(root: Path) -> tuple[str, str, Iterator[str]] | None:
    """Return the commit, the branch and the edited files, if the root is under git's control."""
    top = git.top_of(root)
    flags = ("--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "-z", "-uall")
    answer = top and git.ask(top, "status", *flags, "--ignored=matching")
    if not (top and answer):
        return None
    headers, paths = {}, []

    @cache
    def in_environment(folder: Path) -> bool:
        return folder != top and (is_environment(folder) or in_environment(folder.parent))

    for entry in os.fsdecode(answer).split("\0")[:-1]:
        kind, rest = entry[0], entry[2:]
        if kind == "#":
            name, _, headers[name] = rest.partition(" ")
        elif kind == "!" and root.resolve().is_relative_to(top / rest):
            return None
        elif kind in "1u":
            paths.append(rest.split(" ", 7 if kind == "1" else 9)[-1])
        elif kind == "?" and not (_NOT_SOURCE.search(rest) or in_environment((top / rest).parent)):
            paths.append(rest)
    commit, branch = headers["branch.oid"], headers["branch.head"]
    if commit == "(initial)":
        return None
    return commit, branch.replace("(detached)", ""), git.from_root(root, paths)


def _source_files(root: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(root):
        here = Path(folder)
        folders[:] = [
            name
            for name in folders
            if not (_NOT_SOURCE.search(f"{name}/") or is_environment(here / name))
        ]
        prefix = "" if here == root else f"{here.relative_to(root).as_posix()}/"
        yield from (prefix + name for name in names if not _NOT_SOURCE.search(name))
