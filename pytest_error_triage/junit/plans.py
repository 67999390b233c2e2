"""Put the plans that shards saved back into a report on all of them."""

from __future__ import annotations

from collections.abc import Iterable

from pytest_error_triage.junit.saved import SavedRecord
from pytest_error_triage.model import Cause, Report


def with_saved_plans(report: Report, entries: Iterable[SavedRecord]) -> Report:
    """Restore what was found beside the source and the history, which may not be at hand now."""
    plans: dict[str, list[tuple[Cause, int]]] = {}
    for entry in entries:
        if entry.plan:
            plans.setdefault(entry.plan.id, []).append((entry.plan, entry.tests))
    causes = (_restored(c, plans[c.id]) if c.id in plans else c for c in report.causes)
    return report._replace(causes=tuple(causes))


def _restored(cause: Cause, plans: list[tuple[Cause, int]]) -> Cause:
    # The shard with the most of its tests had the most evidence.
    best, tests = max(plans, key=lambda pair: pair[1])
    owners = best.owners or cause.owners
    if tests == len(cause.records):
        return best._replace(records=cause.records, owners=owners)
    counts = [plan.new for plan, _ in plans if plan.new is not None]
    suspects = best.suspects or next((plan.suspects for plan, _ in plans if plan.suspects), ())
    return cause._replace(
        where=best.where if best.suspects else cause.where,
        summary=best.summary if best.suspects else cause.summary,
        step=best.step or cause.step,
        # A new escalation is preferred, because it counts the tests of every shard.
        escalation=cause.escalation or best.escalation,
        command=best.command or cause.command,
        age=next((plan.age for plan, _ in plans if plan.new == 0), best.age),
        # A reason counts the tests of one shard.
        suspects=tuple(suspect._replace(reason="") for suspect in suspects),
        owners=owners,
        new=sum(counts) if counts else cause.new,
    )
