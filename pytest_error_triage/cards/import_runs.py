"""Make cards and history from the JUnit files of runs that happened elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.cards.import_checks import RunChecker
from pytest_error_triage.cards.project import Project
from pytest_error_triage.junit.plans import SavedPlans
from pytest_error_triage.junit.records import Reader
from pytest_error_triage.junit.runs import FileRun, read_runs
from pytest_error_triage.junit.sources import read_sources
from pytest_error_triage.model import Cause, Record, Report
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.plan import build_report, card_plan
from pytest_error_triage.store.runs import BATCH_SECONDS
from pytest_error_triage.store.store import FinishedRun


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
    runs = {
        run.identity.id: checker.checked(run)
        for source in read_sources(paths, warn)
        for run in read_runs(source, reader)
    }
    if not runs:
        raise Refusal(f"no JUnit test results in {', '.join(map(str, paths))}")
    reports = [(shards, _report_on(shards, project, warn)) for shards in _ci_runs(runs.values())]
    finished = (run for shards, report in reports for run in _finished(shards, report))
    latest = reports[-1][1]
    return Imported(len(runs), project.store.import_runs(finished, latest), latest)


def _ci_runs(runs: Iterable[FileRun]) -> list[list[FileRun]]:
    """Group the shards that ran one commit at about the same time. The latest group is last."""
    groups: list[list[FileRun]] = []
    by_commit: dict[str, list[FileRun]] = {}
    for run in sorted(runs, key=lambda run: run.identity.time):
        group = by_commit.get(run.identity.commit)
        if not group or run.identity.time - group[0].identity.time >= BATCH_SECONDS:
            groups.append(group := [])
            by_commit[run.identity.commit] = group
        group.append(run)
    return sorted(groups, key=lambda group: group[-1].identity.time)


def _report_on(
    shards: Sequence[FileRun], project: Project, warn: Callable[[str], object]
) -> Report:
    """Plan anew, beside the source. A plan from a file could hold any command."""
    records = [record for shard in shards for record in shard.records]
    lead = next((shard for shard in shards if shard.records), shards[0])
    report = build_report(
        records,
        root=project.root,
        settings=project.settings,
        invocation=lead.invocation,
        run=lead.identity,
        tests=sum(len(order) for shard in shards for order in shard.orders.values()),
        notes=dict.fromkeys(note for shard in shards for note in shard.notes),
        cards=project.store.open_cards(record.id for record in records),
        on_fault=lambda error: warn(f"a fixer failed: {error!r}"),
    )
    saved = SavedPlans(plan for shard in shards for plan in shard.plans)
    causes = map(saved.with_findings, report.causes)
    unfinished = any(shard.unfinished for shard in shards)
    return report._replace(
        causes=tuple(causes), base=lead.base, baseline=lead.baseline, unfinished=unfinished
    )


def _finished(shards: Sequence[FileRun], whole: Report) -> Iterator[FinishedRun]:
    """Give each shard its own part of the report on all of them."""
    planned = {(r.nodeid, r.attempts): (r, cause) for cause in whole.causes for r in cause.records}
    for shard in shards:
        groups: dict[str, tuple[Cause, list[Record]]] = {}
        keys = ((record.nodeid, record.attempts) for record in shard.records)
        for record, cause in filter(None, (planned.get(key) for key in keys)):
            groups.setdefault(cause.id, (cause, []))[1].append(record)
        causes = []
        for cause, records in groups.values():
            command, _, escalation = card_plan(records[0], cause, shard.invocation)
            part = cause._replace(records=tuple(records), command=command, escalation=escalation)
            causes.append(part)
        report = Report(
            tuple(causes),
            recovered=tuple(r for r in shard.records if r.outcome == "recovered"),
            quarantined=tuple(r for r in shard.records if r.outcome == "quarantined"),
            run=shard.identity,
        )
        yield FinishedRun(report, shard.invocation, shard.passed, shard.skipped, shard.orders)
