"""What a test was seen to make use of, so that experiments which cannot reach it are skipped.

`runner/variations/touches.py` writes the file that is read here.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple


class Pause(NamedTuple):
    """A point at which a variation can hold a test up."""

    variation: str
    #: "wait", "clock", "thread", "process" or "task".
    what: str
    #: `FILE:LINE`, with `#N` after the first visit. Empty for all the points together.
    point: str = ""


class Touches(NamedTuple):
    #: The levers that it was seen to use, such as "random", "clock", "zone" and "listing".
    used: frozenset[str] = frozenset()
    #: Those that its code names. "anything" stands for compiled code and other processes.
    possible: frozenset[str] = frozenset()
    pauses: tuple[Pause, ...] = ()
    #: The test was watched to its end.
    complete: bool = False

    def uses(self, *levers: str) -> bool:
        return not self.used.isdisjoint(levers)

    def may_use(self, *levers: str) -> bool:
        """Tell whether one of some levers may reach the test. In doubt, it may."""
        if not self.complete or "anything" in self.possible:
            return True
        return self.uses(*levers) or not self.possible.isdisjoint(levers)


def read(file: Path) -> Touches:
    used, possible, pauses, complete = set(), set(), [], False
    # What follows the last line break is nothing, or a note that was cut short.
    for line in file.read_text(encoding="utf-8").split("\n")[:-1]:
        match json.loads(line):
            case ["uses", lever]:
                used.add(lever)
            case ["may use", lever]:
                possible.add(lever)
            case ["pause", variation, what, point]:
                pauses.append(Pause(variation, what, point))
            case ["end"]:
                complete = True
    return Touches(frozenset(used), frozenset(possible), tuple(dict.fromkeys(pauses)), complete)
