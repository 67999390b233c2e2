"""Rule out luck, by switching a cause on and off and seeing whether the tests follow."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

#: Runs some tests in a fresh process, with the cause on or off and under a seed. For each test it
#: gives True for the card's error, False for a pass, and None for anything else.
Switch = Callable[[Sequence[str], bool, int], Mapping[str, bool | None]]


class Tally(NamedTuple):
    """In how many pairs of runs a test failed with the cause, and passed without it."""

    pairs: int
    failures: int
    passes: int


def confirm(tests: Sequence[str], switch: Switch, pairs: int, misses: int = 0) -> dict[str, Tally]:
    """Give the tests that failed with the cause on, and passed with it off, in every pair of runs.

    The two runs of a pair have the same seed, so that they differ in the cause alone. Each pair
    has another, because under one pinned seed any harmless edit may change what a test draws.
    A test that fails by chance gets through once in 4 ** pairs tries at most. Each of the `misses`
    that are allowed costs two more pairs.
    """
    missed: dict[str, list[bool]] = {test: [] for test in tests}
    done = 0
    while missed and done < pairs + 2 * max(map(len, missed.values())):
        seed = secrets.randbelow(1_000_000)
        # The order never repeats, so a test that fails every second or third time cannot fit.
        on_first = done.bit_count() % 2 == 0
        for on in (on_first, not on_first):
            fails = switch(list(missed), on, seed)
            for test in list(missed):
                if fails[test] is not on:
                    missed[test].append(on)
                if len(missed[test]) > misses:
                    del missed[test]
            if not missed:
                break
        done += 1
    tallies = {}
    for test, sides in missed.items():
        tallies[test] = Tally(done, done - sides.count(True), done - sides.count(False))
    return tallies


def confirm_in_forks(
    tests: Sequence[str],
    switch: Callable[[bool, Sequence[str], bool, int], Mapping[str, bool | None]],
    pairs: int,
    *,
    may_fork: bool,
) -> list[str]:
    """Confirm with only the last pair in new interpreters, which `switch` is told first."""
    following = confirm(tests, partial(switch, not may_fork), pairs - 1)
    return list(confirm(list(following), partial(switch, True), 1))
