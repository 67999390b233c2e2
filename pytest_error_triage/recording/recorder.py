"""Plan the results of runs, and record them. Every run goes this way, wherever it came from."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

from pytest_error_triage.config.settings import Settings
from pytest_error_triage.model import Card, Failure, Record, Report, RunResults
from pytest_error_triage.model.environments import environment_of
from pytest_error_triage.recording.past import Past
from pytest_error_triage.recording.placing import placed
from pytest_error_triage.recording.updates import CardUpdate, results_of
from pytest_error_triage.store.runs import Source, bare_identity
from pytest_error_triage.store.store import Store

#: Gives the context in which one part of the work runs. It may swallow that part's exception.
Guard = Callable[[str], AbstractContextManager[object]]
CARDS, _FIXER = "keeping the cards", "a fixer"


def unguarded(part: str) -> AbstractContextManager[object]:
    """Let every fault through, but that of a fixer: its step is only advice."""
    return suppress(Exception) if part == _FIXER else nullcontext()


class Planned(NamedTuple):
    #: One run, or the shards and jobs of one CI run.
    runs: Sequence[RunResults]
    #: For each of them, a card for each of its records.
    cards: Sequence[Sequence[Card]]
    #: On all of them.
    report: Report


class Recorder:
    def __init__(
        self,
        root: Path,
        store: Store | None,
        settings: Settings | None = None,
        *,
        mask: Callable[[str], str] = str,
        repairs: Callable[[Failure], Iterable[Any]] = lambda failure: (),
        guard: Guard = unguarded,
    ) -> None:
        """Without a `store` there is no history. `repairs` gives other plugins' candidates."""
        self._root, self._store, self._settings = root, store, settings
        self._mask, self._repairs, self._guard = mask, repairs, guard

    def record(self, results: RunResults, source: Source = "run") -> Report:
        """Plan a run, and store it. Its failures update their cards, and its passes resolve theirs.

        A "retry" leaves each card's run and options, and the last report, as they were.
        """
        if source == "retry" and results.identity and not results.identity.environment:
            results = results._replace(identity=placed(results.identity))
        planned = self.plan([results])
        with self._guard(CARDS):
            self.store([planned], source)
        return planned.report

    def amend(self, results: RunResults, record: Record) -> Report:
        """Add a failure of the whole run that came to light after the run had been recorded."""
        whole = self.plan([results._replace(records=[*results.records, record])])
        identity = results.identity and results.identity._replace(id=f"{results.identity.id}+")
        late = RunResults(identity, results.invocation, [record])
        with self._guard(CARDS):
            self.store([Planned([late], [whole.cards[0][-1:]], whole.report)])
        return whole.report

    def plan(self, runs: Sequence[RunResults]) -> Planned:
        """Make the report on some runs of the same code. This only reads the store."""
        lead = next((run for run in runs if run.records), runs[0])
        cards: list[list[Card]] = [[] for _ in runs]
        report = Report()
        if lead.records:
            cards, report = self._plan_failures(runs)
        bases = {(run.base, run.baseline) for run in runs if run.base or run.baseline}
        base, baseline = bases.pop() if len(bases) == 1 else (lead.base, "")
        notes = [
            note for run in runs for note in (*_stale_copy(run), *_stale_build(run), *run.notes)
        ]
        report = report._replace(
            tests=sum(len(run.ran) for run in runs),
            notes=tuple(dict.fromkeys([*notes, *report.notes])),
            run=lead.identity,
            invocation=lead.invocation,
            base=base,
            baseline=baseline,
            unfinished=any(run.unfinished for run in runs),
            since_last=lead.moves,
            unrun=sum(run.unrun for run in runs),
            status=max((run.status or 0 for run in runs), key=abs),
        )
        return Planned(runs, cards, report)

    def _plan_failures(self, runs: Sequence[RunResults]) -> tuple[list[list[Card]], Report]:
        # A green run needs none of these.
        from pytest_error_triage.plan.cards import Planner
        from pytest_error_triage.plan.causes import report_on
        from pytest_error_triage.plan.environments import sightings_in, with_environments
        from pytest_error_triage.plan.shards import SavedPlans

        saved = SavedPlans(plan for run in runs for plan in run.plans)
        sizes = Counter(record.cause for run in runs for record in run.records)
        suspects = {cause: saved.suspects(cause, size) for cause, size in sizes.items()}
        pasts = [self.past(run) for run in runs]
        failures = []
        for past in pasts:
            for failed in past.failures():
                restored = suspects[failed.record.cause]
                failures.append(failed if restored is None else failed._replace(suspects=restored))
        planner = Planner(self._root, self._settings, self._repairs, self._fixer_failed)
        cards = self._with_masked_steps(planner.cards(failures))
        report = report_on(cards)
        notes = [*planner.notes, *_news_from_quarantine(cards, pasts)]
        causes = tuple(map(saved.with_findings, report.causes))
        sightings = sightings_in(runs)
        here = {str(environment_of(run.identity)) for run in runs}
        for past in pasts:
            for nodeid, elsewhere in past.sightings(but=here).items():
                sightings[nodeid] += elsewhere
        report = with_environments(report._replace(causes=causes, notes=tuple(notes)), sightings)
        remaining = iter(cards)
        return [[next(remaining) for _ in run.records] for run in runs], report

    def past(self, run: RunResults) -> Past:
        """Read what the store knows of a run's failing tests."""
        if self._store and run.records:
            with self._guard(CARDS):
                return Past(run, self._store)
        return Past(run, None)

    def _fixer_failed(self, error: Exception) -> None:
        with self._guard(_FIXER):
            raise error

    def _with_masked_steps(self, cards: Sequence[Card]) -> list[Card]:
        """The records are masked already, but a step may quote the source."""
        steps = {card.step for card in cards}
        hidden = {step: step and step._replace(text=self._mask(step.text)) for step in steps}
        return [card._replace(step=hidden[card.step]) for card in cards]

    def store(self, plans: Sequence[Planned], source: Source = "run", *, here: str = "") -> int:
        """Store planned runs, all or none. Return how many of them were new.

        For an import, `here` is the code of this checkout, if it may be what CI tested.
        """
        if self._store is None:
            return 0
        now, added = time.time(), 0
        with self._store.recording() as recording:
            for runs, cards, report in plans:
                rows = []
                for run, its_cards in zip(runs, cards, strict=True):
                    identity = run.identity or bare_identity(now)
                    if source == "import":
                        # Another machine's clock may be ahead, and nothing could follow its run.
                        identity = identity._replace(time=min(identity.time, now))
                    if row := recording.add_run(identity, run, source, results_of(run.records)):
                        CardUpdate(recording, row, run, here).apply(its_cards)
                        rows.append(row)
                if rows and source != "retry":
                    recording.keep_report(report, max(rows, key=lambda row: row.time))
                added += len(rows)
        return added


def _stale_copy(run: RunResults) -> Iterator[str]:
    if run.identity and run.identity.stale:
        first, *others = run.identity.stale
        edited = f"{first} and {len(others):,} more" if others else first
        yield (
            f"The tests ran an installed copy of the project, without the last edit to {edited}."
            " Install it again, as tox and nox do on each run."
        )


def _stale_build(run: RunResults) -> Iterator[str]:
    # Only the files' times speak for it, which is too little to disturb a green run.
    if run.records and run.identity and (stale := run.identity.stale_build):
        yield f"The tests may have run older code: {stale.path} is newer than the last build."


def _news_from_quarantine(cards: Sequence[Card], pasts: Sequence[Past]) -> Iterator[str]:
    """An entry excuses the failure that it was written for. Another one must not go unseen."""
    for card in cards:
        if card.record.outcome != "quarantined":
            continue
        first = card.suspects[0] if card.suspects else None
        if any(past.is_new_error(card) for past in pasts):
            blame = f"; {first.certainty} {first}" if first else ""
            yield f"A new error in quarantined {card.nodeid}{blame}: {card.record.verdict.cause}"
