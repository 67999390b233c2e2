"""Choose the fewest changes that explain the failing tests, and say how clear the choice is."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import NamedTuple

from pytest_error_triage.changes.evidence import SEEN, ChangeTie, TiedChange
from pytest_error_triage.changes.footprints import Mark
from pytest_error_triage.changes.hunks import Hunk
from pytest_error_triage.changes.priors import Priors
from pytest_error_triage.changes.trace import Trace
from pytest_error_triage.system import budget

#: By how much, in log-likelihood, two bugs must explain the results better than one.
SECOND_BUG = 6.0
#: A change fits about as well as the best one unless that scores more than this many times higher.
CLEAR_LEAD = 2.0
#: A change is still worth showing while the best one scores less than this many times higher.
_WORTH_SHOWING = 4.0
_MOST_GROUPS = 12


class Group(NamedTuple):
    """Failing tests that one change seems to have broken."""

    tests: frozenset[str]
    #: Best first.
    suspects: list[TiedChange]
    #: How many other changes fit about as well as the first.
    rivals: int = 0


class Ranker:
    def __init__(self, evidence: Sequence[TiedChange], trace: Trace, priors: Priors) -> None:
        self._trace, self._priors = trace, priors
        self._evidence = [e for e in evidence if e.ties and priors.weight(e.footprint)]

    def groups(self, tests: Collection[str]) -> list[Group]:
        """Take the best suspect and its tests, then the best for those that are left, and so on."""
        left = frozenset(tests)
        groups = []
        while left and (ranked := self._ranked(left)):
            best = ranked[0][1]
            taken = self._taken_by(best, left)
            groups.append(Group(taken, [best]))
            left -= taken
        while 1 < len(groups) <= _MOST_GROUPS and (merged := self._merge_two(groups)):
            groups = merged
        return [self._with_runners_up(group, groups) for group in groups]

    def best_mark(self, found: TiedChange, tests: Collection[str]) -> tuple[float, Mark | None]:
        """Find the mark of a change that most failing tests, and fewest passing ones, have."""
        marks, scores = found.footprint.marks, self._mark_scores(found, tests)
        if not scores:
            return 0, None
        best = max(scores, key=lambda mark: (scores[mark], mark.kind == "line", -marks[mark], mark))
        return scores[best], best

    def telling_lines(self, found: TiedChange, tests: Collection[str]) -> list[int]:
        """List the lines of a hunk that failing tests ran, first those that few others did."""
        marks, scores = found.footprint.marks, self._mark_scores(found, tests)
        lines = [mark for mark in scores if mark.kind == "line"]
        lines.sort(key=lambda mark: (-scores[mark], marks[mark]))
        return list(dict.fromkeys(marks[mark] for mark in lines))

    def _mark_scores(self, found: TiedChange, tests: Collection[str]) -> dict[Mark, float]:
        marks, change = found.footprint.marks, found.footprint.change
        sets = Counter(self._trace.marks.get(test) for test in tests if test in found.ties)
        failing: Counter[Mark] = Counter()
        for seen, number in sets.items():
            failing.update(dict.fromkeys(marks.keys() & (seen or ()), number))
        if not failing:
            return {}
        new_lines = self._priors.new_lines(change) if isinstance(change, Hunk) else frozenset()
        scores = {}
        for mark, number in failing.items():
            scores[mark] = number / math.sqrt(number + found.passing_by_mark[mark])
            if new_lines and marks[mark] not in new_lines:
                scores[mark] *= 0.8  # the line was there before, and has only been moved or renamed
        return scores

    def _taken_by(self, best: TiedChange, tests: frozenset[str]) -> frozenset[str]:
        """Give a change its tests, but for those that have a better tie to another change."""
        ties = {test: best.ties[test] for test in tests & best.ties.keys()}
        floor = max(tie.weight for tie in ties.values()) / 20
        taken = frozenset(test for test, tie in ties.items() if tie.weight >= floor)
        better_elsewhere = set()
        for other in self._evidence:
            for test in taken & other.ties.keys():
                ours, theirs = ties[test], other.ties[test]
                is_only_a_guess = ours.weight < theirs.weight == SEEN and not ours.named
                if is_only_a_guess or _error_prefers(other, best, test):
                    alone = frozenset({test})
                    if self._score(other, alone) > self._score(best, alone):
                        better_elsewhere.add(test)
        return taken - better_elsewhere or taken

    def _ranked(self, tests: frozenset[str]) -> list[tuple[float, TiedChange]]:
        budget.check()
        scored = [(self._score(found, tests), found) for found in self._evidence]
        return sorted((pair for pair in scored if pair[0]), key=lambda pair: -pair[0])

    def _score(self, found: TiedChange, tests: frozenset[str]) -> float:
        """Give the Ochiai coefficient, but for a common factor, raised by what the errors say."""
        ties = [found.ties[test] for test in tests & found.ties.keys()]
        if not ties:
            return 0
        total = sum(tie.weight for tie in ties)
        ochiai = total / math.sqrt(sum(tie.weight**2 for tie in ties) + found.passing)
        certainty = (total / len(ties)) ** 0.3
        # Many passing tests may enter a long hunk, and few reach the line that is wrong.
        coverage = max(ochiai * certainty, 0.9 * self.best_mark(found, tests)[0])
        prior = self._priors.weight(found.footprint)
        if any(tie.is_pointed_at for tie in ties):
            prior = max(prior, 1)  # the error says that this rename or import was not harmless
        return prior * coverage * (1 + sum(map(_signs, ties)) / len(ties))

    def _merge_two(self, groups: list[Group]) -> list[Group] | None:
        """Join two groups if one change, which all their tests ran, explains them as well."""
        best_loss, best = SECOND_BUG, None
        for one, other in combinations(groups, 2):
            budget.check()
            tests = one.tests | other.tests
            apart = sum(_fit(len(g.tests), g.suspects[0].passing) for g in (one, other))
            for found in self._evidence:
                if not all(found.ties.get(test, ChangeTie()).weight == SEEN for test in tests):
                    continue
                loss = apart - _fit(len(tests), found.passing)
                loss -= math.log(self._priors.weight(found.footprint))
                for group in (one, other):
                    loss += _cost_of_giving_away(group, found)
                if loss < best_loss:
                    rest = [group for group in groups if group is not one and group is not other]
                    best_loss, best = loss, [Group(tests, [found]), *rest]
        return best

    def _with_runners_up(self, group: Group, groups: Sequence[Group]) -> Group:
        first = group.suspects[0]
        lead = self._score(first, group.tests)
        others = [pair for pair in self._ranked(group.tests) if pair[1] is not first]
        # A change that broke other tests, and that all these ran too, may be the only bug.
        accused = {id(other.suspects[0]) for other in groups}
        feeding = {id(found) for _, found in others if _feeds(found, first, group.tests)}
        feeding |= _unseen_rivals(others, group)  # these are rivals whatever they score, too
        rivals = 0
        for score, found in others:
            explains_all = id(found) in accused and _could_explain(found, group)
            rivals += explains_all or CLEAR_LEAD * score >= lead or id(found) in feeding
        shown = [found for _, found in others if id(found) in feeding]
        shown += [
            found
            for score, found in others
            if _WORTH_SHOWING * score > lead
            and id(found) not in feeding
            and 2 * len(group.tests & found.ties.keys()) > len(group.tests)
        ]
        return Group(group.tests, [first, *shown[:2]], rivals)


def _signs(tie: ChangeTie) -> float:
    """Weigh what the error itself says. A caller in the traceback says least."""
    of_traceback = 1.5 if tie.raised else 0.3 * tie.near + 0.3 * bool(tie.traceback_line)
    return of_traceback + 1.5 * tie.named


def _feeds(other: TiedChange, first: TiedChange, tests: frozenset[str]) -> bool:
    """Tell whether the tests ran a change that sets a name on the line that raised their error."""
    source, victim = other.footprint.change, first.footprint.change
    if not (isinstance(source, Hunk) and isinstance(victim, Hunk)):
        return False
    # Before Python 3.12, only the traceback shows that a test was in the change's function.
    of_source = [other.ties.get(test, ChangeTie()) for test in tests]
    if not all(tie.ran or tie.near for tie in of_source):
        return False
    ties = [first.ties[test] for test in tests & first.ties.keys()]
    raising = {tie.traceback_line for tie in ties if tie.raised}
    lines = [text for number, text in enumerate(victim.added, victim.start) if number in raising]
    read = set(re.findall(rb"\w+", b" ".join(lines)))
    return not read.isdisjoint(re.findall(rb"(\w+) =[^=]", b"".join(source.added)))


def _unseen_rivals(others: Sequence[tuple[float, TiedChange]], group: Group) -> set[int]:
    """Pick the best change to native code, unless the errors point at the group's own suspect.

    Passing tests cannot clear it, since no run shows which of them ran it.
    """
    first = group.suspects[0]
    ties = [first.ties[test] for test in group.tests & first.ties.keys()]
    if first.is_compiled or any(tie.is_pointed_at for tie in ties):
        return set()
    for _, found in others:
        if found.is_compiled and group.tests <= found.ties.keys():
            return {id(found)}
    return set()


def _fit(failing: int, passing: float) -> float:
    """Give the log-likelihood of these results, if each test fails with the same chance."""
    return sum(n * math.log(n / (failing + passing)) for n in (failing, passing) if n)


def _error_prefers(one: TiedChange, other: TiedChange, test: str) -> bool:
    """Tell whether a test's error points at one change, and not at the other."""
    tie = one.ties[test]
    if tie.weight < SEEN or other.ties[test].is_pointed_at:
        return False
    # A bad value from the project is raised in whatever code it reaches.
    both_are_packages = not any(isinstance(found.footprint.change, Hunk) for found in (one, other))
    return tie.named or (tie.raised and both_are_packages)


def _could_explain(other: TiedChange, group: Group) -> bool:
    if not all(other.ties.get(test, ChangeTie()).weight == SEEN for test in group.tests):
        return False
    return not any(_error_prefers(group.suspects[0], other, test) for test in group.tests)


def _cost_of_giving_away(group: Group, other: TiedChange) -> float:
    """Say how much speaks against laying a group's failures at another change."""
    own, half = group.suspects[0], len(group.tests) / 2
    if own is other:
        return 0
    if sum(_error_prefers(own, other, test) for test in group.tests) > half:
        return 2 * SECOND_BUG
    ties = [own.ties[test] for test in group.tests]
    in_traceback = sum(bool(tie.traceback_line) or tie.is_pointed_at for tie in ties)
    return SECOND_BUG if in_traceback > half else 0
