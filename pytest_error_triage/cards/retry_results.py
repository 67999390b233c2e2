"""Put the result of a retry into words."""

from collections.abc import Iterator

from pytest_error_triage.experiment.world import Observation
from pytest_error_triage.model import Card, RunIdentity
from pytest_error_triage.model.environments import environment_of


def result_text(
    card: Card, seen: Observation, left: Card | None, now: RunIdentity, *, in_order: bool
) -> str:
    """Say what became of a card's test, in words that follow its node id.

    `left` is the card that the store has kept open, if it has.
    """
    polluters = card.diagnosis.polluters if card.diagnosis else ()
    outcome = seen.outcomes.get(card.nodeid)
    if outcome == "passed" and left:
        return f"passed, but the card stays open{_why_open(left, seen, now)}."
    if outcome == "passed" and card.record.kind == "collection":
        return "can be imported now; the card is resolved."
    if outcome == "passed":
        how = "alone" if len(seen.order) == 1 else "apart from its suite"
        if in_order or polluters:
            how = "in its recorded order" if in_order else "after its polluter"
        return f"passed (it ran {how}); the card is resolved."
    if outcome == "failed":
        return f"failed again: {seen.records[card.nodeid].verdict.cause}"
    if outcome == "skipped":
        return "was skipped or xfailed, which proves nothing; the card stays open."
    if reason := seen.why_absent(card.nodeid):
        return f"could not run, and the card stays open: {reason}"
    return f"no longer exists. `error-triage delete {card.id}` removes its card."


def _why_open(card: Card, seen: Observation, now: RunIdentity) -> str:
    needed = (*card.record.needs, *(card.diagnosis.polluters if card.diagnosis else ()))
    for test in needed:
        if test not in seen.outcomes:
            return f" until the test passes after {test}"
    there = card.record.environment
    if there and there != str(environment_of(now)):
        return f": it failed in {there}, and a pass here does not show that it would pass there"
    return ": a pass here does not show that it would pass where it failed"


def options_missed(card: Card, seen: Observation) -> Iterator[str]:
    remedy = "PYTEST_ADDOPTS can supply an option that the tests need."
    if left_out := seen.left_out or card.invocation.left_out:
        yield f"Left out, as repeating them may do harm: {' '.join(left_out)}. {remedy}"
    if card.invocation.masked:
        yield f"An option that held a secret was not stored. {remedy}"
