"""Restore each shard's saved suspects and plans in the report on all of them."""

from __future__ import annotations

from collections.abc import Iterable

from pytest_error_triage.model import Cause, Suspect
from pytest_error_triage.model.results import SavedPlan

_ONE_SHARD = "in one shard, "


class SavedPlans:
    def __init__(self, plans: Iterable[SavedPlan]) -> None:
        #: For each cause, the plan of the shard that had the most of its tests comes first.
        self._plans: dict[str, list[SavedPlan]] = {}
        for plan in sorted(plans, key=lambda plan: -plan.tests):
            self._plans.setdefault(plan.cause.id, []).append(plan)

    def suspects(self, cause_id: str, tests: int) -> tuple[Suspect, ...] | None:
        """Give the saved suspects of a cause that has this many `tests` in all."""
        if not (plans := self._plans.get(cause_id)):
            return None
        suspects = plans[0].cause.suspects
        if plans[0].tests == tests:
            return suspects
        # A reason counts the tests.
        return tuple(
            suspect._replace(reason=_ONE_SHARD + suspect.reason.removeprefix(_ONE_SHARD))
            for suspect in suspects
        )

    def with_findings(self, cause: Cause) -> Cause:
        """Restore what only the shards could know: the owners, the age and the origin."""
        if not (plans := self._plans.get(cause.id)):
            return cause
        saved = [plan.cause for plan in plans]
        counts = [each.new for each in saved if each.new is not None]
        ages = [each.age for each in saved if each.age]
        owners = (owner for each in saved for owner in each.owners)
        origins = {each.origin for each in saved}
        return cause._replace(
            owners=tuple(dict.fromkeys(owners)) or cause.owners,
            new=sum(counts) if counts else cause.new,
            age=next((age for age in ages if age != "new"), ages[0]) if ages else cause.age,
            origin=(origins.pop() if len(origins) == 1 else None) or cause.origin,
            not_tried=saved[0].not_tried,
        )

    def with_plan(self, cause: Cause) -> Cause:
        """Restore its step and its command too, since the source may not be at hand."""
        if not (plans := self._plans.get(cause.id)):
            return cause
        best, tests = plans[0]
        if tests == len(cause.records):
            return best._replace(
                records=cause.records,
                program=cause.program,  # a file does not choose what is run here
                owners=cause.owners,
                origin=cause.origin,
                environments=cause.environments if cause.environments.failed else best.environments,
            )
        return cause._replace(
            step=best.step or cause.step,
            # A new escalation is preferred, because it counts the tests of every shard.
            escalation=cause.escalation or best.escalation,
            command=best.command or cause.command,
            diagnosed=best.diagnosed,
        )
