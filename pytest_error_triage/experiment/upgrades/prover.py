"""Ask of some failing tests: which packages, put back as they were, turn them green?"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.changes.packages import Upgrade, normal_name
from pytest_error_triage.experiment.blame.prover import PAIRS, PAIRS_WHEN_FLAKY
from pytest_error_triage.experiment.lab import Lab
from pytest_error_triage.experiment.search import smallest_subset
from pytest_error_triage.experiment.upgrades.advice import upgrade_step
from pytest_error_triage.experiment.upgrades.permission import Permission
from pytest_error_triage.experiment.upgrades.rollback import NOTHING, Names, Rollback
from pytest_error_triage.experiment.upgrades.trials import Trials
from pytest_error_triage.experiment.world import World
from pytest_error_triage.model import Card, RunIdentity, Suspect
from pytest_error_triage.model.nodeids import RUN_START
from pytest_error_triage.store.store import Store
from pytest_error_triage.text.phrases import count

#: Where all the old packages together give another error, so many are put back singly.
MOST_SINGLES = 20


class UpgradeFinding(NamedTuple):
    """What putting packages back showed about some cards: a proof, or `why_not`."""

    cards: tuple[Card, ...]
    #: All are proven. Empty if there is no proof.
    suspects: tuple[Suspect, ...] = ()
    #: A clause, with no capital and no full stop. Empty if there is a proof.
    why_not: str = ""
    #: It has its own error with every changed package put back, so no package is a suspect.
    cleared: bool = False
    #: Its result did not follow the packages, so a condition may decide it.
    may_be_flaky: bool = False


def prove_upgrades(
    lab: Lab,
    world: World,
    cards: Sequence[Card],
    upgrades: Sequence[Upgrade],
    baseline: RunIdentity,
    store: Store,
) -> Iterator[UpgradeFinding]:
    """Yield findings as they are made, which between them hold each card once.

    This installs packages, so call it only under `--install`. It first tells `lab.progress` which.
    Call it for the cards that no hunk has explained, and that share a baseline and a world:

        for found in prove_upgrades(lab, world, cards, comparison.upgrades, baseline, store):
            if found.suspects:
                ...  # origin "dependency", with `found.suspects`, each of which has the `step`
            else:
                ...  # `found.why_not`; if `found.cleared`, drop the cards' dependency suspects

    `world` is the one in which the cards fail, as `blame`'s own prover is given it. `upgrades`
    must not be empty, and does not hold the interpreter, which is never installed. The card of a
    pytest that could not start (`RUN_START`) can be given too, by itself. Nothing is written to
    the cards, and the texts are not masked. Raise OutOfBudget.
    """
    if not upgrades:
        raise ValueError("there is no upgrade to try")
    rollback = Rollback(lab, upgrades, Permission(lab.root, store, baseline))
    histories = store.histories(card.nodeid for card in cards)
    flaky = {test for test, history in histories.items() if history.flaky_failures}
    trials = Trials(lab, world, rollback, [card.record for card in cards])
    return _Prover(lab.root, trials, rollback, cards, flaky).findings()


class _Prover:
    def __init__(
        self, root: Path, trials: Trials, rollback: Rollback, cards: Sequence[Card], flaky: set[str]
    ) -> None:
        self._root, self._trials, self._rollback, self._flaky = root, trials, rollback, flaky
        self._cards = {card.nodeid: card for card in cards}
        #: The changed packages of which the tests loaded a file.
        self._loaded: set[str] = set()

    def findings(self) -> Iterator[UpgradeFinding]:
        if self._rollback.obstacles.keys() >= self._rollback.upgrades.keys():
            yield UpgradeFinding(
                tuple(self._cards.values()), why_not=self._rollback.what_was_not_tried()
            )
            return
        self._rollback.announce()
        left = []
        self._loaded = self._rollback.owners_of(self._trials.control().loaded)
        for test, card in self._cards.items():
            result = self._trials.result(NOTHING, test)
            if result.fails:
                left.append(test)
            elif result.passes:
                why_not = "it passes in a scratch environment with the same packages"
                yield UpgradeFinding((card,), why_not=why_not, may_be_flaky=True)
            else:
                why_not = f"the old packages could not be tried: with the new ones, {result.reason}"
                yield UpgradeFinding((card,), why_not=why_not)
        while left:
            finding = self._explain(left)
            yield finding
            done = {card.nodeid for card in finding.cards}
            left = [test for test in left if test not in done]

    def _explain(self, tests: Sequence[str]) -> UpgradeFinding:
        """Find what broke the first test, and which of the others it broke too."""
        test = tests[0]
        for names in self._candidates(test):
            moved = self._rollback.with_companions(names)
            # The other tests come along, as they would each ask for the same trial.
            if moved and test in self._trials.passing(moved, tests):
                break
        else:
            return self._without_cure(test)
        moved = self._shrink(test, names)
        culprits = self._culprits(test, moved)
        cured = [test, *self._also_cured(moved, culprits, tests[1:])]
        pairs = PAIRS_WHEN_FLAKY if self._flaky.intersection(cured) else PAIRS
        confirmed = self._trials.confirmed(moved, cured, pairs)
        if test not in confirmed:
            why_not = "it seems flaky, as no package decides its result"
            return UpgradeFinding((self._cards[test],), why_not=why_not, may_be_flaky=True)
        return self._proof(confirmed, culprits, moved)

    def _suspects(self, test: str) -> list[str]:
        names = [normal_name(suspect.name) for suspect in self._cards[test].suspects]
        return [name for name in names if name in self._rollback.upgrades]

    def _ranked(self, test: str) -> list[str]:
        """List the packages: the run's suspects, and then the rest by how near they came."""
        text, upgrades = self._cards[test].record.failure.text, self._rollback.upgrades

        def distance(name: str) -> tuple[bool, ...]:
            is_named = any(module in text for module in upgrades[name].modules)
            return upgrades[name].runs_the_tests, name not in self._loaded, not is_named

        return list(dict.fromkeys([*self._suspects(test), *sorted(upgrades, key=distance)]))

    def _movable(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if self._rollback.with_companions([name])]

    def _candidates(self, test: str) -> Iterator[list[str]]:
        """Give ever larger sets of packages, so that few are installed where few will do."""
        ranked, upgrades = self._ranked(test), self._rollback.upgrades
        near = set(self._suspects(test))
        yield ranked[:1]
        yield self._movable([name for name in ranked if name in near])
        near.update(name for name in self._loaded if not upgrades[name].runs_the_tests)
        yield self._movable([name for name in ranked if name in near])
        ranked = self._movable(ranked)
        yield ranked
        if ranked and self._cures(test, ranked) is None:
            # The project may already need one new version, and yet be broken by another.
            yield from ([name] for name in ranked[:MOST_SINGLES])

    def _shrink(self, test: str, names: list[str]) -> Names:
        """Give the fewest packages that can be installed together and turn a test green."""
        needed = smallest_subset(names, lambda some: self._cures(test, some))
        # One of them may have helped only through a companion, which can also go back without it.
        groups = sorted(dict.fromkeys(map(self._group, sorted(self._group(*needed)))), key=len)
        groups = smallest_subset(groups, lambda some: self._cures(test, set(chain(*some))))
        return self._group(*chain(*groups))

    def _group(self, *names: str) -> Names:
        """Add their companions to packages that are known to be movable."""
        return self._rollback.with_companions(names) or NOTHING

    def _culprits(self, test: str, moved: Names) -> Names:
        """Tell the packages that make the difference from those that only have to come along."""
        groups = {name: self._group(name) for name in moved}
        along = {name for name in moved if any(groups[name] < other for other in groups.values())}
        culprits = moved - along
        if along and not self._trials.result(frozenset(along), test).fails:
            culprits = moved
        if len(culprits) > 1 and len({groups[name] for name in culprits}) < len(culprits):
            # Some pin each other. An installer would not part them, but an experiment can.
            alone = [
                n for n in sorted(culprits) if self._trials.result(frozenset([n]), test).passes
            ]
            if len(alone) == 1:
                return frozenset(alone)
        return culprits

    def _also_cured(self, moved: Names, culprits: Names, others: Sequence[str]) -> list[str]:
        """Pick the tests that need all the culprits back. The rest get a proof of their own."""
        cured = self._trials.passing(moved, others)
        for spare in sorted(culprits) if len(moved) > 1 else ():
            need_less = self._trials.passing(moved - {spare}, cured)
            cured = [test for test in cured if test not in need_less]
        return cured

    def _proof(self, tests: Sequence[str], culprits: Names, moved: Names) -> UpgradeFinding:
        cards = tuple(self._cards[test] for test in tests)
        upgrades = self._rollback.upgrades
        effect = f"turns {count(len(cards), 'test')} green"
        if RUN_START in tests:
            effect = "lets pytest start"
        step = upgrade_step(
            self._root,
            [upgrades[name] for name in sorted(culprits)],
            [upgrades[name] for name in sorted(moved)],
            [card.record for card in cards],
        )
        suspects = []
        for name in sorted(culprits):
            upgrade, others = upgrades[name], sorted(moved - {name})
            action = "putting it back" if upgrade.was else "removing it"
            if others:
                action += f" with {', '.join(others)}"
            reason = f"{action} {effect}"
            suspect = Suspect("dependency", name=upgrade.name, was=upgrade.was, now=upgrade.now)
            suspects.append(suspect._replace(proven=True, reason=reason, step=step))
        return UpgradeFinding(cards, tuple(suspects))

    def _without_cure(self, test: str) -> UpgradeFinding:
        cards = (self._cards[test],)
        moved = self._group(*self._movable(self._ranked(test)))
        if not moved:
            return UpgradeFinding(cards, why_not=self._rollback.what_was_not_tried())
        result, obstacles = self._trials.result(moved, test), self._rollback.what_was_not_tried()
        if result.fails and not obstacles:
            why_not = "it fails in the same way with every changed package put back"
            return UpgradeFinding(cards, why_not=why_not, cleared=True)
        outcome = result.reason or "it fails in the same way"
        why_not = f"with {self._rollback.named(moved)}, {outcome}"
        return UpgradeFinding(cards, why_not=f"{obstacles}; {why_not}" if obstacles else why_not)

    def _cures(self, test: str, names: Collection[str]) -> bool | None:
        """Tell whether a test passes with these put back. None if that could not be tried."""
        moved = self._rollback.with_companions(names)
        fails = None if moved is None else self._trials.result(moved, test).fails
        return None if fails is None else not fails
