"""Give the causes as they stand now, with what experiments and other environments have shown."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pytest_error_triage.model import Card, Cause, Report
from pytest_error_triage.plan.causes import causes_of
from pytest_error_triage.plan.environments import compared
from pytest_error_triage.plan.grouping import same_error
from pytest_error_triage.recording.past import stored_sightings
from pytest_error_triage.store.store import Store


def current_report(store: Store) -> Report | None:
    """Give the last run's report, joined with those of the other environments of the same code.

    After tox has failed on one Python and passed on the next, the last word is not "success".
    """
    reports = store.last_reports()
    if not reports:
        return None
    alike = [report for report in reports[1:] if _same_code(report, reports[0])]
    return with_findings(store, [reports[0], *alike])


def with_findings(store: Store, reports: Sequence[Report]) -> Report:
    """Join some reports, the latest first, and add what their cards have learnt since."""
    latest = reports[0]
    stored = [cause for report in reports for cause in report.causes]
    cards = list(_cards_now(store, stored))
    if (
        len(reports) == 1
        and not any(map(_has_findings, cards))
        and not any(map(_is_proven, stored))
    ):
        return latest
    causes = _with_environments(store, causes_of(cards), cards)
    return latest._replace(
        causes=causes,
        recovered=tuple(record for report in reports for record in report.recovered),
        quarantined=tuple(record for report in reports for record in report.quarantined),
        tests=sum(report.tests for report in reports),
        notes=tuple(dict.fromkeys(note for report in reports for note in report.notes)),
        baseline=next((report.baseline for report in reports if report.causes), ""),
        unfinished=any(report.unfinished for report in reports),
        unrun=sum(report.unrun for report in reports),
        status=max((report.status for report in reports), key=abs),
    )


def open_causes(store: Store, cards: Sequence[Card]) -> tuple[Cause, ...]:
    """Give the causes of some open cards, whichever runs they come from."""
    return _with_environments(store, causes_of(cards), cards)


def _same_code(one: Report, other: Report) -> bool:
    if one.run is None or other.run is None:
        return False
    return bool(one.run.code) and one.run.code == other.run.code


def _cards_now(store: Store, causes: Sequence[Cause]) -> Iterator[Card]:
    """Give a card for each failure of a report: the stored one, while that shows the same."""
    ids = dict.fromkeys(record.id for cause in causes for record in cause.records)
    stored = {
        (card.id, card.record.environment): card
        for everywhere in store.in_each_environment(ids)
        for card in everywhere
    }
    for cause in causes:
        for record in cause.records:
            card = stored.get((record.id, record.environment))
            is_open = card and card.status != "resolved"
            if card and is_open and same_error(card.record.failure, record.failure):
                yield card._replace(record=record._replace(cause=card.cause))
                continue
            # It has been mended since, or fails in another way, so no proof of it stands.
            suspects = tuple(suspect._replace(proven=False) for suspect in cause.suspects)
            yield Card(
                record,
                "failed",
                cause.id,
                cause.command,
                step=cause.step,
                run=card.run if card else 0,
                suspects=suspects,
                owners=cause.owners,
            )


def _has_findings(card: Card) -> bool:
    proven = any(suspect.proven for suspect in card.suspects)
    return bool(proven or card.origin or card.not_tried or card.diagnosis)


def _is_proven(cause: Cause) -> bool:
    return any(suspect.proven for suspect in cause.suspects)


def _with_environments(
    store: Store, causes: Sequence[Cause], cards: Sequence[Card]
) -> tuple[Cause, ...]:
    if not store.has_several_environments():
        return tuple(causes)
    results = store.results({card.nodeid for card in cards})
    run_of = {card.cause: card.run for card in cards}
    found = []
    for cause in causes:
        if run := store.identity(run_of.get(cause.id, 0)):
            own = {record.nodeid: results.get(record.nodeid, []) for record in cause.records}
            cause = compared(cause, stored_sightings(store, own, run))
        found.append(cause)
    return tuple(found)
