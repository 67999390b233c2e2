"""Find a file's owners in CODEOWNERS, as GitHub and GitLab read it."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.system import git
from pytest_error_triage.system.decoding import decode

#: GitHub looks in the first three, and GitLab in the last three. Each takes the first file.
_FOLDERS = (".github", "", "docs", ".gitlab")
_OWNER = r"@@?\w(?:[\w./-]*\w)?|[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
_HEADING = r"\^?\[([^\]]+)\](?:\[[^\]]*\])?(\s.*)?"
_ENTRY = r"((?:\\.|\S)+)(.*)"


class _Entry(NamedTuple):
    #: A glob for each part of a path, or "**" for any number of parts.
    globs: tuple[str, ...]
    owners: tuple[str, ...]
    #: GitLab's "!path": no other entry of the section applies to it.
    excludes: bool = False


class Owners:
    """The CODEOWNERS file of the repository that holds `root`. It is read at the first question."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._known: dict[str, tuple[str, ...]] = {}

    def of(self, path: str) -> tuple[str, ...]:
        """Return the owners of a file that is named from the root."""
        if path not in self._known:
            file = Path(os.path.normpath(self._root / path))
            parts = file.relative_to(self._top).parts if file.is_relative_to(self._top) else ()
            found = (owner for section in self._sections for owner in _owners(section, parts))
            self._known[path] = tuple(dict.fromkeys(found)) if parts else ()
        return self._known[path]

    @cached_property
    def _top(self) -> Path:
        return git.top_of(self._root) or self._root

    @cached_property
    def _sections(self) -> list[list[_Entry]]:
        for folder in _FOLDERS:
            try:
                text = decode((self._top / folder / "CODEOWNERS").read_bytes())
            except OSError:
                continue
            lines = [line for line in map(str.strip, text.splitlines()) if line[:1] not in "#"]
            on_gitlab = folder == ".gitlab" or any(re.fullmatch(_HEADING, line) for line in lines)
            if on_gitlab or (folder != ".github" and (self._top / ".gitlab-ci.yml").exists()):
                return _gitlab_sections(lines)
            return [list(_github_entries(lines))]
        return []


def _github_entries(lines: Sequence[str]) -> Iterator[_Entry]:
    for line in lines:
        [(pattern, rest)] = re.findall(_ENTRY, line)
        owners = tuple(rest.partition("#")[0].split())
        # GitHub skips a line with a negation, a range, or a word that is no owner.
        if re.search(r"^!|(?<!\\)\[", pattern) or not all(re.fullmatch(_OWNER, o) for o in owners):
            continue
        globs = _globs(pattern, anchored="/" in pattern.rstrip("/"))
        if pattern.endswith(("/", "/**")):
            globs += ("*", "**")
        elif not pattern.endswith("/*"):  # which, unlike git's, stops at one level
            globs += ("**",)
        yield _Entry(globs, owners)


def _gitlab_sections(lines: Sequence[str]) -> list[list[_Entry]]:
    sections: dict[str, list[_Entry]] = {}
    name = ""
    defaults: tuple[str, ...] = ()
    for line in lines:
        if heading := re.fullmatch(_HEADING, line):
            name, defaults = heading[1].lower(), _mentioned(heading[2] or "")
            continue
        [(pattern, rest)] = re.findall(_ENTRY, line.removeprefix("!") or "!")
        # GitLab's "**" spans folders only before a slash, and only a slash makes a path a folder.
        globs = _globs(re.sub(r"\*\*$", "*", pattern), anchored=pattern.startswith("/"))
        if pattern.endswith("/"):
            globs += ("**", "*")
        entry = _Entry(globs, _mentioned(rest) or defaults, excludes=line.startswith("!"))
        sections.setdefault(name, []).append(entry)
    return list(sections.values())


def _mentioned(text: str) -> tuple[str, ...]:
    """Pick out the owners. GitLab passes over other words, and knows no comment after a path."""
    return tuple(word for word in re.split(r"[\s,]+", text) if re.fullmatch(_OWNER, word))


def _globs(pattern: str, *, anchored: bool) -> tuple[str, ...]:
    unescaped = re.sub(r"\\(.)", lambda match: glob.escape(match[1]), pattern)
    globs = tuple(filter(None, unescaped.split("/")))
    return globs if anchored else ("**", *globs)


def _owners(section: Sequence[_Entry], parts: Sequence[str]) -> tuple[str, ...]:
    matching = [entry for entry in section if _matches(entry.globs, parts)]
    return matching[-1].owners if matching and not any(e.excludes for e in matching) else ()


def _matches(globs: Sequence[str], parts: Sequence[str]) -> bool:
    #: How many parts the globs so far can have matched, fewest first.
    reached: Sequence[int] = [0]
    for part_glob in globs:
        if part_glob == "**":
            reached = range(reached[0], len(parts) + 1)
            continue
        reached = [n + 1 for n in reached if n < len(parts) and fnmatchcase(parts[n], part_glob)]
        if not reached:
            return False
    return len(parts) in reached
