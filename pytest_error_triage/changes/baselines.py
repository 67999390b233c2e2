"""Choose what each test is compared with, and compare the project with it once."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from pytest_error_triage.changes.comparison import (
    Comparison,
    commit_baseline,
    compare,
    merge_base,
    pull_request_base,
)
from pytest_error_triage.changes.footprints import Footprint, Mark, file_marks, footprints
from pytest_error_triage.changes.outline import outline_of
from pytest_error_triage.changes.versions import ChangedFiles
from pytest_error_triage.model import RunIdentity
from pytest_error_triage.model.errors import Refusal

#: The tests of a run may have last passed in many runs. Only the newest are compared with.
MOST_BASELINES = 4
#: Each run, newest first, with the tests that last passed in it.
LastPasses = Sequence[tuple[RunIdentity, Collection[str]]]


class Baselines:
    def __init__(
        self,
        root: Path,
        now: RunIdentity,
        base: str | None,
        last_passes: Callable[[], LastPasses],
        content: Callable[[str], bytes | None],
    ) -> None:
        """`base` is a ref or a commit id. `content` reads an uncommitted file of a run."""
        self._root, self._now, self._read, self._content = root, now, last_passes, content
        self._comparisons: dict[str, tuple[Comparison, list[Footprint]]] = {}
        self._files: dict[str, ChangedFiles] = {}
        self.base = base or pull_request_base(os.environ)
        #: Why `base` could not be used.
        self.problem = ""
        self._merge_base = None
        try:
            self._merge_base = commit_baseline(merge_base(root, self.base)) if self.base else None
        except Refusal as refusal:
            self.base, self.problem = "", str(refusal)

    @property
    def base_commit(self) -> str:
        """Give the commit at which HEAD left `base`, or "" if there is no base."""
        return self._merge_base.commit if self._merge_base else ""

    @cached_property
    def _last_passes(self) -> LastPasses:
        """Let the newest run stand for the others that had the same code, Python and packages."""
        alike: dict[object, tuple[RunIdentity, set[str]]] = {}
        stale = self._now.stale_build
        for run, tests in self._read():
            # Its pass says nothing of the sources that it had not built, and that are built now.
            if run.stale_build and not (stale and stale.time == run.stale_build.time):
                continue
            # A switch may have kept it from the code that fails now.
            if not set(run.switches) <= set(self._now.switches):
                continue
            key = run.code or run.id, run.python, run.packages
            alike.setdefault(key, (run, set()))[1].update(tests)
        return list(alike.values())

    def of(
        self, nodeids: Iterable[str], failed_before: Collection[str] = (), commit: str = ""
    ) -> Mapping[RunIdentity, list[str]]:
        """Sort tests by their baselines, the newest first.

        A new test is compared with the last run in which anything passed. One that has only ever
        failed, or that has no history to go by, is compared with `commit`, or else with HEAD.
        """
        left = dict.fromkeys(nodeids)
        if self._merge_base:
            return {self._merge_base: list(left)}
        found = {}
        for run, tests in self._last_passes:
            found[run] = [nodeid for nodeid in left if nodeid in tests]
            left = {nodeid: None for nodeid in left if nodeid not in tests}
        head = commit_baseline(commit or self._now.commit)
        newest = next(iter(found), head)
        for nodeid in left:
            found.setdefault(head if nodeid in failed_before else newest, []).append(nodeid)
        return {run: tests for run, tests in found.items() if tests}

    def is_last_resort(self, baseline: RunIdentity) -> bool:
        """Tell whether a baseline is merely the last commit, on which no test is known to pass."""
        return not self._merge_base and baseline.id == self._now.commit

    def changes(self, baseline: RunIdentity) -> tuple[Comparison, list[Footprint]]:
        """Compare everything with a baseline. That is slow, and waits until a test has failed."""
        if baseline.id not in self._comparisons:
            found = compare(self._changed_files(baseline))
            changes = footprints(found.hunks, found.upgrades, found.files)
            self._comparisons[baseline.id] = found, changes
        return self._comparisons[baseline.id]

    def changed_paths(self, baseline: RunIdentity) -> set[str]:
        """Name the files that differ from a baseline, without reading any."""
        try:
            return self._changed_files(baseline).paths
        except Refusal:  # `changes` will say why, if a test fails
            return set()

    def marks_to_watch(self, baseline: RunIdentity, modules: Collection[str]) -> set[Mark]:
        """Give the marks of the upgrades, of the data files, and of these modules only."""
        paths = self.changed_paths(baseline)
        found = compare(self._changed_files(baseline), only=paths.intersection(modules))
        marks = set(file_marks(paths))
        for change in footprints(found.hunks, found.upgrades, found.files):
            marks.update(change.marks)
        outline_of.cache_clear()  # the tests should not have to carry our syntax trees
        return marks

    def _changed_files(self, baseline: RunIdentity) -> ChangedFiles:
        if baseline.id not in self._files:
            self._files[baseline.id] = ChangedFiles(self._root, baseline, self._now, self._content)
        return self._files[baseline.id]
