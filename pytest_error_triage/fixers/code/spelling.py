"""Find the existing name that a misspelt one stands for."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from pytest_error_triage.system import budget

_RELATED = 3.5
_OPPOSITES = re.compile(r"^(?:un|in|non|not|dis|de|en|im|ex)(?=\w{3})")


class Spelling(NamedTuple):
    name: str
    #: It is more than one keystroke away, or may mean something else.
    guess: bool
    #: Another name is just as close.
    tied: bool


def closest(
    wrong: str, names: Iterable[str], favoured: Collection[str] = (), *, added_words: int = 0
) -> list[Spelling]:
    """Return the likeliest names, best first. `favoured` ones win among equals.

    A name with a word more is another thing, as `admin_user` is, unless `added_words` allows it.
    """
    budget.check()
    scored = sorted(
        (cost, name not in favoured, name)
        for name in set(names) - {wrong}
        if (cost := _cost(wrong, name, added_words)) is not None
    )
    ranks = [entry[:2] for entry in scored]
    if ranks and ranks.count(ranks[0]) > 2:
        return []
    return [
        Spelling(name, cost > 1 or place > 0 or _akin(wrong, name), ranks.count((cost, plain)) > 1)
        for place, (cost, plain, name) in enumerate(scored[:2])
        if cost <= scored[0][0] + 1
    ]


def _cost(wrong: str, name: str, added_words: int) -> float | None:
    a, b = (text.lower().replace("_", "") for text in (wrong, name))
    if a == b:
        return 0.5 if a else None
    ours, theirs = words(wrong), words(name)
    if re.sub(r"\d", "", a) == re.sub(r"\d", "", b) or _opposed(ours, theirs):
        return None
    if name.startswith("__") != wrong.startswith("__"):
        return None
    if set(ours) <= set(theirs) or set(theirs) < set(ours):
        # A rename that put the words in another order, or added one.
        return _RELATED if 0 <= len(theirs) - len(ours) <= added_words and len(a) > 3 else None
    longest = max(len(a), len(b))
    allowed = 0 if longest < 3 else 1 if longest < 6 else 2 if longest < 12 else 3
    allowed = allowed if a[:1] == b[:1] else min(allowed, 1)
    if abs(len(a) - len(b)) <= allowed and (cost := _distance(a, b)) <= allowed:
        return cost
    return None


def words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+", name)]


def _akin(wrong: str, name: str) -> bool:
    """Tell whether only a plural or a unit differs, as in `get_users` or `timeout_ms`."""
    ours, theirs = words(wrong), words(name)
    differing = sorted(set(ours) ^ set(theirs), key=len)
    return len(differing) == 2 and (differing[0] + "s" == differing[1] or len(differing[1]) <= 2)


def _opposed(ours: list[str], theirs: list[str]) -> bool:
    """Tell whether two names are opposites, as `encode` and `decode` are."""
    differing = set(ours) ^ set(theirs)
    if differing in ({"min", "max"}, {"get", "set"}, {"not"}, {"no"}):
        return True
    if len(differing) != 2:
        return False
    a, b = (re.sub(r".*\d", "", word) for word in differing)  # as in `b64decode`
    stems = [{word, _OPPOSITES.sub("", word)} for word in (a, b)]
    return bool(stems[0] & stems[1]) and _distance(a, b) > 1


def _distance(a: str, b: str) -> float:
    """Count keystrokes between two words. A swap is the commonest typo, so costs least."""
    rows: list[list[float]] = [list(range(len(b) + 1))]
    for i, x in enumerate(a, 1):
        row = [float(i)]
        for j, y in enumerate(b, 1):
            best = min(rows[-1][j] + 0.9, row[-1] + 0.9, rows[-1][j - 1] + (x != y))
            if i > 1 and j > 1 and x == b[j - 2] and y == a[i - 2]:
                best = min(best, rows[-2][j - 2] + 0.75)
            row.append(best)
        rows.append(row)
    return round(rows[-1][-1], 2)
