"""Find out what a run is running: the commit, the uncommitted changes and the environment."""

from __future__ import annotations

import hashlib
import os
import platform
import re
import stat
import sys
import time
from collections.abc import Callable, Collection, Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.changes import checkouts
from pytest_error_triage.changes.builds import stale_build
from pytest_error_triage.changes.credentials import is_credential_file, without_secrets
from pytest_error_triage.changes.packages import installed, not_from_index
from pytest_error_triage.model import Condition, EditedFile, RunIdentity, StaleBuild, digest
from pytest_error_triage.system import git
from pytest_error_triage.system.layout import is_test_code

#: Beyond this many edited files, the code counts as unknown.
MOST_FILES = 3000
#: A larger file is known by its size and time, and is not read. So is all beyond `MOST_BYTES`.
LARGEST_FILE = 5_000_000
MOST_BYTES = 20_000_000
#: Begins the digest of a submodule, or of an editable package's checkout. Its commit follows.
AT_COMMIT = "commit:"
#: Begins the digest of a file that was not read.
_BY_SIZE_AND_TIME = "stat:"
#: The environment variables that change results and are no secret.
CONDITIONS = (
    *("PYTHONHASHSEED", "PYTHONUTF8", "TZ"),
    *("LANG", "LC_ALL", "LC_CTYPE", "LC_COLLATE", "LC_NUMERIC", "LC_TIME"),
)
#: The values of a variable that is a switch. None of them is a secret, or new in each run.
_ON_OR_OFF = ("0", "1", "true", "false", "yes", "no", "on", "off")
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
_ARCHIVE = re.compile(r"\.(zip|tar|tgz|tar\.\w+|xml\.gz)$")
#: How a file of results begins: JUnit, a coverage report, and each of triage's own reports.
_RESULTS = {
    ".xml": re.compile(rb"<(testsuites?|coverage)[\s>]"),
    ".json": re.compile(rb'\A\{\s*"version": \d+,\s*"result": '),
    ".md": re.compile(rb"\A## Triage\s"),
    ".html": re.compile("<title>Triage · ".encode()),
}


class Snapshot(NamedTuple):
    identity: RunIdentity
    #: The content of each uncommitted file that a baseline needs, by its digest.
    contents: dict[str, bytes]

    def with_stale(self, modules: tuple[str, ...]) -> Snapshot:
        """Add the modules of which the tests turned out to import an outdated copy."""
        return self._replace(identity=self.identity._replace(stale=modules))


def identify(root: Path) -> Snapshot:
    """Describe the project as it is now. This needs no git, and writes nothing."""
    root = root.resolve()
    status = checkouts.status_of(root)
    if status is None:
        files = list(islice(checkouts.source_files(root), MOST_FILES + 1))
        status = checkouts.Status("", "", [], files, {})
    checkouts.add_editable_packages(status, root)
    edits, contents = _read_edits(root, status)
    is_complete = len(status.edited) + len(status.untracked) <= MOST_FILES
    stale = stale_build(root, status.ignored)

    own_packages = not_from_index()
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
        commit=status.commit,
        branch=status.branch or next(filter(None, map(environ.get, _BRANCHES)), ""),
        edits=edits,
        code=_code_digest(status.commit, edits, stale) if is_complete else "",
        python=sys.version.split()[0],
        packages=installed(),
        not_from_index=own_packages,
        switches=_switches(own_packages),
        dotenv=_dotenv_digest(root),
        ci_job=" ".join(environ[name] for name in job),
        conditions=tuple(map(Condition._make, conditions.items())),
        stale_build=stale,
    )
    return Snapshot(identity, contents)


def _code_digest(commit: str, edits: tuple[EditedFile, ...], stale: StaleBuild | None) -> str:
    """A fresh build follows from the files. A stale one is code of its own."""
    return digest(commit, edits, stale.time) if stale else digest(commit, edits)


def for_storage(
    snapshot: Snapshot, root: Path, mask: Callable[[str], str], outputs: Collection[Path] = ()
) -> Snapshot:
    """Make a snapshot from the start of a run fit to be stored at its end.

    A file that the run wrote is no part of its code, and a line that holds a secret is not kept.
    """
    identity = snapshot.identity
    edits = []
    is_known = bool(identity.code) and not identity.stale
    for edit in identity.edits:
        rewritten = not is_still(edit, root)
        if edit.path.endswith(".py"):
            # If a module was edited in mid-run, nobody knows which version the tests imported.
            is_known = is_known and not rewritten
        elif rewritten or root / edit.path in outputs:
            continue
        edits.append(edit)

    contents = {}
    for key in snapshot.contents.keys() & {edit.digest for edit in edits}:
        harmless = without_secrets(snapshot.contents[key], mask)
        if harmless is not None:
            contents[key] = harmless
    code = _code_digest(identity.commit, tuple(edits), identity.stale_build) if is_known else ""
    return Snapshot(identity._replace(edits=tuple(edits), code=code), contents)


