"""Work out from a control run which hunks a test can have met."""

from __future__ import annotations

import os
from collections.abc import Iterable
from enum import IntEnum

from pytest_error_triage.changes.footprints import is_prose
from pytest_error_triage.changes.hunks import Hunk
from pytest_error_triage.experiment.blame.diff import Diff
from pytest_error_triage.experiment.scratch import Scratch
from pytest_error_triage.experiment.scratch_files import ignored_among
from pytest_error_triage.experiment.world import Observation
from pytest_error_triage.system.layout import is_compiled_source, is_test_code


class Nearness(IntEnum):
    """How close a test came to a hunk. The lower, the likelier it is the cause."""

    RAN = 0
    IN_FUNCTION = 1
    #: It is outside any function, in a file that the run loaded: a constant, an import, data.
    ON_LOAD = 2
    #: It is in a function that the test did not enter, though an import may have.
    LOADED = 3
    #: A child process or a build may still have read it.
    NOT_LOADED = 4


class Reach:
    def __init__(self, control: Observation, scratch: Scratch, diff: Diff) -> None:
        self._control, self._scratch, self._diff = control, scratch, diff
        self._loaded = set(map(scratch.path_of, control.loaded)) - {""}
        self._lines: dict[str, dict[str, set[int]]] = {}

    def nearness(self, hunk: Hunk, test: str) -> Nearness:
        lines, function = self._ran(test).get(hunk.path, set()), self._diff.function_of(hunk)
        if self.first_line_run(hunk, test):
            return Nearness.RAN
        if not lines.isdisjoint(function):
            return Nearness.IN_FUNCTION
        if hunk.renamed_from or (hunk.whole and not hunk.added):
            # Nothing could load a file that is gone, though the test may have tried to.
            return Nearness.LOADED
        if hunk.path not in self._loaded:
            return Nearness.NOT_LOADED
        is_inside = function != range(hunk.start, hunk.end + 1)
        return Nearness.LOADED if is_inside else Nearness.ON_LOAD

    def first_line_run(self, hunk: Hunk, test: str) -> int:
        """Give the first line of a hunk that a test ran, or 0."""
        lines = self._ran(test).get(hunk.path, set())
        return min(lines.intersection(range(hunk.start, hunk.end + 1)), default=0)

    def bypassed(self) -> str:
        """Name a changed file that the run took from the project, where nothing is undone."""
        for path in dict.fromkeys(hunk.path for hunk in self._diff.hunks):
            original = os.path.realpath(self._scratch.project / path)
            if original in self._control.loaded and path not in self._loaded:
                return path
        return ""

    def build_inputs(self, hunks: Iterable[Hunk]) -> list[Hunk]:
        """Pick the hunks that the tests may meet only through something built from them."""
        unread = [hunk for hunk in hunks if hunk.path not in self._loaded]
        if self._loads_something_built():
            return [hunk for hunk in unread if _could_feed_a_build(hunk.path)]
        # These only run once they are compiled, perhaps into a file far from the project.
        return [hunk for hunk in unread if is_compiled_source(hunk.path)]

    def _loads_something_built(self) -> bool:
        """Look for a file that git ignores, or that only an installed copy of the project has."""
        twins = tuple(map(str, self._scratch.installed.values()))
        if any(path.startswith(twins) for path in self._control.loaded):
            return True
        # Caches and settings, such as bytecode and `.env`, are no product of a build.
        visible = [path for path in self._loaded if not _is_hidden(path)]
        return bool(ignored_among(self._scratch.project, visible))

    def _ran(self, test: str) -> dict[str, set[int]]:
        if test not in self._lines:
            files = self._control.ran.get(test, {})
            self._lines[test] = {self._scratch.path_of(file): set(files[file]) for file in files}
        return self._lines[test]


def _is_hidden(path: str) -> bool:
    parts = (part for part in path.split("/") if part != "..")
    return any(part.startswith(".") or part == "__pycache__" for part in parts)


def _could_feed_a_build(path: str) -> bool:
    is_stub = path.endswith(".pyi")
    return not (is_prose(path) or is_stub or is_test_code(path) or _is_hidden(path))
