"""A test that depends on `uuid.uuid4`, `secrets` or `os.urandom`."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_error_triage.experiment.flakiness.experiment import Experiment
from pytest_error_triage.experiment.flakiness.trials import Setup


class SystemRandom(Experiment):
    kind = "random"
    title = "fixed values from uuid4, secrets and os.urandom"
    screens = False  # every run has other values anyway
    repair = "Do not rely on the order or the form of random ids, or give the test fixed ones."
    share = 10
    runs = 12
    clues = r"uuid|secrets|urandom"

    def applies(self) -> bool:
        # No other experiment holds these still, so such a test fails by chance in all of them.
        return self.trials.noisy

    def setups(self) -> Iterator[Setup]:
        return (Setup.under("urandom", number) for number in range(self.runs))
