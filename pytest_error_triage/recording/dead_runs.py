"""Take up the journals of runs whose processes have died, and record them like any other."""

from __future__ import annotations

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from pytest_error_triage.changes.identity import Snapshot, for_storage, identify
from pytest_error_triage.config.load import load_settings
from pytest_error_triage.config.settings import Settings, SettingsError
from pytest_error_triage.journal import EVENTS, LOCK, MAIN, reader
from pytest_error_triage.journal.deaths import Death
from pytest_error_triage.journal.tally import Tally
from pytest_error_triage.model import Report, RunIdentity, RunResults
from pytest_error_triage.model.codec import masked
from pytest_error_triage.recording.moves import with_moves
from pytest_error_triage.recording.recorder import CARDS, Guard, Recorder, unguarded
from pytest_error_triage.recording.suspects import baselines_for, with_suspects
from pytest_error_triage.store.database import JOURNALS
from pytest_error_triage.store.store import Store
from pytest_error_triage.system import locks
from pytest_error_triage.text.masking import Masker


def take_up(root: Path, store: Store) -> list[str]:
    """Record each dead run, the oldest first. Return a sentence on each."""
    said = []
    journals = (store.folder / JOURNALS).glob(f"*/{MAIN}{EVENTS}")
    for folder in sorted(events.parent for events in journals):
        try:
            lock = locks.take(folder / LOCK)
        except sqlite3.Error:
            continue  # it is still being written, or another command is taking it up
        with closing(lock):
            events = folder / (MAIN + EVENTS)
            if events.exists():  # unless its run has just ended
                results, _ = record_dead_run(folder, root, store)
                said += _obituary(results)
                events.unlink()
        shutil.rmtree(folder, ignore_errors=True)
    return said


def still_running(store: Store) -> list[str]:
    """Give a sentence on each run that is not over, and so is not yet in any report."""
    said = []
    for events in sorted((store.folder / JOURNALS).glob(f"*/{MAIN}{EVENTS}")):
        tally = reader.read_part(events.with_suffix(""))
        if tally.status is None:
            where = f", in {tally.running.nodeid}" if tally.running else ""
            said.append(f"A later run is still going on (pid {tally.beginning.pid}){where}.")
    return said


def record_dead_run(
    folder: Path, root: Path, store: Store | None, guard: Guard = unguarded
) -> tuple[RunResults, Report]:
    mask, tally = Masker(os.environ), reader.read(folder)
    results = tally.results()
    # A secret may have become known only after an earlier record was written.
    records = [masked(record, mask) for record in results.records]
    invocation = results.invocation._replace(rootdir=str(root))
    results = results._replace(records=records, invocation=invocation)
    recorder = Recorder(root, store, settings_of(results), mask=mask, guard=guard)
    death = Death(folder / MAIN, root, None)
    if tally.status is not None and death.is_evident:
        late = death.record(None)
        recorder.record(results)
        return results._replace(status=None, records=[late]), recorder.amend(results, late)
    if results.identity:
        with guard("looking for what changed"):
            results = _with_changes(results, results.identity, tally, recorder, store, mask)
    if store:
        with guard(CARDS):
            results = with_moves(results, store)
    return results, recorder.record(results)


def settings_of(results: RunResults) -> Settings:
    root, named = Path(results.invocation.rootdir), results.invocation.config
    with suppress(SettingsError):  # the next run will say what is wrong with them
        return load_settings(root, root / named if named else None)
    return Settings()


def _with_changes(
    results: RunResults,
    then: RunIdentity,
    tally: Tally,
    recorder: Recorder,
    store: Store | None,
    mask: Masker,
) -> RunResults:
    root = Path(results.invocation.rootdir)
    now = identify(root)
    outputs = [Path(name) for name in (tally.beginning.junit, tally.beginning.report) if name]
    identity, contents = for_storage(Snapshot(then, now.contents), root, mask, outputs)
    results = results._replace(identity=identity, contents=contents)
    if then.commit != now.identity.commit or _modules(then) != _modules(now.identity):
        return results._replace(suspects={})  # the lines that it ran are no longer there to see
    baselines = baselines_for(root, then, then.base_commit or None, store)
    return with_suspects(
        results,
        recorder.past(results),
        baselines,
        marks=tally.marks,
        traced=tally.traced,
        written=dict(set(then.edits) - set(identity.edits)),
        mask=mask,
    )


def _modules(run: RunIdentity) -> set[object]:
    return {edit for edit in run.edits if edit.path.endswith(".py")}


def _obituary(results: RunResults) -> list[str]:
    if results.status is not None or not results.records:
        return []
    last = results.records[-1]
    where = "" if last.kind == "run" else f" in {last.nodeid}"
    return [f"An earlier run died{where}: {last.verdict.cause}."]
