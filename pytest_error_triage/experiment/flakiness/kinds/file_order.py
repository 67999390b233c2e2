"""A test that depends on the order in which a folder is listed."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_error_triage.experiment.flakiness.experiment import Experiment
from pytest_error_triage.experiment.flakiness.trials import Setup


class FileOrder(Experiment):
    kind = "file-order"
    title = "folders listed in other orders"
    repair = "Put sorted() around the listing: listdir, scandir, glob, iterdir or walk."
    share = 2
    runs = 4
    levers = ("listing",)
    clues = r"listdir|scandir|glob\(|iterdir|\bwalk\("

    def setups(self) -> Iterator[Setup]:
        return (Setup.under("listing", order) for order in ("sorted", "reversed", 1, 5))

    def unchanged(self) -> Setup:
        # With the patch in place on both sides, the patch itself cannot be what breaks the test.
        return Setup.under("listing", "same")
