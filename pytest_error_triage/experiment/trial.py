"""Say what a run did for one test: it gave the card's error, it passed, or it showed nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pytest_error_triage.classify import meanings
from pytest_error_triage.experiment.lab import Lab
from pytest_error_triage.experiment.world import Observation, World
from pytest_error_triage.model import Failure, Record, Stop
from pytest_error_triage.model.nodeids import file_of
from pytest_error_triage.plan import same_error
from pytest_error_triage.text.phrases import one_line

#: Tells whether the second failure is the first one again.
Sameness = Callable[[Failure, Failure], bool]


class Result(NamedTuple):
    #: True for the card's own error, False for a pass, and None if it could not be tried.
    fails: bool | None
    #: Why it could not be tried, to follow a colon.
    reason: str = ""
    #: The error that it had instead of the card's.
    other: Failure | None = None
    #: It was still running when the trial's time was up.
    overran: bool = False

    @property
    def passes(self) -> bool:
        return self.fails is False


FAILS, PASSES = Result(True), Result(False)


def same_check(one: Failure, other: Failure) -> bool:
    """Tell whether the same statement failed in the same way, be it on other values."""
    if same_error(one, other):
        return True
    same_type = one.verdict.error_type == other.verdict.error_type
    return same_type and one.where is not None and one.where == other.where


def result_of(seen: Observation, record: Record, same: Sameness = same_error) -> Result:
    """Judge the last time that a card's test ran."""
    return results_of(seen, record.nodeid, record, same)[-1]


def results_of(
    seen: Observation, nodeid: str, record: Record | None, same: Sameness = same_error
) -> list[Result]:
    """Judge each time that a test ran. Without a `record`, any failure counts as the card's."""
    failed = seen.records.get(nodeid)
    if record is None and file_of(nodeid) in seen.records:  # its file cannot be imported
        return [FAILS]
    overran = seen.status is None and seen.last_started == nodeid
    results = []
    for outcome in seen.results.get(nodeid) or [seen.outcomes.get(nodeid, "")]:
        if outcome == "passed":
            results.append(PASSES)
        elif outcome == "skipped":
            results.append(Result(None, "it is skipped or xfailed"))
        elif outcome != "failed":
            results.append(Result(None, seen.why_absent(nodeid) or "there is no such test"))
        elif record is None or (failed and _has_error_of(record, failed, seen, same)):
            results.append(Result(True, overran=overran))
        elif overran:
            results.append(Result(None, seen.why_unfinished(), overran=True))
        elif failed:
            reason = f"it fails in another way: {one_line(failed.verdict.cause)}"
            results.append(Result(None, reason, failed.failure))
        else:
            results.append(Result(None, "another plugin reran it, and kept no error"))
    return results


def _has_error_of(card: Record, now: Record, seen: Observation, same: Sameness) -> bool:
    if seen.status is not None or seen.last_started != now.nodeid:
        return same(card.failure, _as_deep_as(card.failure, now.failure))
    # We stopped it. That repeats a hang, but not the fate of a test that was merely cut off.
    hung = same(card.failure, now.failure) or meanings.is_hang(card.verdict)
    return hung and card.stop is not Stop.INTERRUPTED


def _as_deep_as(card: Failure, now: Failure) -> Failure:
    """A card from an installed copy of the project may lack the frames that lay in that copy."""
    is_deeper = card.frames and now.frames[: len(card.frames)] == card.frames
    return now._replace(frames=card.frames) if is_deeper else now


def with_needs(records: Sequence[Record]) -> tuple[str, ...]:
    """List the tests of some cards, each after those that its failure needs."""
    tests: list[str] = []
    for record in records:
        tests += (*record.needs, record.nodeid)
    return tuple(dict.fromkeys(tests))


class Trial(NamedTuple):
    seen: Observation
    #: By node id.
    results: dict[str, Result]


def run_trial(
    lab: Lab, world: World, records: Sequence[Record], same: Sameness = same_error
) -> Trial:
    """Run the tests of some cards in a world.

    In a world with nothing changed, this is the control: where it does not give a card's own
    error, no other trial can show anything about that card.
    """
    seen = lab.run(world._replace(tests=with_needs(records)))
    results = {record.nodeid: result_of(seen, record, same) for record in records}
    others = [record for record in records if record.nodeid not in seen.outcomes]
    if not seen.complete and seen.last_started in results and others:
        # One test took pytest down with it, which the later ones need not pay for.
        rest = run_trial(lab, world, others, same)
        return Trial(rest.seen, results | rest.results)
    return Trial(seen, results)
