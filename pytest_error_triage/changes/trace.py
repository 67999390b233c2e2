"""Read what the tracer saw in a run, in the terms of the changes since one baseline."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import NamedTuple

from pytest_error_triage.changes.footprints import LOADED, WATCHED, Footprint, Mark


class Trace(NamedTuple):
    """What the tests of a run were seen to do."""

    #: By node id. A test that touched no change is absent.
    marks: Mapping[str, frozenset[Mark]]
    #: Lines were watched, so a test that lacks a line's mark did not run it in this process.
    has_lines: bool
    #: The changed modules that were imported, or None if that is not known.
    loaded: frozenset[str] | None = None

    def has_lines_of(self, test: str) -> bool:
        """Tell whether a failing test's marks are complete. One that killed its run has none."""
        return self.has_lines and WATCHED in self.marks.get(test, ())

    def may_have_loaded(self, path: str) -> bool:
        return self.loaded is None or path in self.loaded

    def files_of(self, tests: Iterable[str]) -> set[str]:
        """Name the changed files that these tests opened or ran, or may have."""
        sets = {self.marks.get(test, frozenset()) for test in tests}
        files = {mark.what for seen in sets for mark in seen if mark.kind in ("file", "line")}
        return files if self.has_lines else files.union(self.loaded or ())


def read_trace(
    marks: Mapping[str, frozenset[Mark]],
    traced: Collection[str],
    baseline_id: str,
    changes: Iterable[Footprint],
) -> Trace:
    """Add, for each run of lines in a module that was watched whole, the changed lines in it."""
    changed_lines: dict[str, list[int]] = defaultdict(list)
    for mark in sorted({mark for change in changes for mark in change.marks}):
        if mark.kind == "line":
            changed_lines[mark.what].append(mark.line)
    loaded = {entry.removeprefix(LOADED) for entry in traced if entry.startswith(LOADED)}

    @cache
    def with_changed_lines(seen: frozenset[Mark]) -> frozenset[Mark]:
        found = set(seen)
        for mark in seen:
            if mark.kind == "line":
                loaded.add(mark.what)
            if mark.last_line:
                lines = changed_lines[mark.what]
                within = lines[bisect_left(lines, mark.line) : bisect_right(lines, mark.last_line)]
                found.update(Mark("line", mark.what, line) for line in within)
        return frozenset(found)

    by_test = {test: with_changed_lines(frozenset(seen)) for test, seen in marks.items()}
    return Trace(by_test, baseline_id in traced, frozenset(loaded) if LOADED in traced else None)