def copies_to_keep(root: Path, commit: str, paths: Iterable[str]) -> set[str]:
    """Tell the store's migration which of a stored run's copies of files it may keep.

    `commit` is that run's, and `paths` are those of its edits. The rule is the one for new runs:
    modules, and files that git tracks. If the clone has lost the commit, HEAD stands in for it.
    """
    root = root.resolve()
    paths = list(paths)
    needed = {path for path in paths if path.endswith(".py")}
    if top := git.top_of(root):
        named = checkouts.by_checkout(root, paths).get(top, {})
        entries = git.entries(top, commit, list(named))
        if entries is None:
            entries = git.entries(top, "HEAD", list(named)) or {}
        for name in named.keys() & entries.keys():
            if entries[name].mode == git.SYMLINK:
                needed.discard(named[name])
            else:
                needed.add(named[name])
    return _safe_to_copy(root, needed) if commit else set()


def is_still(edit: EditedFile, root: Path) -> bool:
    """Tell whether a file is as it was when it got this digest."""
    if edit.digest.startswith(AT_COMMIT):
        return True
    limit = -1 if edit.digest.startswith(_BY_SIZE_AND_TIME) else LARGEST_FILE
    return _read(root / edit.path, limit)[0] == edit.digest


def _switches(packages: Iterable[str]) -> tuple[str, ...]:
    prefixes = tuple(f"{name.upper().replace('-', '_')}_" for name in packages)
    switches = []
    for name, value in sorted(os.environ.items()):
        if name.startswith(prefixes) and value.lower() in _ON_OR_OFF:
            switches.append(f"{name}={value.lower()}")
    return tuple(switches)


def _dotenv_digest(root: Path) -> str:
    files = [file for file in sorted({*root.glob(".env*"), *root.glob("*.env")}) if file.is_file()]
    return digest(*(_read(file, LARGEST_FILE)[0] for file in files)) if files else ""


def _read_edits(
    root: Path, status: checkouts.Status
) -> tuple[tuple[EditedFile, ...], dict[str, bytes]]:
    """Give every uncommitted file its digest, and keep the content of those that may be stored."""
    tracked = set(status.edited)
    # Modules come first, so that a folder of photos cannot use up what may be read.
    files = sorted(
        {*status.edited, *status.untracked},
        key=lambda file: (file.suffix != ".py", file not in tracked, file),
    )
    digests = {}
    needed = {}
    bytes_left = MOST_BYTES
    for file in files[:MOST_FILES]:
        path = checkouts.path_from(root, file)
        if file not in tracked and _is_result_of_a_run(file, path):
            continue
        digests[path], data = _read(file, min(LARGEST_FILE, bytes_left))
        if data is None:
            continue
        bytes_left -= len(data)
        # Without a commit to start from, the whole project would have to be stored.
        is_needed = status.commit and (file in tracked or file.suffix == ".py")
        if is_needed and not is_credential_file(path, data):
            needed[path] = data
    for checkout, commit in status.inner_commits.items():
        digests[checkouts.path_from(root, checkout)] = AT_COMMIT + commit

    edits = tuple(EditedFile(*pair) for pair in sorted(digests.items()))
    return edits, {digests[path]: needed[path] for path in _safe_to_copy(root, needed)}


def _read(file: Path, limit: int) -> tuple[str, bytes | None]:
    """Give a file's digest, with its content if it is no larger than the limit."""
    try:
        facts = file.stat()
        if facts.st_size > limit or not stat.S_ISREG(facts.st_mode):
            return _BY_SIZE_AND_TIME + digest(facts.st_size, facts.st_mtime_ns), None
        data = file.read_bytes()
    except OSError:
        return "", None
    return hashlib.sha256(data).hexdigest()[:20], data


def _safe_to_copy(root: Path, paths: Iterable[str]) -> set[str]:
    """Leave out links, files outside the checkout, credentials, and files behind a git filter."""
    own_top = git.top_of(root)
    safe = set()
    for top, named in checkouts.by_checkout(root, paths).items():
        if not (top and own_top and top.is_relative_to(own_top)):
            continue
        # A filter may be what keeps the file encrypted.
        for name, attributes in (git.attributes(top, named, "filter") or {}).items():
            if not (attributes or (top / name).is_symlink() or is_credential_file(name)):
                safe.add(named[name])
    return safe


def _is_result_of_a_run(file: Path, path: str) -> bool:
    """Tell whether an untracked file is a report, or an archive such as CI offers for download."""
    if _ARCHIVE.search(path):
        return not is_test_code(path)
    if file.suffix not in _RESULTS or not file.is_file():
        return False
    try:
        with file.open("rb") as stream:
            return bool(_RESULTS[file.suffix].search(stream.read(2000)))
    except OSError:
        return False
