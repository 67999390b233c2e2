import itertools
import random

import pytest

from pytest_error_triage.experiment.confirm import Tally, confirm


def test_a_pair_shares_its_seed_and_only_a_test_that_follows_is_confirmed():
    runs = []

    def switch(tests, on, seed):
        runs.append((seed, on))
        return {"follows": on, "always": True, "other error": on or None}

    assert confirm(["follows", "always", "other error"], switch, 4) == {"follows": Tally(4, 4, 4)}
    pairs = list(zip(runs[::2], runs[1::2], strict=True))
    assert all(one[0] == other[0] and one[1] != other[1] for one, other in pairs)
    assert len({seed for seed, _ in runs}) > 1


@pytest.mark.parametrize(("period", "phase"), [(2, 0), (2, 1), (3, 0), (3, 1), (3, 2), (4, 0)])
def test_a_test_that_fails_in_every_nth_process_is_not_confirmed(period, phase):
    runs = itertools.count()
    assert confirm(["t"], lambda *_: {"t": next(runs) % period == phase}, 3) == {}


def test_a_coin_gets_through_as_seldom_as_is_promised():
    chance = random.Random(0)
    tries = [confirm(["t"], lambda *_: {"t": chance.random() < 0.5}, 3) for _ in range(6400)]
    assert 70 < sum(map(bool, tries)) < 130


def test_each_miss_costs_two_more_pairs():
    runs = itertools.count()

    def switch(tests, on, seed):
        return {"t": on and next(runs) > 0}

    assert confirm(["t"], switch, 3, misses=1) == {"t": Tally(5, 4, 5)}
