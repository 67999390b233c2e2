"""Find the few members of a list that are to blame, in few experiments."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

T = TypeVar("T")


def smallest_subset(members: Sequence[T], holds: Callable[[list[T]], bool]) -> list[T]:
    """Return members for which `holds` is true, and of which none can be spared.

    The caller has seen that it holds for all the members, and not for none, so neither is asked
    again. No subset is asked twice, and each keeps the order of `members`. One culprit among n
    takes at most log2(n) + 1 calls, rounded up; k that are needed together take about k + 1 times
    as many. Where several members would each do, an early one is found.

    Whatever `holds` answers, the result is a subset for which it was true.
    """

    @cache
    def ask(positions: tuple[int, ...]) -> bool:
        return len(positions) == len(members) or holds([members[n] for n in positions])

    # One culprit is the usual case, so a half that is cleared is taken to accuse the other.
    enough = left = tuple(range(len(members)))
    while len(left) > 1:
        first, second = left[: len(left) // 2], left[len(left) // 2 :]
        enough, left = (first, first) if ask(first) else (enough, second)
    return [members[n] for n in (left if ask(left) else _needed_together(enough, ask))]


def _needed_together(
    enough: tuple[int, ...], ask: Callable[[tuple[int, ...]], bool]
) -> tuple[int, ...]:
    """Collect the needed members from last to first: each ends the shortest start that will do."""
    needed: tuple[int, ...] = ()

    def will_do(last: int) -> bool:
        return ask(enough[: last + 1] + needed)

    while enough and not (needed and ask(needed)):
        last = bisect_left(range(len(enough) - 1), True, key=will_do)
        enough, needed = enough[:last], (enough[last], *needed)
    return needed
