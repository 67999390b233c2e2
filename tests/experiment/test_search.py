import math
import random

import pytest

from pytest_error_triage.experiment.search import smallest_subset


def search(size, holds):
    """Give the result, and each subset that was asked about."""
    asked = []
    found = smallest_subset(range(size), lambda some: asked.append(some) or holds(some))
    return found, asked


@pytest.mark.parametrize("size", [1, 2, 3, 7, 64, 100])
def test_one_culprit_costs_one_call_for_each_halving_and_one_check(size):
    for culprit in range(size):
        found, asked = search(size, lambda some, culprit=culprit: culprit in some)
        assert found == [culprit]
        assert len(asked) <= math.ceil(math.log2(size)) + 1


@pytest.mark.parametrize("together", [2, 3, 5])
def test_members_that_are_needed_together_are_all_found(together):
    chance = random.Random(together)
    for _ in range(100):
        needed = sorted(chance.sample(range(128), together))
        found, asked = search(128, set(needed).issubset)
        assert found == needed
        assert len(asked) <= (together + 1) * 8
        assert len({tuple(some) for some in asked}) == len(asked)
        assert all(some == sorted(some) and 0 < len(some) < 128 for some in asked)


def test_of_two_that_would_each_do_the_earlier_is_found():
    assert search(50, lambda some: 11 in some or 40 in some)[0] == [11]


def test_answers_that_contradict_each_other_still_end_in_a_subset_that_held():
    chance = random.Random(1)
    for _ in range(200):
        held = [list(range(20))]

        def holds(some, held=held):
            return chance.random() < 0.3 and not held.append(some)

        assert search(20, holds)[0] in held


def test_no_members_give_none():
    assert search(0, None) == ([], [])


def test_subsets_that_cannot_be_tried_leave_nothing_spare():
    """Some members only work in pairs, as a name's definition and its use do."""
    chance = random.Random(7)
    for _ in range(200):
        culprit, *tied = chance.sample(range(40), 7)
        pairs = list(zip(tied[::2], tied[1::2], strict=True))

        def holds(some, culprit=culprit, pairs=pairs):
            if any(one in some and other not in some for one, other in pairs):
                return None
            return culprit in some

        assert search(40, holds)[0] == [culprit]


def test_where_nearly_all_are_needed_each_costs_about_one_call():
    needed = [n for n in range(40) if n != 17]
    found, asked = search(40, set(needed).issubset)
    assert found == needed
    assert len(asked) < 70
