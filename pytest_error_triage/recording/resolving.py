"""Decide whether a pass has earned the word "resolved".

It has if the test passed where it had failed: in that environment, with the other tests that the
failure needed. It also has if the code has changed, and the test passes where the failure could
be repeated.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from pytest_error_triage.model import Card, Invocation, RunResults
from pytest_error_triage.model.nodeids import RUN_START, file_of
from pytest_error_triage.plan.grouping import signature
from pytest_error_triage.store.packing import to_blob
from pytest_error_triage.store.results import Result
from pytest_error_triage.store.runs import RunRow

History = Sequence[tuple[RunRow, Result]]


def resolves(passing: RunRow, card: Card, failing: RunRow | None, history: History) -> bool:
    """Judge a pass of the card's test. `failing` is the card's run, if that is still kept."""
    environment = card.record.environment
    same_place = environment in (passing.environment, "")
    from_ci = failing is not None and failing.is_imported and failing.environment == environment
    if passing.is_imported:
        # What failed on this machine may be an edit, or a setting, that CI has never had.
        return from_ci and environment == passing.environment and not are_jobs(passing, failing)
    if same_place and not from_ci:
        return True
    known_code = {to_blob(card.imported_on), failing.code if failing else b""} - {b""}
    here = [
        (run, result)
        for run, result in history
        if not run.is_imported and run.environment == passing.environment
    ]
    error = signature(card.record.failure)
    repeated_on = {run.code for run, result in here if result.signature == error}
    if passing.code and passing.code in known_code | repeated_on:
        return False  # a pass here of the code that failed there is the puzzle, not its solution
    if repeated_on:
        return True
    # Where the failing code passed too, this machine cannot tell whether it has been mended.
    return same_place and not any(result.passed and run.code in known_code for run, result in here)


def are_jobs(one: RunRow, other: RunRow | None) -> bool:
    """Tell whether two imported runs may be jobs that differ in what cannot be seen."""
    if other is None or not (one.is_imported and other.is_imported):
        return False
    if one.pipeline and one.pipeline == other.pipeline:
        return True
    if one.revision or other.revision:
        return one.revision == other.revision
    return one.batch == other.batch


def was_exercised(card: Card, run: RunResults) -> bool:
    """Tell whether a run has had all that the card's failure needed in order to show."""
    if card.record.kind == "run":
        # A check on the whole run may hold for a few tests, and fail for more.
        chosen, before = set(run.invocation.selection), set(card.invocation.selection)
        return card.nodeid == RUN_START or not chosen or chosen == before
    # A warning fails a test only where it is made an error.
    is_as_strict = _warning_options(card.invocation) <= _warning_options(run.invocation)
    if card.record.verdict.error_type.endswith("Warning") and not is_as_strict:
        return False
    needed = [*card.record.needs, *(card.diagnosis.polluters if card.diagnosis else ())]
    if not needed or not all(is_defined(test, Path(run.invocation.rootdir)) for test in needed):
        return True
    if card.record.kind == "collection":
        return set(needed).issubset(run.passed)
    return any(_ran_after(needed, card.nodeid, order) for order in run.orders.values())


def _warning_options(invocation: Invocation) -> set[str]:
    options = (*invocation.python_options, *invocation.options)
    return {option for option in options if option.startswith(("-bb", "-Werror"))}


def _ran_after(needed: Iterable[str], nodeid: str, order: Sequence[str]) -> bool:
    if nodeid not in order:
        return False
    # A polluter may be a file, which does its harm on import, wherever its tests run.
    files = {file_of(name) for name in order}
    return files.union(order[: order.index(nodeid) + 1]).issuperset(needed)


def is_defined(nodeid: str, root: Path) -> bool:
    """Return False once a test's file is gone, or no longer has the test's outermost name."""
    path, _, names = nodeid.partition("::")
    try:
        source = (root / path).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return False
    name = re.split(r"::|\[", names)[0]
    return not name.isidentifier() or bool(re.search(rf"\b{name}\b", source))
