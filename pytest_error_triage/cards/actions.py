"""Skip, delete and restore cards. Each raises Refusal or StoreError where it cannot."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pytest_error_triage.cards.project import Project
from pytest_error_triage.model import Card
from pytest_error_triage.model.errors import Refusal


def skip(project: Project, cards: Sequence[Card]) -> None:
    """Set cards aside until their errors change or they are retried."""
    for card in cards:
        if card.status in ("resolved", "retrying"):
            raise Refusal(f"card {card.id} is {card.status}, so there is nothing to set aside")
    project.store.change_each([card.id for card in cards], _skipped, everywhere=True)


def _skipped(card: Card) -> Card:
    # A run may have resolved it since it was read.
    return card if card.status == "resolved" else card._replace(status="skipped")


def delete(project: Project, cards: Sequence[Card]) -> None:
    """Remove cards until their tests fail anew, or they are restored."""
    project.store.delete([card.id for card in cards])


def restore(project: Project, names: Iterable[str]) -> list[Card]:
    """Bring deleted cards back, each named by its id, a unique prefix or its node id."""
    deleted = project.store.deleted()
    known = [*deleted, *project.store.headings(resolved=True)]
    named = dict.fromkeys(project.heading_of(name, known) for name in names)
    for heading in named.keys() - deleted:
        raise Refusal(f"card {heading.id} is not deleted")
    ids = [heading.id for heading in named]
    project.store.restore(ids)
    return project.store.cards(ids)
