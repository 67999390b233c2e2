"""Which hunks `blame` undoes together."""

import pytest

from pytest_error_triage.changes.comparison import Comparison
from pytest_error_triage.changes.hunks import find_hunks
from pytest_error_triage.experiment.blame.diff import Diff

OLD = b"""\
import os

def first():
    return os.sep

def second():
    a = 1
    b = 2
    return max(a,
        b,
        0)
"""
NEW = b"""\
import math

def first():
    return math.pi

def second():
    a = 1
    b = 2
    return [a,
        b,
        0]
"""


def diff_of(root):
    hunks = find_hunks({"app.py": (OLD, NEW)})
    return Diff(root, Comparison(hunks, [], {"app.py": NEW})), hunks


def test_an_import_and_its_use_are_undone_together_from_either_end(tmp_path):
    diff, (imports, use, opening, _) = diff_of(tmp_path)
    assert diff.with_companions([imports], bool) == [imports, use]
    assert diff.with_companions([use], bool) == [use, imports]
    assert diff.with_companions([opening], bool) == [opening]


def test_a_functions_hunks_form_a_group_and_half_a_statement_is_not_run(tmp_path):
    diff, (imports, use, opening, closing) = diff_of(tmp_path)
    assert diff.by_function(diff.hunks) == [[imports], [use], [opening, closing]]
    assert diff.breaks_syntax([opening])
    assert not diff.breaks_syntax([opening, closing])


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("NAMES = {\n    'a',\n    NEW,\n}\n", True),
        ("def f(names):\n    names.append(NEW)\n    return list(set(names))\n", True),
        ("def f(names):\n    return {n: NEW for n in names}\n\ndef g():\n    return {1}\n", False),
    ],
)
def test_a_hunk_that_feeds_a_set_needs_other_hash_seeds(tmp_path, source, expected):
    old, new = source.replace("NEW", "OLD").encode(), source.encode()
    [hunk] = find_hunks({"app.py": (old, new)})
    diff = Diff(tmp_path, Comparison([hunk], [], {"app.py": new}))
    assert diff.may_reorder_a_set(hunk) is expected
