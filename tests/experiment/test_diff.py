"""Which hunks `blame` undoes together."""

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
