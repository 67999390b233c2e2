"""A test that clashes with another one that a second xdist worker runs at the same time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from importlib.util import find_spec

from pytest_error_triage.experiment.flakiness.experiment import Experiment, Finding
from pytest_error_triage.experiment.flakiness.trials import Setup
from pytest_error_triage.experiment.search import smallest_subset
from pytest_error_triage.model import Condition


class Parallel(Experiment):
    kind = "parallel"
    title = "the other tests beside it, in a second worker"
    repair = (
        "Give each test its own file, port or database (tmp_path, port 0, the worker_id fixture),"
        " or give both the same xdist_group mark and use --dist=loadgroup."
    )
    share = 3
    runs = 8  # for a suite of unknown length, of which the nearest tests go first
    clues = r"socket|\bport\b|gettempdir|/tmp\b|\.(lock|pid|db|sqlite3?)\b|already (in use|exists)"
    levers = ("system",)
    is_cold = True
    screens = False

    def applies(self) -> bool:
        return not self.trials.usually_fails

    def obstacle(self) -> str:
        return "" if find_spec("xdist") else "pytest-xdist is not installed"

    def is_indicated(self) -> bool:
        record = self.trials.subject.record
        return bool(record and record.worker)

    def signs(self) -> int:
        return max(super().signs(), 2 * self.trials.touches.uses("shared place"))

    def seconds(self) -> float:
        suite = self.trials.invocation.seconds
        return 2 * suite + 6 * self.trials.one_cold_run if suite else super().seconds()

    def setups(self) -> Iterator[Setup]:
        return map(self._beside, self.trials.candidate_groups())

    def explain(self, changed: Setup) -> Finding | None:
        trials, by_itself = self.trials, self._beside(())
        suspects = changed.tests[:-1]
        guilty = self._last_to_run(changed)
        if not guilty:
            if trials.changes(by_itself):
                return None
            guilty = smallest_subset(suspects, lambda tests: trials.changes(self._beside(tests)))
        if trials.changes(Setup(tests=(*guilty, trials.nodeid))):  # they need not overlap
            return None
        proof = trials.confirm(self._beside(guilty), by_itself, misses=2, may_hold=False)
        claim = f"fails while another worker runs {' and '.join(guilty)}"
        return Finding(proof, claim) if proof else None

    def _last_to_run(self, changed: Setup) -> list[str]:
        """Try the tests that were running at about the time of the failure, to save a bisection."""
        trials, suspects = self.trials, changed.tests[:-1]
        outcomes = trials.run(changed).outcomes
        ran = [test for test in suspects if outcomes.get(test) in ("passed", "failed")]
        for test in reversed(ran[-2:]):
            if trials.changes(self._beside([test])):
                return [test]
        return []

    def _beside(self, tests: Sequence[str]) -> Setup:
        nodeid = self.trials.nodeid
        return Setup((Condition("beside", nodeid),), (*tests, nodeid))
