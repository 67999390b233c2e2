"""Ask git which commit brought a suspect's line, and who wrote it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from pytest_error_triage.changes.hunks import Hunk, is_code
from pytest_error_triage.model import Suspect
from pytest_error_triage.system import git


def with_commit(root: Path, suspect: Suspect, hunks: Iterable[Hunk], since: str) -> Suspect:
    """Fill in a suspect's `commit` and `author`, if its change was committed after `since`.

    `hunks` are those of the comparison, and `since` is the baseline's commit. Git looks only at
    the commits after that one, so this is cheap however old the file is.
    """
    hunk = next((h for h in hunks if h.path == suspect.path and h.id == suspect.change), None)
    if hunk is None or not since:
        return suspect
    file = root / hunk.path
    top = git.top_of(file.parent)
    if top is None or top != git.top_of(root):
        return suspect  # `since` is no commit of a submodule
    name = f"./{hunk.path}"
    if hunk.added:
        commit = _that_wrote(root, name, suspect.line, since)
    elif hunk.whole or hunk.renamed_from:
        status = "--diff-filter=A" if hunk.renamed_from else "--diff-filter=D"
        commit = _only_commit(root, name, since, "--no-renames", status)
    else:
        # A deleted line cannot be annotated, but git can find where its text went missing.
        text = max(filter(is_code, hunk.removed), key=len, default=b"").strip()
        searchable = text and b"\0" not in text and not hunk.private
        pickaxe = "-S" + text[:200].decode("utf-8", "ignore")
        commit = _only_commit(root, name, since, pickaxe) if searchable else ""
    if not commit:
        return suspect
    author = git.ask_text(root, "log", "-1", "--no-show-signature", "--format=%aN", commit)
    return suspect._replace(commit=commit, author=author)


def _that_wrote(root: Path, name: str, line: int, since: str) -> str:
    # With no newer end to the range, git annotates the working tree, whose lines ours are.
    flags = ("--porcelain", "--ignore-revs-file=", f"-L{line},{line}")
    answer = git.ask_text(root, "blame", *flags, f"^{since}", "--", name)
    commit = answer.partition(" ")[0]
    is_older = re.search(r"^boundary$", answer, re.MULTILINE)
    is_uncommitted = not commit.strip("0")
    return "" if is_older or is_uncommitted else commit


def _only_commit(root: Path, name: str, since: str, *which: str) -> str:
    """Find the one commit that fits. Where several do, none can be named."""
    flags = ("--format=%H", "--no-show-signature", "--no-patch", *which, "--end-of-options")
    answer = git.ask_text(root, "--literal-pathspecs", "log", *flags, f"{since}..HEAD", "--", name)
    commits = answer.split()
    return commits[0] if len(commits) == 1 else ""
