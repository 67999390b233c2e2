"""Ask of some failing tests: which packages, put back as they were, turn them green?"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from pytest_error_triage.changes.packages import Upgrade, normal_name
from pytest_error_triage.experiment.blame.prover import PAIRS, PAIRS_WHEN_FLAKY
from pytest_error_triage.experiment.confirm import confirm
from pytest_error_triage.experiment.lab import Lab, time_limit_after
from pytest_error_triage.experiment.search import smallest_subset
from pytest_error_triage.experiment.trial import Result, Trial, run_trial, same_check
from pytest_error_triage.experiment.upgrades.advice import upgrade_step
from pytest_error_triage.experiment.upgrades.permission import Permission
from pytest_error_triage.experiment.upgrades.rollback import Names, Rollback
from pytest_error_triage.experiment.world import World
from pytest_error_triage.model import Card, Failure, RunIdentity, Step, Suspect
from pytest_error_triage.plan import same_error
from pytest_error_triage.store.store import Store
from pytest_error_triage.text.phrases import count

#: Where all the old packages together give another error, so many are put back singly.
MOST_SINGLES = 20
_NOTHING: Names = frozenset()


class UpgradeFinding(NamedTuple):
    """What putting packages back showed about some cards: a proof, or `why_not`."""

    cards: tuple[Card, ...]
    #: All are proven. Empty if there is no proof.
    suspects: tuple[Suspect, ...] = ()
    #: With a proof: the line that has to adapt, and the pin to paste.
    step: Step | None = None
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
                ...  # origin "dependency", with `found.suspects` and `found.step`
            else:
                ...  # `found.why_not`; if `found.cleared`, drop the cards' dependency suspects

    `world` is the one in which the cards fail, as `blame`'s own prover is given it. `upgrades`
    must not be empty, and does not hold the interpreter, which is never installed. Nothing is
    written to the cards, and the texts are not masked. Raise OutOfBudget.
    """
    rollback = Rollback(lab, upgrades, Permission(lab.root, store, baseline))
    histories = store.histories(card.nodeid for card in cards)
    flaky = {test for test, history in histories.items() if history.flaky_failures}
    return _Prover(lab, world, rollback, cards, flaky).findings()


