"""Choose the fewest changes that explain the failing tests."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import combinations, islice
from typing import NamedTuple

from pytest_error_triage.changes.evidence import TiedChange
from pytest_error_triage.changes.footprints import Mark
from pytest_error_triage.changes.priors import Priors
from pytest_error_triage.changes.trace import Trace
from pytest_error_triage.system import budget

#: By how much, in log-likelihood, two bugs must explain the results better than one.
SECOND_BUG = 6.0
_MOST_GROUPS = 12


class Group(NamedTuple):
    """Failing tests that one change seems to have broken."""

    tests: frozenset[str]
    #: Best first.
    suspects: list[TiedChange]


class Ranker:
    def __init__(self, evidence: Sequence[TiedChange], trace: Trace, priors: Priors) -> None:
        self._evidence, self._trace, self._priors = evidence, trace, priors

    def groups(self, tests: Collection[str]) -> list[Group]:
        """Take the best suspect and its tests, then the best for those that are left, and so on."""
        left, groups = frozenset(tests), []
        while left and (ranked := self.ranked(left, most=1)):
            ties = ranked[0].ties
            # A faint tie does not take a test that has a much stronger one elsewhere.
            floor = max(ties[test].weight for test in left & ties.keys()) / 20
            taken = frozenset(test for test in left & ties.keys() if ties[test].weight >= floor)
            groups.append(Group(taken, ranked))
            left -= taken
        while 1 < len(groups) <= _MOST_GROUPS and (merged := self._merge_two(groups)):
            groups = merged
        return [self._with_runners_up(group) for group in groups]

    def ranked(self, tests: frozenset[str], most: int) -> list[TiedChange]:
        budget.check()
        scores = [(self._score(found, tests), found) for found in self._evidence]
        best_first = (found for score, found in sorted(scores, key=lambda p: -p[0]) if score)
        return list(
            islice((found for found in best_first if self._priors.matters(found.footprint)), most)
        )

    def best_mark(self, found: TiedChange, tests: Collection[str]) -> tuple[float, Mark | None]:
        """Find the mark of a change that most failing tests, and fewest passing ones, have."""
        marks = found.footprint.marks
        seen = Counter(
            self._trace.marks.get(test, frozenset()) for test in tests if test in found.ties
        )
        failing: Counter[Mark] = Counter()
        for of_test, number in seen.items():
            failing.update(dict.fromkeys(of_test.intersection(marks), number))
        scores = {
            mark: self._priors.weight(found.footprint, mark)
            * n
            / math.sqrt(n + found.passing_by_mark[mark])
            for mark, n in failing.items()
        }
        best = max(scores, key=lambda mark: (scores[mark], -marks[mark]), default=None)
        return (scores[best], best) if best else (0, None)

    def _score(self, found: TiedChange, tests: frozenset[str]) -> float:
        """Give the Ochiai coefficient, but for a common factor, raised by what the errors say."""
        ties = [found.ties[test] for test in tests & found.ties.keys()]
        if not ties:
            return 0
        total = sum(tie.weight for tie in ties)
        ochiai = total / math.sqrt(sum(tie.weight**2 for tie in ties) + found.passing)
        whole = self._priors.weight(found.footprint) * ochiai * (total / len(ties)) ** 0.3
        signs = sum(bool(t.traceback_line) + 0.3 * t.near + 1.5 * t.named for t in ties) / len(ties)
        return max(whole, 0.9 * self.best_mark(found, tests)[0]) * (1 + signs)

    def _merge_two(self, groups: list[Group]) -> list[Group] | None:
        """Join two groups if one change, which all their tests ran, explains them as well."""
        options = []
        for one, other in combinations(groups, 2):
            budget.check()
            tests = one.tests | other.tests
            apart = sum(_fit(len(g.tests), g.suspects[0].passing) for g in (one, other))
            for found in self._evidence:
                if all(test in found.ties and found.ties[test].weight == 1 for test in tests):
                    # An error that points at its own suspect is not given away so easily.
                    held = sum(
                        _is_pointed_at(g) for g in (one, other) if g.suspects[0] is not found
                    )
                    loss = apart - _fit(len(tests), found.passing) + SECOND_BUG * held
                    options.append(
                        (loss - math.log(self._priors.weight(found.footprint)), one, other, found)
                    )
        for loss, one, other, found in sorted(options, key=lambda option: option[0]):
            if loss < SECOND_BUG and self._priors.matters(found.footprint):
                rest = [group for group in groups if group is not one and group is not other]
                return [Group(one.tests | other.tests, [found]), *rest]
        return None

    def _with_runners_up(self, group: Group) -> Group:
        first = group.suspects[0]
        others = [
            found
            for found in self.ranked(group.tests, most=4)
            if found is not first
            and 2 * len(group.tests & found.ties.keys()) > len(group.tests)
            and 4 * self._score(found, group.tests) > self._score(first, group.tests)
        ]
        return group._replace(suspects=[first, *others[:2]])


def _fit(failing: int, passing: float) -> float:
    """Give the log-likelihood of these results, if each test fails with the same chance."""
    return sum(n * math.log(n / (failing + passing)) for n in (failing, passing) if n)


def _is_pointed_at(group: Group) -> bool:
    ties = [group.suspects[0].ties[test] for test in group.tests]
    return 2 * sum(bool(tie.traceback_line or tie.named) for tie in ties) > len(ties)
