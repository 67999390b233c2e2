"""Find the origin of each cause by experiment, the cheapest first, and write it on the cards."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain, zip_longest

from pytest_error_triage.cards.blame import blame
from pytest_error_triage.cards.diagnose import Diagnoser, with_diagnosis
from pytest_error_triage.cards.findings import Blamed, record_finding
from pytest_error_triage.cards.project import Project
from pytest_error_triage.experiment.confirm import confirm_in_forks
from pytest_error_triage.experiment.lab import Lab, OutOfBudget
from pytest_error_triage.experiment.trial import result_of, same_check, with_needs
from pytest_error_triage.experiment.world import World
from pytest_error_triage.model import Card, Diagnosis
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.plan import pytest_command
from pytest_error_triage.text.phrases import duration

#: The budget in seconds, unless ten times the recorded run is more.
BUDGET = 300
#: How often a polluter is switched on and off for the other tests of its victim's cause.
PAIRS = 3


def why(
    project: Project,
    cards: Sequence[Card],
    *,
    base: str | None = None,
    budget: float | None = None,
    install: bool = False,
    progress: Callable[[str], object] = lambda sentence: None,
) -> list[Card]:
    """Investigate some cards within `budget` seconds, and give them as they are afterwards.

    A card is explained if it has an `origin`. If not, its `not_tried` says why. The project's
    files are only read. With `install`, old packages are fetched into a scratch environment.
    Raise Refusal for an unknown `base`, and StoreError if a card is in use.
    """
    if budget is None:
        budget = max([BUDGET, *(10 * card.invocation.seconds for card in cards)])
    ids = [card.id for card in cards]
    with (
        project.store.claim(ids, "blame"),
        Lab(project.root, budget=budget, progress=progress) as lab,
    ):
        # A stored failure of the base needs no experiment.
        unexplained = [card for card in cards if base or card.origin != "base"]
        findings = blame(project, lab, unexplained, base=base, install=install)
        _Flakiness(project, lab).explain([found for found in findings if found.may_be_flaky])
    return project.store.cards(ids)


class _Flakiness:
    """Diagnoses the tests that no change explains."""

    def __init__(self, project: Project, lab: Lab) -> None:
        self._project, self._lab = project, lab
        self._done: set[str] = set()

    def explain(self, causes: Sequence[Blamed]) -> None:
        # Every cause gets one test diagnosed before any gets a second.
        turns = zip_longest(*([(card, cause) for card in cause.cards] for cause in causes))
        for number, (card, cause) in enumerate(filter(None, chain(*turns))):
            if card.id in self._done:
                continue
            share = self._lab.seconds_left / max(len(causes) - number, 1)
            found = self._diagnose(card, share)
            others = [other for other in cause.cards if other.id not in self._done]
            if found and found.polluters and others:
                with suppress(OutOfBudget):
                    self._try_polluters(found, others)

    def _diagnose(self, card: Card, share: float) -> Diagnosis | None:
        self._done.add(card.id)
        if card.diagnosis and card.diagnosis.kind:  # An earlier experiment has proved it.
            self._record(card, card.diagnosis)
            return card.diagnosis
        if share < 1:
            spent = duration(self._lab.budget)
            self._note(
                card, f"no change was shown to cause it, and the {spent} ran out; see --budget"
            )
            return None
        self._lab.progress(f"no proof for {card.nodeid}; trying other conditions")
        try:
            found = Diagnoser(self._project, self._lab, budget=share).card(card)
        except Refusal as refusal:
            self._note(
                card, f"no change was shown to cause it, and it could not be diagnosed: {refusal}"
            )
            return None
        self._record(card, found)
        return found

    def _try_polluters(self, found: Diagnosis, cards: Sequence[Card]) -> None:
        """See which tests the same polluters break. That costs far less than a diagnosis each."""
        records = {card.nodeid: card.record for card in cards}
        invocation, victims = cards[0].invocation, with_needs(list(records.values()))

        def switch(fresh: bool, _: Sequence[str], on: bool, seed: int) -> dict[str, bool | None]:
            tests = (*found.polluters, *victims) if on else victims
            world = World(self._project.root, invocation, tests, fresh=fresh)
            seen = self._lab.run(world.with_seeds(seed, hash_seed=fresh))
            return {test: result_of(seen, records[test], same_check).fails for test in records}

        confirmed = confirm_in_forks(list(records), switch, PAIRS, may_fork=self._lab.may_fork)
        for card in cards:
            if card.nodeid in confirmed:
                tests = (*found.polluters, *with_needs([card.record]))
                diagnosis = Diagnosis(
                    found.verdict,
                    pytest_command(tests, invocation),
                    found.polluters,
                    f"it fails after {' and '.join(found.polluters)}, and passes without",
                    kind=found.kind,
                    repair=found.repair,
                    tests=tests,
                )
                self._done.add(card.id)
                self._record(card, diagnosis)

    def _record(self, card: Card, found: Diagnosis) -> None:
        if found.verdict in ("flaky", "order-dependent"):
            # The suspects were the run's guesses, and the experiment has found better.
            unexplained = "" if found.kind else " ".join(found.leads[:1] or found.not_tried[:1])
            record_finding(self._project, Blamed((card,), (), unexplained, "flaky"))
            self._project.store.change(card.id, lambda card: with_diagnosis(card, found))
            return
        late = f"; not tried: {'; '.join(found.not_tried)}" if found.not_tried else ""
        self._note(
            card, f"no change and no other condition was shown to cause it: {found.detail}{late}"
        )

    def _note(self, card: Card, text: str) -> None:
        record_finding(self._project, Blamed((card,), card.suspects, text))
