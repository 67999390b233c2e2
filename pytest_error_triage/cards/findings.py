"""Write what an experiment has shown on the cards that it was about."""

from __future__ import annotations

from typing import NamedTuple

from pytest_error_triage.cards.project import Project
from pytest_error_triage.model import Card, Origin, Step, Suspect
from pytest_error_triage.model.codec import masked
from pytest_error_triage.plan import cause_id
from pytest_error_triage.plan.owners import Owners
from pytest_error_triage.plan.suspected import suspect_id, suspect_step
from pytest_error_triage.text.phrases import capitalised, sentence


class Blamed(NamedTuple):
    """What an experiment showed about some cards."""

    cards: tuple[Card, ...]
    suspects: tuple[Suspect, ...]
    #: Why there is no proof. Empty if there is one.
    why_not: str = ""
    origin: Origin | None = None
    #: No change to the code or the packages explains it, so a condition may.
    may_be_flaky: bool = False

    @property
    def id(self) -> str:
        """The id of the cards' cause."""
        return self.cards[0].cause


def record_finding(project: Project, found: Blamed) -> Blamed:
    """Write a finding on its cards, and give it with the cards as they are then."""
    found = found._replace(
        suspects=masked(found.suspects, project.mask),
        why_not=project.mask(found.why_not),
    )
    suspects = found.suspects
    owners = Owners(project.root).of(suspects[0].path) if suspects and suspects[0].path else ()

    # A sentence that only repeats the origin is no news.
    is_news = found.why_not and found.origin != "base"
    notes = (sentence(capitalised(found.why_not)),) if is_news else ()

    def edit(card: Card) -> Card:
        card = card._replace(origin=found.origin, not_tried=notes)
        if suspects == card.suspects:
            return card
        if suspects:
            cause, step = suspect_id(suspects), suspect_step(suspects, card.record)
        else:
            cause = cause_id(card.record._replace(cause=""), project.root)
            step = Step(card.record.verdict.next_step.removesuffix("."))
        return card._replace(
            cause=cause,
            record=card.record._replace(cause=cause),
            suspects=suspects,
            owners=owners or card.owners,
            step=card.step if card.step and card.step.automatic else step,
        )

    project.store.change_each([card.id for card in found.cards], edit)
    return found._replace(cards=tuple(map(edit, found.cards)))
