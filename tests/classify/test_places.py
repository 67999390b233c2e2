"""A printed failure is placed in the project, and keeps its error when its lines have moved."""

import textwrap

import pytest

from pytest_error_triage.classify import Classifier


@pytest.mark.parametrize(
    ("runners", "own", "place"),
    [
        ("    at tick (internal/timers.js:54:1)", "    at pay (cart.js:4:1)", "cart.js:4"),
        ("\t/usr/local/go/src/testing/testing.go:15 +0x2", "\tcart.go:7", "cart.go:7"),
        ("    testing.go:14: race detected", "    cart_test.go:9: bad", "cart_test.go:9"),
        ("  at library/core/src/panicking.rs:12:5", "  at src/lib.rs:4:1", "src/lib.rs:4"),
        ("vendor/phpunit/src/Assert.php:22", "tests/CartTest.php:9", "tests/CartTest.php:9"),
        ("# vendor/gems/rspec/fail.rb:35:in x", "# spec/cart.rb:4:in x", "spec/cart.rb:4"),
    ],
)
def test_a_known_runners_frame_is_passed_over(tmp_path, runners, own, place):
    failure = Classifier().failure(f"CartError: empty\n{runners}\n{own}", root=tmp_path)
    assert str(failure.where) == place


def test_an_unknown_runners_frame_is_passed_over_where_the_project_is_at_hand(tmp_path):
    (tmp_path / "cart.js").touch()
    text = "CartError: empty\n    at check (harness/run.js:54:1)\n    at pay (cart.js:4:1)"
    assert str(Classifier().failure(text, root=tmp_path).where) == "cart.js:4"


@pytest.mark.parametrize("margin", ["", "      ", "\t"])
@pytest.mark.parametrize(
    "text",
    [
        "def test_opens():\n> till.open()\nE TillError: stuck\n\ntest_till.py:7: TillError",
        "test_till.py:7: in test_opens\ntill.open()\nE   TillError: stuck",
        'Traceback (most recent call last):\nFile "test_till.py", line 7\nopen()\nTillError: stuck',
    ],
)
def test_a_traceback_that_was_indented_again_keeps_its_error(tmp_path, text, margin):
    failure = Classifier().failure(textwrap.indent(text, margin), root=tmp_path)
    assert (failure.verdict.error, str(failure.where)) == ("TillError: stuck", "test_till.py:7")
