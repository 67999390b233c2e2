"""What the store knows of a run's failing tests, before that run is added to it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING

from pytest_error_triage.classify import endings
from pytest_error_triage.model import Card, Record, RunIdentity, RunResults, Stop
from pytest_error_triage.model.environments import environment_of
from pytest_error_triage.plan.grouping import signature
from pytest_error_triage.store.history import history_of
from pytest_error_triage.store.packing import to_blob
from pytest_error_triage.store.results import Result
from pytest_error_triage.store.runs import RunRow, code_key_of
from pytest_error_triage.store.store import Store

if TYPE_CHECKING:
    from pytest_error_triage.plan.cards import Failed
    from pytest_error_triage.plan.environments import Sighting

Results = Mapping[str, Sequence[tuple[RunRow, Result]]]


class Past:
    def __init__(self, run: RunResults, store: Store | None) -> None:
        self._run, self._store = run, store
        self._identity = run.identity or RunIdentity("", 0.0)
        self._environment = str(environment_of(run.identity))
        self._results: Results = {}
        #: By id: the card as it stands in this environment, or else where it last failed.
        self._cards: dict[str, Card] = {}
        self._has_history = False
        self._identity_of = cache(store.identity) if store else lambda run: None
        if store:
            # First, since this reading sets a corrupt store aside and says so.
            self._has_history = store.has_runs()
            self._results = store.results(record.nodeid for record in run.records)
            for cards in store.in_each_environment(record.id for record in run.records):
                own = (card for card in cards if card.record.environment == self._environment)
                self._cards[cards[0].id] = next(own, cards[0])

    def failures(self) -> Iterator[Failed]:
        """Give each record of the run with its history, its earlier card and its suspects."""
        from pytest_error_triage.plan.cards import Failed, is_unchanged

        run, identity = self._run, self._identity
        code_key = code_key_of(identity, run.invocation, imported=run.from_file)
        for record in run.records:
            results, old = self._results.get(record.nodeid), self._cards.get(record.id)
            # A test that was cut off, or that paid for another, says nothing about its own luck.
            counts = not is_bystander(record)
            history = None
            if results:
                recovered = record.outcome == "recovered"
                history = history_of(results, code_key if counts else None, recovered=recovered)
            elif self._store is None:
                history = record.history  # a JUnit file's record brings that of its own run
            then = old and self._identity_of(old.run)
            same_code = bool(then and then.code and then.code == identity.code)
            yield Failed(
                record._replace(history=history, environment=self._environment),
                run.invocation,
                run.identity,
                None if run.suspects is None else run.suspects.get(record.nodeid, ()),
                old,
                unchanged=is_unchanged(record, old, same_code=same_code),
                at_base=self._fails_at_base(record),
                has_history=self._has_history,
            )

    def _fails_at_base(self, record: Record) -> bool:
        """Tell whether the base commit, unedited, gave this error here and never passed."""
        base = self._identity.base_commit
        if not base or (base == self._identity.commit and not self._identity.edits):
            return False
        seen = set()
        for row, result in self._results.get(record.nodeid, ()):
            comparable = row.revision == to_blob(base) and row.environment == self._environment
            if comparable and result.outcome != "skipped":
                then = self._identity_of(row.id)
                if then and not (then.edits or then.stale_build):
                    seen.add(None if result.passed else result.signature)
        return bool(seen) and None not in seen and signature(record.failure) in seen

    def is_new_error(self, card: Card) -> bool:
        """Tell whether a test is known to have run before, and never to have failed like this."""
        results = self._results.get(card.nodeid, ())
        if not results or signature(card.record.failure) in {r.signature for _, r in results}:
            return False
        if old := self._cards.get(card.id):
            return old.cause != card.cause
        return bool(card.suspects)

    def sightings(self, but: Collection[str]) -> dict[str, list[Sighting]]:
        """Give the last results of the same code in other environments than these."""
        if self._store is None:
            return {}
        return stored_sightings(self._store, self._results, self._identity, but)


def is_cut_off(record: Record) -> bool:
    """Tell whether a test was ended from outside, with nothing to show that it had hung."""
    return record.stop is Stop.INTERRUPTED and endings.is_death(record.verdict)


def is_bystander(record: Record) -> bool:
    """Tell whether a failure was charged to a test that may have had no part in it."""
    return is_cut_off(record) or bool(record.needs) or record.kind == "run"


def stored_sightings(
    store: Store, results: Results, run: RunIdentity, but: Collection[str] = ()
) -> dict[str, list[Sighting]]:
    """Pick, for each test and environment, the last result on the code that `run` had."""
    from pytest_error_triage.plan.environments import Sighting

    identity_of = cache(store.identity)
    code, commit = to_blob(run.code), to_blob(run.commit)
    found: dict[str, list[Sighting]] = {}
    for nodeid, history in results.items():
        latest = {}
        for row, result in history:
            # The files that CI leaves in its checkout are no edits.
            same_commit = row.is_imported and commit and row.revision == commit and not run.edits
            same_code = same_commit or (code and row.code == code)
            if same_code and row.environment not in but and result.outcome != "skipped":
                latest[row.environment] = row, result
        for row, result in latest.values():
            if identity := identity_of(row.id):
                error = "" if result.passed else result.signature or "unknown"
                found.setdefault(nodeid, []).append(Sighting(identity, error))
    return found
