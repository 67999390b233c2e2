"""Put what shards found beside the source and the history back into a report on all of them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from pytest_error_triage.junit.saved import SavedRecord
from pytest_error_triage.model import Cause
from pytest_error_triage.plan.suspected import with_suspects

_ONE_SHARD = "in one shard, "


class SavedPlan(NamedTuple):
    #: Without its records.
    cause: Cause
    #: How many it had.
    tests: int


def plans_in(entries: Iterable[SavedRecord]) -> list[SavedPlan]:
    return [SavedPlan(entry.plan, entry.tests) for entry in entries if entry.plan]


class SavedPlans:
    def __init__(self, plans: Iterable[SavedPlan]) -> None:
        #: For each cause, the plan of the shard that had the most of its tests comes first.
        self._plans: dict[str, list[SavedPlan]] = {}
        for plan in sorted(plans, key=lambda plan: -plan.tests):
            self._plans.setdefault(plan.cause.id, []).append(plan)

    def with_findings(self, cause: Cause) -> Cause:
        """Restore a cause's suspects, owners and age, but no step and no command."""
        if not (plans := self._plans.get(cause.id)):
            return cause
        best = plans[0].cause
        suspects = best.suspects
        if plans[0].tests != len(cause.records):  # a reason counts the tests
            suspects = tuple(
                s._replace(reason=_ONE_SHARD + s.reason.removeprefix(_ONE_SHARD)) for s in suspects
            )
        counts = [plan.cause.new for plan in plans if plan.cause.new is not None]
        ages = [plan.cause.age for plan in plans if plan.cause.age]
        owners = (owner for plan in plans for owner in plan.cause.owners)
        return with_suspects(cause, suspects)._replace(
            owners=tuple(dict.fromkeys(owners)) or cause.owners,
            new=sum(counts) if counts else cause.new,
            age=next((age for age in ages if age != "new"), ages[0]) if ages else cause.age,
        )

    def with_plan(self, cause: Cause) -> Cause:
        """Restore its step and its command too, since the source may not be at hand."""
        if not (plans := self._plans.get(cause.id)):
            return cause
        best, tests = plans[0]
        cause = self.with_findings(cause)
        if tests == len(cause.records):
            return best._replace(records=cause.records, owners=cause.owners)
        return cause._replace(
            step=best.step or cause.step,
            # A new escalation is preferred, because it counts the tests of every shard.
            escalation=cause.escalation or best.escalation,
            command=best.command or cause.command,
            diagnosed=best.diagnosed,
        )
