"""Make cards and history from the JUnit files of runs that happened elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.cards.import_checks import RunChecker
from pytest_error_triage.cards.project import Project
from pytest_error_triage.changes.identity import identify
from pytest_error_triage.junit.records import Reader
from pytest_error_triage.junit.runs import runs_in
from pytest_error_triage.junit.sources import read_sources
from pytest_error_triage.model import Report, RunResults
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.recording.recorder import Recorder
from pytest_error_triage.store.runs import BATCH_SECONDS
from pytest_error_triage.system import git


class Imported(NamedTuple):
    #: How many runs the files hold, each shard being one, and how many of them were new.
    runs: int
    new: int
    #: On the shards of the latest CI run.
    report: Report


def import_files(
    project: Project, paths: Sequence[Path], *, warn: Callable[[str], object]
) -> Imported:
    """Import files, folders and zip archives. If one is bad, raise Refusal and import nothing."""
    reader, checker = Reader(project.root, project.settings, project.mask), RunChecker(project.root)
    runs: dict[str, RunResults] = {}
    for source in read_sources(paths, warn):
        for run in runs_in(source, reader.read(source.document), reader):
            if run.identity and (run.orders or run.records):
                runs[run.identity.id] = checker.checked(run)
    if not runs:
        raise Refusal(f"no JUnit test results in {', '.join(map(str, paths))}")
    # Each is planned anew, beside the source. A plan from a file could hold any command.
    recorder = Recorder(project.root, project.store, project.settings, mask=project.mask)
    plans = [recorder.plan(shards) for shards in _ci_runs(runs.values())]
    latest = plans[-1].report
    new = recorder.store(plans, "import", here=_code_as_in_ci(project.root, latest))
    return Imported(len(runs), new, latest)


def _ci_runs(runs: Iterable[RunResults]) -> list[list[RunResults]]:
    """Group the shards that ran one commit at about the same time. The latest group is last."""
    groups: list[list[RunResults]] = []
    by_commit: dict[str, list[RunResults]] = {}
    for run in sorted(runs, key=_time):
        commit = run.identity.commit if run.identity else ""
        group = by_commit.get(commit)
        if not group or _time(run) - _time(group[0]) >= BATCH_SECONDS:
            group = by_commit[commit] = []
            groups.append(group)
        group.append(run)
    return sorted(groups, key=lambda group: _time(group[-1]))


def _time(run: RunResults) -> float:
    return run.identity.time if run.identity else 0.0


def _code_as_in_ci(root: Path, report: Report) -> str:
    """Give the digest of this checkout's code, unless that is known to have moved on since CI's.

    CI often tests a merge commit that no checkout has, and plain pytest names no commit at all.
    A pass here is no mend just because the code cannot be shown to be the same.
    """
    if not report.causes:
        return ""
    here, tested = identify(root).identity, report.run.commit if report.run else ""
    if tested and git.ask(root, "merge-base", "--is-ancestor", tested, "HEAD") is not None:
        edited = any(edit.path.endswith(".py") for edit in here.edits)
        return "" if edited or here.commit != tested else here.code
    return here.code
