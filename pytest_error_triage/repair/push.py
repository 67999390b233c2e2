"""Push a repair as one commit on a new branch. HEAD, the index and the files are left alone."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from pytest_error_triage.experiment.edits import Changes
from pytest_error_triage.model import digest
from pytest_error_triage.text.phrases import one_line

_SECONDS = 300


class KeptLocal(Exception):
    """Nothing was pushed, for the reason given."""


def push(root: Path, changes: Changes, message: str) -> str:
    """Return the remote and the branch."""
    with tempfile.TemporaryDirectory(prefix="triage-") as folder:
        env = {**os.environ, "GIT_INDEX_FILE": f"{folder}/index", "GIT_LITERAL_PATHSPECS": "1"}

        def git(*words: str, data: bytes = b"", failed: str = "") -> str:
            try:
                ran = subprocess.run(
                    ["git", *words],
                    cwd=root,
                    env=env,
                    input=data,
                    capture_output=True,
                    timeout=_SECONDS,
                    check=False,
                )
            except (OSError, subprocess.TimeoutExpired) as error:
                raise KeptLocal(f"git {words[0]} could not be run: {error}") from None
            if ran.returncode:
                said = one_line(ran.stderr.decode("utf-8", "replace"), 300)
                raise KeptLocal(failed or f"git {words[0]} failed: {said}")
            return os.fsdecode(ran.stdout).strip()

        head = git("rev-parse", "--verify", "HEAD", failed="the project has no git commit")
        remotes = git("remote").split()
        if "origin" not in remotes and len(remotes) != 1:
            raise KeptLocal("the repository has no remote named origin")
        remote = "origin" if "origin" in remotes else remotes[0]
        if git("rev-list", "--max-count=1", head, "--not", f"--remotes={remote}"):
            raise KeptLocal(f"the push would publish commits that are not on {remote} yet")
        prefix = git("rev-parse", "--show-prefix")
        git("read-tree", head)
        for path, (before, after) in changes.items():
            mode, _, blob = [*git("ls-tree", head, "--", path).split(), "", "", ""][:3]
            hashing = ("hash-object", "--stdin", f"--path={path}")
            if blob != ("" if before is None else git(*hashing, data=before)):
                raise KeptLocal(f"the push would publish your uncommitted edits to {path}")
            if after is None:
                git("update-index", "--force-remove", "--", path)
            else:
                entry = f"{mode or '100644'},{git(*hashing, '-w', data=after)},{prefix}{path}"
                git("update-index", "--add", "--cacheinfo", entry)
        commit = git("commit-tree", git("write-tree"), "-p", head, data=message.encode())
        branch = f"triage/fix-{time.strftime('%Y%m%d')}-{digest(commit)[:6]}"
        # The pre-push hook should see the user's own index.
        del env["GIT_INDEX_FILE"]
        only = ("--no-follow-tags", "--recurse-submodules=no")
        git("push", *only, remote, f"{commit}:refs/heads/{branch}")
        git("branch", branch, commit)
    return f"{remote}/{branch}"