class _Prover:
    def __init__(
        self, lab: Lab, world: World, rollback: Rollback, cards: Sequence[Card], flaky: set[str]
    ) -> None:
        self._lab, self._world, self._rollback, self._flaky = lab, world, rollback, flaky
        self._cards = {card.nodeid: card for card in cards}
        self._known: dict[tuple[Names, str], Result] = {}
        #: The errors whose values differ from run to run, such as one that holds a process id.
        self._unsteady: list[Failure] = []

    def findings(self) -> Iterator[UpgradeFinding]:
        if self._rollback.obstacles.keys() >= self._rollback.upgrades.keys():
            yield UpgradeFinding(tuple(self._cards.values()), why_not=self._obstacles())
            return
        self._rollback.announce()
        left = []
        for test, result in self._control().items():
            card = self._cards[test]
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

    def _control(self) -> dict[str, Result]:
        """Run the tests with today's packages, in the same kind of environment as the trials."""
        control = self._trial(_NOTHING, list(self._cards))
        if any(result.other for result in control.results.values()):
            again = self._run(_NOTHING, list(self._cards), self._world, "again ")
            for test, result in again.results.items():
                first, card = control.results[test].other, self._cards[test].record.failure
                second = result.other
                if first and second and same_check(card, second) and not same_error(first, second):
                    self._unsteady.append(card)
                    self._known[_NOTHING, test] = Result(True)
        if control.seen.complete:
            # An old version has no bytecode yet, and a test that passes gets further.
            limit = max(self._world.time_limit or 0, time_limit_after(control.seen))
            self._world = self._world._replace(time_limit=limit)
        return {test: self._known[_NOTHING, test] for test in self._cards}

    def _explain(self, tests: Sequence[str]) -> UpgradeFinding:
        """Find what broke the first test, and which of the others it broke too."""
        test = tests[0]
        for names in self._candidates(tests):
            if self._cures(test, names):
                break
        else:
            return self._without_cure(test)
        moved = self._shrink(test, names)
        culprits = self._culprits(test, moved)
        cured = [test, *self._also_cured(moved, culprits, tests[1:])]
        confirmed = self._confirm(moved, cured)
        if test not in confirmed:
            why_not = "it seems flaky, as no package decides its result"
            return UpgradeFinding((self._cards[test],), why_not=why_not, may_be_flaky=True)
        return self._proof(confirmed, culprits, moved)

    def _ranked(self, test: str) -> list[str]:
        """List the packages: the run's suspects, those that the error names, and then the rest."""
        card, upgrades = self._cards[test], self._rollback.upgrades
        suspects = [normal_name(suspect.name) for suspect in card.suspects if suspect.name]
        text = card.record.failure.text

        def distance(name: str) -> tuple[bool, bool]:
            is_named = any(module in text for module in upgrades[name].modules)
            return upgrades[name].runs_the_tests, not is_named

        ranked = dict.fromkeys([*suspects, *sorted(upgrades, key=distance)])
        return [name for name in ranked if name in upgrades]

    def _movable(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if self._rollback.with_companions([name])]

    def _candidates(self, tests: Sequence[str]) -> Iterator[list[str]]:
        """Give sets of packages that may turn the first test green, the likeliest first."""
        ranked = self._ranked(tests[0])
        yield ranked[:1]
        ranked = self._movable(ranked)
        everything = self._rollback.with_companions(ranked)
        if not everything:
            return
        self._passing(everything, tests)  # One trial serves every test.
        yield ranked
        if self._result(everything, tests[0]).fails is None:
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
        return self._rollback.with_companions(names) or _NOTHING

    def _culprits(self, test: str, moved: Names) -> Names:
        """Tell the packages that make the difference from those that only have to come along."""
        groups = {name: self._group(name) for name in moved}
        along = {name for name in moved if any(groups[name] < other for other in groups.values())}
        culprits = moved - along
        if along and not self._result(frozenset(along), test).fails:
            culprits = moved
        if len(culprits) > 1 and len({groups[name] for name in culprits}) < len(culprits):
            # Some pin each other. An installer would not part them, but an experiment can.
            alone = [n for n in sorted(culprits) if self._result(frozenset([n]), test).passes]
            if len(alone) == 1:
                return frozenset(alone)
        return culprits

    def _also_cured(self, moved: Names, culprits: Names, others: Sequence[str]) -> list[str]:
        """Pick the tests that need all the culprits back. The rest get a proof of their own."""
        cured = self._passing(moved, others)
        for spare in sorted(culprits) if len(moved) > 1 else ():
            need_less = self._passing(moved - {spare}, cured)
            cured = [test for test in cured if test not in need_less]
        return cured

    def _confirm(self, moved: Names, tests: Sequence[str]) -> list[str]:
        def switch(_: Sequence[str], on: bool, seed: int) -> dict[str, bool | None]:
            # All of them run each time, also one that has dropped out: another may depend on it.
            world = self._world.with_seeds(seed)._replace(fresh=True)
            results = self._run(_NOTHING if on else moved, tests, world, "again ").results
            return {test: result.fails for test, result in results.items()}

        pairs = PAIRS_WHEN_FLAKY if self._flaky.intersection(tests) else PAIRS
        return list(confirm(tests, switch, pairs))

    def _proof(self, tests: Sequence[str], culprits: Names, moved: Names) -> UpgradeFinding:
        cards = tuple(self._cards[test] for test in tests)
        upgrades = self._rollback.upgrades
        suspects = []
        for name in sorted(culprits):
            upgrade, others = upgrades[name], sorted(moved - {name})
            action = "putting it back" if upgrade.was else "removing it"
            if others:
                action += f" with {', '.join(others)}"
            reason = f"{action} turns {count(len(cards), 'test')} green"
            suspect = Suspect("dependency", name=upgrade.name, was=upgrade.was, now=upgrade.now)
            suspects.append(suspect._replace(proven=True, reason=reason))
        step = upgrade_step(
            self._lab.root,
            [upgrades[name] for name in sorted(culprits)],
            [upgrades[name] for name in sorted(moved)],
            [card.record for card in cards],
        )
        return UpgradeFinding(cards, tuple(suspects), step)

    def _without_cure(self, test: str) -> UpgradeFinding:
        cards = (self._cards[test],)
        moved = self._group(*self._movable(self._ranked(test)))
        if not moved:
            return UpgradeFinding(cards, why_not=self._obstacles())
        result, obstacles = self._result(moved, test), self._obstacles()
        if result.fails and not obstacles:
            why_not = "it fails in the same way with every changed package put back"
            return UpgradeFinding(cards, why_not=why_not, cleared=True)
        outcome = result.reason or "it fails in the same way"
        why_not = f"with {self._named(moved)}, {outcome}"
        return UpgradeFinding(cards, why_not=f"{obstacles}; {why_not}" if obstacles else why_not)

    def _obstacles(self) -> str:
        clauses = []
        for name, reason in self._rollback.obstacles.items():
            clauses.append(f"{self._as_it_was(name)} could not be tried: {reason}")
        if len(clauses) > 3:
            clauses[3:] = [f"nor could {count(len(clauses) - 3, 'other package')}"]
        return "; ".join(clauses)

    def _cures(self, test: str, names: Collection[str]) -> bool | None:
        """Tell whether a test passes with these put back. None if that could not be tried."""
        moved = self._rollback.with_companions(names)
        fails = None if moved is None else self._result(moved, test).fails
        return None if fails is None else not fails

    def _passing(self, moved: Names, tests: Sequence[str]) -> list[str]:
        unknown = [test for test in tests if (moved, test) not in self._known]
        if unknown:
            self._trial(moved, unknown)
        return [test for test in tests if self._known[moved, test].passes]

    def _result(self, moved: Names, test: str) -> Result:
        self._passing(moved, [test])
        return self._known[moved, test]

    def _trial(self, moved: Names, tests: Sequence[str]) -> Trial:
        trial = self._run(moved, tests, self._world)
        for test, result in trial.results.items():
            self._known[moved, test] = result
        return trial

    def _run(self, moved: Names, tests: Sequence[str], world: World, again: str = "") -> Trial:
        records = [self._cards[test].record for test in tests]
        world = self._rollback.environment(moved).applied_to(world)
        trial = run_trial(self._lab, world, records, self._is_same)
        passed = sum(result.passes for result in trial.results.values())
        untried = sum(result.fails is None for result in trial.results.values())
        outcome = f"{passed:,} of {count(len(tests), 'test')} passed"
        if untried:
            outcome += f", {untried:,} could not be tried"
        self._lab.progress(f"{again}with {self._named(moved)}: {outcome}")
        return trial

    def _is_same(self, card: Failure, now: Failure) -> bool:
        return same_check(card, now) if card in self._unsteady else same_error(card, now)

    def _named(self, moved: Names) -> str:
        if len(moved) > 2:
            return f"{count(len(moved), 'package')} put back"
        return " and ".join(map(self._as_it_was, sorted(moved))) or "today's packages"

    def _as_it_was(self, name: str) -> str:
        upgrade = self._rollback.upgrades[name]
        return f"{upgrade.name} {upgrade.was or 'removed'}"
