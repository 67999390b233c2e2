"""Give a run its identity, and name the changes that may have broken its tests."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from pytest_error_triage.changes.baselines import Baselines, LastPasses
from pytest_error_triage.changes.identity import Snapshot, for_storage, identify
from pytest_error_triage.model import Card, Invocation, Record, RunIdentity, Suspect
from pytest_error_triage.model.codec import masked
from pytest_error_triage.plan.causes import unchanged_cards
from pytest_error_triage.runner.run import Run
from pytest_error_triage.runner.tracing import TracingPlugin
from pytest_error_triage.store.database import StoreError
from pytest_error_triage.store.store import Store
from pytest_error_triage.text.phrases import capitalised, sentence

_NAME, _PART = "error-triage-changes", "looking for what changed"
#: The options that name a file which the run writes.
_OUTPUTS = ("xmlpath", "triage_report", "htmlpath", "report_log")


class RunFindings(NamedTuple):
    """What the store and git add to a run's report."""

    #: With their histories.
    records: Sequence[Record]
    identity: RunIdentity | None = None
    #: The uncommitted files, by digest.
    contents: Mapping[str, bytes] = {}
    suspects: Mapping[str, Sequence[Suspect]] | None = None
    #: The commit with which most of the new failures were compared.
    baseline: str = ""
    base: str = ""
    #: Why there may be no suspects, and what to do about it.
    notes: Sequence[str] = ()


def watch_changes(run: Run) -> ChangesPlugin | None:
    """Note what the project is like now, unless that has been done."""
    plugins = run.config.pluginmanager
    if not plugins.has_plugin(_NAME):
        with run.faults.guard(_PART):
            plugins.register(ChangesPlugin(run), _NAME)
    return plugins.get_plugin(_NAME)


def findings_of(
    run: Run,
    records: Sequence[Record],
    passed: Collection[str],
    invocation: Invocation,
    cards: Mapping[str, Card] | None,
) -> RunFindings:
    found = RunFindings(records)
    if plugin := watch_changes(run):
        with run.faults.guard(_PART):
            found = plugin.with_history(found, invocation)
            found = plugin.with_suspects(found, passed, cards or {})
    return found


class ChangesPlugin:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._store = Store(folder) if (folder := run.store_folder) else None
        self._start: Snapshot = identify(run.root)
        content = self._store.content if self._store else lambda digest: None
        base = getattr(run.options, "triage_base", None)
        self._baselines = Baselines(
            run.root, self._start.identity, base, self._last_passes, content
        )
        self._tracing = TracingPlugin(run, self._baselines)
        run.config.pluginmanager.register(self._tracing, "error-triage-tracing")

    def _last_passes(self) -> LastPasses:
        with suppress(StoreError):  # storing the run will say what is wrong
            return self._store.baselines() if self._store else ()
        return ()

    def with_history(self, found: RunFindings, invocation: Invocation) -> RunFindings:
        run, records = self._run, found.records
        named = filter(None, (getattr(run.options, name, None) for name in _OUTPUTS))
        identity, contents = for_storage(
            self._start, run.root, run.mask, [run.path(str(n)) for n in named]
        )
        if self._store and records:
            with suppress(StoreError):
                tests = (record.nodeid for record in records)
                known = self._store.histories(tests, failing_on=identity, invocation=invocation)
                records = [record._replace(history=known.get(record.nodeid)) for record in records]
        return RunFindings(records, identity, contents, base=self._baselines.base)

    def with_suspects(
        self, found: RunFindings, passed: Collection[str], cards: Mapping[str, Card]
    ) -> RunFindings:
        failing = {r.nodeid: r for r in found.records if r.outcome in ("failed", "escalated")}
        if not (failing and found.identity):
            if self._baselines.problem and self._run.options.triage_base:
                self._run.faults.warnings["base"] = self._baselines.problem
            return found
        from pytest_error_triage.changes.search import SuspectSearch  # a green run needs none of it

        written = dict(set(self._start.identity.edits) - set(found.identity.edits))
        search = SuspectSearch(
            self._run.root, self._baselines, self._tracing.marks, self._tracing.traced, written
        )
        search.run(failing, passed, cards, unchanged_cards(failing.values(), cards))
        hidden = {each: masked(each, self._run.mask) for each in set(search.suspects.values())}
        return found._replace(
            suspects={nodeid: hidden[each] for nodeid, each in search.suspects.items()},
            baseline=search.commit,
            notes=[sentence(capitalised(text)) for text in search.problems[:1]],
        )
