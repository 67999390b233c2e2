"""A failed comparison of long values is summed up by the place where they differ."""

import json

import pytest

TESTS = """
import dataclasses, unittest

NUMBERS = list(range(1001, 1040))
FIELDS = {f"field_{n}": n for n in range(30)}
WORDS = "the quick brown fox jumps over the lazy dog, " * 4
check = unittest.TestCase()

@dataclasses.dataclass
class Order:
    note: str
    total: int

def test_short(): assert sum([1, 2]) == 4
def test_list(): assert [*NUMBERS, 7777] == [*NUMBERS, 8888]
def test_longer(): assert [*NUMBERS, 7777] == NUMBERS
def test_dict(): assert {**FIELDS, "total": 7777} == {**FIELDS, "total": 8888}
def test_set(): assert {*NUMBERS, 7777} == {*NUMBERS}
def test_text(): assert f"{WORDS}7777 {WORDS}" == f"{WORDS}8888 {WORDS}"
def test_record(): assert Order(WORDS, 7777) == Order(WORDS, 8888)
def test_unittest_list(): check.assertEqual([*NUMBERS, 7777], [*NUMBERS, 8888])
def test_unittest_text(): check.assertEqual(f"{WORDS}7777", f"{WORDS}8888")
"""


@pytest.mark.parametrize("verbosity", ["-q", "-vv"])
def test_the_cause_shows_where_two_values_differ(pytester, triaged, verbosity):
    pytester.makepyfile(test_it=TESTS)
    triaged(verbosity, "--triage-report=out.json")
    causes = json.loads((pytester.path / "out.json").read_text())["causes"]
    said = {
        cause["tests"][0]["nodeid"].partition("::test_")[2]: cause["summary"] for cause in causes
    }
    assert said.pop("short") == "assert 3 == 4"
    assert said["list"] == "at index 39: 7777 != 8888"
    assert "7777" in said.pop("longer")
    assert "7777" in said.pop("set")
    assert len(said) == 6
    for summary in said.values():
        assert "8888" in summary.partition("7777")[2], summary


def test_two_dictionaries_differ_in_the_same_words_under_any_hash_seed(
    pytester, triaged, monkeypatch
):
    keys = [f"a_rather_long_key_{n}" for n in range(4)]
    pytester.makepyfile(
        f"def test_it(): assert dict.fromkeys({keys}, 1) == dict.fromkeys({keys}, 2)"
    )
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        triaged("--triage-report=out.json")
        [cause] = json.loads((pytester.path / "out.json").read_text())["causes"]
        assert cause["summary"] == "{'a_rather_long_key_0': 1} != {'a_rather_long_key_0': 2}"


def test_the_fields_of_an_error_that_node_prints_lose_their_commas(verdict):
    found = verdict("AssertionError: not equal\n  actual: 5,\n  expected: 6,\n  operator: '=='")
    assert found.cause == "actual: 5, expected: 6"


def test_another_runners_two_sides_are_cut_between_words_and_keep_the_key(verdict):
    side = '{"a": 1, "b": 2, "c": 3, "d": 4, "e": 5, "token": "abcdefgh%s", "f": 6, "g": 7}'
    found = verdict(f"expect(x).toEqual(y)\nExpected: {side % 1}\nReceived: {side % 2}")
    assert 'Expected: ... 5, "token": "abcdefgh1", "f": ...' in found.next_step
    assert '"token": "abcdefgh2"' in found.next_step
