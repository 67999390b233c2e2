"""A test that depends on the order of a set, or on `hash`."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_error_triage.experiment.flakiness.experiment import Experiment, Finding
from pytest_error_triage.experiment.flakiness.trials import Setup
from pytest_error_triage.experiment.world import seeds


class HashSeed(Experiment):
    kind = "hash-seed"
    title = "other hash seeds"
    repair = (
        "Sort the set before its order matters, or compare without regard to order."
        " For a hash that must stay the same between processes, use hashlib or zlib.crc32."
    )
    share = 6
    runs = 12  # an order that matters nearly always shows within so many; the rest can wait
    is_cold = True
    clues = r"\b(frozen)?set\(|\bhash\(|\{[^{}:\n]+,[^{}:\n]+\}|\bdiff: "

    def as_recorded(self) -> list[Setup]:
        return self.recorded("PYTHONHASHSEED")

    def setups(self) -> Iterator[Setup]:
        yield from self.as_recorded()
        # Both seeds change, so that each of these runs is a fair sample of an ordinary one.
        yield from (Setup(seeds(number)) for number in range(1, self.trials.seeds))

    def explain(self, changed: Setup) -> Finding | None:
        trials, only = self.trials, Setup(changed.conditions[:1])
        if not trials.changes(only):
            return None
        return self.finding(trials.confirm(only, Setup(trials.held[:1])))
