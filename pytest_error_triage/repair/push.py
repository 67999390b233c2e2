"""Push a repair as one commit on a new branch. HEAD, the index and the files are left alone."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from pytest_error_triage.model import digest
from pytest_error_triage.system.edits import Change, Changes
from pytest_error_triage.system.git import environment
from pytest_error_triage.text.phrases import one_line

_SECONDS = 300
Git = Callable[..., str]


class KeptLocal(Exception):
    """Nothing was pushed, for the reason given."""


def push(root: Path, changes: Changes, message: str) -> str:
    """Commit and push the changes. Return `remote/branch`, or raise KeptLocal."""
    git = partial(_git, root)
    head = git("rev-parse", "--verify", "HEAD", failed="the project has no git commit")
    remotes = git("remote").split()
    if "origin" not in remotes and len(remotes) != 1:
        raise KeptLocal("the repository has no remote named origin")
    remote = "origin" if "origin" in remotes else remotes[0]
    if not _is_published(git, head, remote):
        raise KeptLocal(f"the push would publish commits that are not on {remote} yet")
    with tempfile.TemporaryDirectory(prefix="triage-") as folder:
        indexed = partial(git, index=Path(folder, "index"))
        indexed("read-tree", head)
        for path, change in changes.items():
            _stage(indexed, head, path, change)
        tree, note = indexed("write-tree"), Path(folder, "message")
        note.write_text(message, "utf-8")
        _run_commit_hooks(indexed, root, note)
        if indexed("write-tree") != tree:
            raise KeptLocal("a commit hook changed what was proved")
        signed = git("config", "--type=bool", "--default=false", "commit.gpgSign") == "true"
        commit = git("commit-tree", *(["-S"] if signed else []), "-p", head, "-F", str(note), tree)
    branch = f"triage/fix-{time.strftime('%Y%m%d')}-{digest(commit)[:6]}"
    only = ("--no-follow-tags", "--recurse-submodules=no")
    git("push", *only, remote, f"{commit}:refs/heads/{branch}")
    with suppress(KeptLocal):  # It is pushed, even if a local branch `triage` is in the way.
        git("branch", branch, commit)
    return f"{remote}/{branch}"


def _git(
    root: Path, *words: str, data: bytes = b"", index: Path | None = None, failed: str = ""
) -> str:
    # Not `git.run`, which allows no transport and only a short time.
    env = environment() | ({"GIT_INDEX_FILE": str(index)} if index else {})
    try:
        ran = subprocess.run(
            ["git", *words], cwd=root, env=env, input=data, capture_output=True, timeout=_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise KeptLocal(f"git {words[0]} could not be run: {error}") from None
    if ran.returncode:
        said = one_line(ran.stderr.decode("utf-8", "replace"), 300) or f"status {ran.returncode}"
        raise KeptLocal(f"{failed or f'git {words[0]} failed'}: {said}")
    return os.fsdecode(ran.stdout).strip()


def _is_published(git: Git, head: str, remote: str) -> bool:
    def within(commits: str) -> bool:
        known = "".join(f"^{line.split()[0]}\n" for line in commits.splitlines()).encode()
        others = ("--stdin", "--not", f"--remotes={remote}")
        return not git("rev-list", "--max-count=1", "--ignore-missing", head, *others, data=known)

    # A CI service's checkout has no remote branches, so then the remote itself is asked.
    if within("") or within(git("ls-remote", remote)):
        return True
    with suppress(KeptLocal):  # An older git or server cannot name the commits that both have.
        return within(git("fetch", "--negotiate-only", f"--negotiation-tip={head}", remote))
    return False


def _stage(git: Git, head: str, path: str, change: Change) -> None:
    mode, _, blob = [*git("ls-tree", head, "--", f":(literal){path}").split(), "", "", ""][:3]
    # Under core.autocrlf, git still leaves a file alone that was committed with CRLF.
    for filters in (f"--path={path}", "--no-filters"):
        hashed = partial(git, "hash-object", "--stdin", filters)
        if blob == ("" if change.before is None else hashed(data=change.before)):
            break
    else:
        raise KeptLocal(f"the push would publish your uncommitted edits to {path}")
    if change.after is None:
        git("update-index", "--force-remove", "--", path)
    else:
        name = git("rev-parse", "--show-prefix") + path
        entry = f"{mode or '100644'},{hashed('-w', data=change.after)},{name}"
        git("update-index", "--add", "--cacheinfo", entry)


def _run_commit_hooks(git: Git, root: Path, message: Path) -> None:
    """Run the hooks that `git commit` would, which may refuse the commit or edit its message."""
    hooks = {"pre-commit": (), "prepare-commit-msg": (message, "message"), "commit-msg": (message,)}
    for name, arguments in hooks.items():
        if os.access(root / git("rev-parse", "--git-path", f"hooks/{name}"), os.X_OK):
            git("hook", "run", name, "--", *arguments, failed=f"the {name} hook refused it")
