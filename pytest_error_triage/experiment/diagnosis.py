"""Why a test fails only sometimes: on its own, or because of what ran before it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pytest_error_triage.experiment.search import smallest_subset
from pytest_error_triage.model import Diagnosis
from pytest_error_triage.text.phrases import count

#: A result that names a polluter must be seen this many times more, and never be contradicted.
CONFIRMATIONS = 2


def diagnose(
    nodeid: str,
    order: Sequence[str],
    fails: Callable[[Sequence[str], str], bool],
    command: Callable[[Sequence[str]], str],
    runs: int,
) -> Diagnosis:
    """`fails(tests, stage)` runs the tests in one process, and tells whether this one failed.

    `order` is all that its worker ran, and `command` gives the command line for some tests.
    """
    alone = command([nodeid])
    failures = sum(fails([nodeid], f"alone, run {n + 1} of {runs}") for n in range(runs))
    seen = f"it failed {failures} of {count(runs, 'run')} alone"
    if failures:
        return Diagnosis("always-fails" if failures == runs else "flaky", alone, detail=seen)

    before, after = _suspects(nodeid, order)

    def with_only(suspects: Sequence[str]) -> list[str]:
        chosen = {*suspects, nodeid}
        return [test for test in (*before, nodeid, *after) if test in chosen]

    def fails_with(suspects: Sequence[str], stage: str = "bisecting") -> bool:
        return fails(with_only(suspects), f"{stage}, with {count(len(suspects), 'other test')}")

    tiers = [tier for tier in (before, after and before + after) if tier]
    suspects = next((tier for tier in tiers if fails_with(tier, "in its recorded order")), None)
    if suspects is None:
        ordered = ", and passed in its recorded order" if tiers else ""
        return Diagnosis("passes", alone, detail=seen + ordered)
    guilty = smallest_subset(suspects, fails_with)
    for _ in range(CONFIRMATIONS):
        if not fails_with(guilty, "confirming") or fails([nodeid], "confirming, alone"):
            detail = f"{seen}, and failed in its recorded order, but not every time"
            return Diagnosis("flaky", command(with_only(guilty)), detail=detail)
    # A test that runs later can only have done harm when its file was imported.
    polluters = tuple(test if test in before else test.partition("::")[0] for test in guilty)
    detail = f"it passes alone, and fails every time after {' and '.join(polluters)}"
    return Diagnosis("order-dependent", command(with_only(guilty)), polluters, detail)


def _suspects(nodeid: str, order: Sequence[str]) -> tuple[list[str], list[str]]:
    """The tests that ran before, and one test from each file that only ran later."""
    if nodeid not in order:
        return [], []
    position = order.index(nodeid)
    imported = {test.partition("::")[0] for test in order[: position + 1]}
    later = {test.partition("::")[0]: test for test in order[position + 1 :]}
    return list(order[:position]), [test for file, test in later.items() if file not in imported]
