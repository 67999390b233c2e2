"""Shrink a difference of any kind, such as hunks, packages or earlier tests, in few trials."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")
#: Members are known by their places in the list, so they need not be hashable.
_Places = tuple[int, ...]


def smallest_subset(members: Sequence[T], holds: Callable[[list[T]], bool | None]) -> list[T]:
    """Return members for which `holds` is true, and of which none can be spared.

    `holds` gives None for a subset that could not be tried. The caller has seen that it holds for
    all the members, and not for none, so neither is asked again. No subset is asked twice, and each
    keeps the order of `members`. One culprit among n takes at most log2(n) + 1 calls, rounded up;
    k that are needed together take about k + 1 times as many. Where several members would each do,
    an early one is found.

    Whatever `holds` answers, the result is a subset for which it was true.
    """
    return [members[place] for place in _Search(members, holds).run()]


class _Search(Generic[T]):
    def __init__(self, members: Sequence[T], holds: Callable[[list[T]], bool | None]) -> None:
        self._members, self._holds = members, holds
        self._all = tuple(range(len(members)))
        self._answers: dict[_Places, bool | None] = {(): False, self._all: True}

    def run(self) -> _Places:
        found = self._bisect()
        if len(found) > 1:
            found = self._needed_together(found)
        # Those steps rely on a superset holding wherever its subset does. One that could not be
        # tried breaks that rule, so they may have kept too much.
        if None in self._answers.values():
            found = self._drop_spare(found)
        return found

    def _ask(self, places: _Places) -> bool | None:
        if places not in self._answers:
            self._answers[places] = self._holds([self._members[place] for place in places])
        return self._answers[places]

    def _bisect(self) -> _Places:
        """Look for a single culprit. If there is none, give the smallest subset that held."""
        enough = left = self._all
        while len(left) > 1:
            middle = len(left) // 2
            first, second = left[:middle], left[middle:]
            answer = self._ask(first)
            if answer:
                enough = left = first
            elif answer is False:
                left = second  # One culprit is the usual case, so this half is not asked.
            elif self._ask(second):
                enough = left = second
            else:
                return enough
        return left if self._ask(left) else enough

    def _needed_together(self, enough: _Places) -> _Places:
        """Collect the needed members from last to first: each ends the shortest start that does."""
        needed: _Places = ()

        def will_do(last: int) -> bool:
            return bool(self._ask(enough[: last + 1] + needed))

        is_dense = False
        while enough:
            end = len(enough) - 1
            # In a rewrite nearly every member is needed, and one trial shows that of the last.
            if is_dense and not will_do(end - 1):
                last = end
            elif self._ask(needed):
                break
            else:
                last = bisect_left(range(end), True, key=will_do)
            is_dense = last == end
            needed = (enough[last], *needed)
            enough = enough[:last]
        return needed

    def _drop_spare(self, found: _Places) -> _Places:
        """Try to do without ever shorter runs of members, until no single one can go."""
        size = len(found) // 2
        while size:
            for start in range(0, len(found), size):
                rest = found[:start] + found[start + size :]
                if self._ask(rest):
                    found = rest
                    size = min(size, len(found) // 2)
                    break
            else:
                size //= 2
        return found
