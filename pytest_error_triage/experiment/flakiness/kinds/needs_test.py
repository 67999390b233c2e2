"""A test that passes only after another one, which sets something up."""

from __future__ import annotations

from pytest_error_triage.experiment.flakiness.experiment import Finding
from pytest_error_triage.experiment.flakiness.kinds.order import Order
from pytest_error_triage.experiment.flakiness.trials import Proof


class NeedsTest(Order):
    kind = "needs-test"
    repair = "Move what the other test sets up into a fixture, and use that in both."
    share = 40  # among those that fail alone

    def applies(self) -> bool:
        return self.trials.usually_fails

    def _finding(self, proof: Proof, guilty: list[str], state: str) -> Finding:
        claim = f"fails alone, and passes after {' and '.join(guilty)}"
        return Finding(proof, claim, setter=guilty[-1], state=state)
