"""A test that fails after another one, which does its harm only on some draws."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_error_triage.experiment.flakiness.kinds.order import Order
from pytest_error_triage.experiment.flakiness.trials import NATURAL, Setup
from pytest_error_triage.model import Condition

MOST_SEEDS = 12
#: The part of the budget that they may take, since each is a run of all the other tests.
SHARE_OF_BUDGET = 0.3


class OrderByChance(Order):
    title = "the other tests before it, with other seeds"
    share = 2

    def applies(self) -> bool:
        # Until the plain order has run, nobody knows what a run of it costs.
        return super().applies() and any(setup.tests for setup in self.trials.costs)

    def setups(self) -> Iterator[Setup]:
        trials = self.trials
        suspects = trials.subject.before or trials.others
        recorded = []
        for name, value in trials.subject.conditions:
            if name in NATURAL and value.isdecimal():
                recorded.append(Condition(name, value))
        if recorded:
            yield self._after(suspects, tuple(recorded))
        plain = self._after(suspects)
        yield plain
        # Watching them takes as long as several runs.
        runs = int(SHARE_OF_BUDGET * trials.budget / max(trials.costs[plain], 0.001)) - 3
        if runs > 0 and self._draws(plain):
            for number in range(1, min(runs, MOST_SEEDS) + 1):
                yield self._after(suspects, (Condition("seed", str(number)),))
