"""Build the causes that every view shows, from the cards that belong to them."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterable, Sequence

from pytest_error_triage.classify import endings
from pytest_error_triage.model import Card, Cause, ErrorType, Invocation, Origin, Report, Step
from pytest_error_triage.plan.diagnosed import diagnosed_step
from pytest_error_triage.plan.escalate import escalate
from pytest_error_triage.plan.grouping import where_to_look
from pytest_error_triage.plan.reproduce import program_in
from pytest_error_triage.plan.suspected import with_suspects
from pytest_error_triage.text.phrases import count

_ORDER = (ErrorType.VALIDATION, ErrorType.CONTEXT, ErrorType.PERMANENT, ErrorType.TRANSIENT)


def report_on(cards: Iterable[Card]) -> Report:
    """Sort cards into what still fails, what recovered and what is quarantined."""
    failing, recovered, quarantined = [], [], []
    for card in sorted(cards, key=_tried_hardest_first):
        outcome = card.record.outcome
        if outcome == "recovered":
            recovered.append(card.record)
        elif outcome == "quarantined":
            quarantined.append(card.record)
        else:
            failing.append(card)
    return Report(causes_of(failing), tuple(recovered), quarantined=tuple(quarantined))


def causes_of(cards: Iterable[Card]) -> tuple[Cause, ...]:
    """Give new causes first, then code to change before the rest, and then the largest."""
    groups: dict[str, list[Card]] = {}
    for card in cards:
        groups.setdefault(card.cause or card.id, []).append(card)
    causes = [cause_of(group) for group in groups.values()]
    causes.sort(key=lambda c: (not c.new, _ORDER.index(c.category), -len(c.records)))
    return tuple(causes)


def cause_of(cards: Sequence[Card]) -> Cause:
    """Build the one cause that these cards share."""
    cards = typical_first(cards)
    lead, records = cards[0], tuple(card.record for card in cards)
    verdict = lead.record.verdict
    cause = Cause(
        id=lead.cause,
        category=verdict.category,
        where=where_to_look(lead.record),
        summary=verdict.cause,
        records=records,
        command=lead.command,
        step=lead.step,
        escalation=escalate(records, lead.command) if lead.record.outcome == "escalated" else None,
        owners=lead.owners,
        left_out=_lacking(lead.invocation),
        program=program_in(lead.invocation._replace(cwd="."), "error-triage"),
        not_tried=tuple(dict.fromkeys(text for card in cards for text in card.not_tried)),
    )
    proven = (card for card in cards if card.suspects and card.suspects[0].proven)
    cause = with_suspects(cause, next(proven, lead).suspects)
    if endings.is_death(verdict):
        cause = cause._replace(summary=verdict.cause)  # pytest has said nothing of it
    cause = _with_age(cause, cards)
    for card in cards:
        if card.diagnosis and card.diagnosis.verdict != "passes":
            step = diagnosed_step(card.diagnosis, cause.step)
            cause = cause._replace(step=step, command=card.diagnosis.command, diagnosed=True)
        if card.struck_out:
            manual = cause.step and cause.step._replace(automatic=False)
            cause = cause._replace(escalation=card.escalation, step=manual)
            break
    origin = _origin(cause, cards)
    if origin == "base" and cause.step and not cause.step.automatic:
        cause = cause._replace(step=Step("It fails in the same way at the base: mend it there"))
    return cause._replace(origin=origin)


def typical_first(cards: Sequence[Card]) -> list[Card]:
    """Lead with the commonest error. One change can bring about errors of many kinds."""
    cards = sorted(cards, key=_tried_hardest_first)
    verdicts = [card.record.verdict for card in cards]
    errors = [(verdict.category, verdict.error_type) for verdict in verdicts]
    was_rerun = len(cards[0].record.attempts) > 1
    if was_rerun and len({category for category, _ in errors}) == 1:
        return cards
    [(commonest, _)] = Counter(errors).most_common(1)
    cards.insert(0, cards.pop(errors.index(commonest)))
    return cards


def _lacking(invocation: Invocation) -> tuple[str, ...]:
    """Give the flags that are neither replayed nor shown in a command."""
    shown = {word.partition("=")[0] for word in invocation.own_options}
    return tuple(flag for flag in invocation.left_out if flag not in shown)


def _tried_hardest_first(card: Card) -> tuple[int, str]:
    return -len(card.record.attempts), card.nodeid


def _with_age(cause: Cause, cards: Sequence[Card]) -> Cause:
    # That a flaky test has failed before does not date what broke the sound ones.
    dating = [card for card in cards if not card.record.flaky] or cards
    old = [card for card in dating if card.runs > 1 and not card.new]
    if not old and all(card.new is None for card in cards):
        return cause
    new = sum(bool(card.new) for card in cards)
    age = "new" if new else ""
    if old:
        oldest = min(old, key=lambda card: card.first_seen)
        day = time.strftime("%Y-%m-%d", time.localtime(oldest.first_seen))
        age = f"since {day}, {count(oldest.runs, 'run')}" + (f"; {new:,} new" if new else "")
    return cause._replace(age=age, new=new)


def _origin(cause: Cause, cards: Sequence[Card]) -> Origin | None:
    """Say where to look. What an experiment has shown counts for more than the run's evidence."""
    first = cause.suspects[0] if cause.suspects else None
    suspected: Origin = "dependency" if first and first.kind == "dependency" else "change"
    if first and first.proven:
        return suspected
    found = {card.origin for card in cards}
    if len(found) == 1 and None not in found:
        return found.pop()
    if first and first.likely:
        return suspected
    if all(map(_is_flaky, cards)):
        return "flaky"
    return None


def _is_flaky(card: Card) -> bool:
    if card.diagnosis and card.diagnosis.verdict in ("flaky", "order-dependent"):
        return True
    return card.record.flaky
