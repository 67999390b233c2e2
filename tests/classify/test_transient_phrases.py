"""A wrong TRANSIENT phrase hides a bug, so each one has to come with a message that holds it."""

import re
from pathlib import Path

import pytest

from pytest_error_triage.classify import Classifier
from pytest_error_triage.classify.mentions import with_mentions
from pytest_error_triage.classify.patterns import alternatives, find_phrase
from pytest_error_triage.classify.text import parse
from pytest_error_triage.model import ErrorType


def read_messages():
    """Read the lines under each `[rule]`. The phrases are real; the shop is made up."""
    text = Path(__file__).with_name("transient_messages.txt").read_text(encoding="utf-8")
    _, *parts = re.split(r"(?m)^\[([a-z-]+)\]\n", text)
    sections = zip(parts[::2], parts[1::2], strict=True)
    return {rule: lines.strip().splitlines() for rule, lines in sections}


MESSAGES = read_messages()


@pytest.mark.parametrize("rule", MESSAGES)
def test_each_message_gets_its_rule(verdict, rule):
    found = {message: verdict(message).rule for message in MESSAGES[rule]}
    assert {message: other for message, other in found.items() if other != rule} == {}


def test_every_transient_phrase_has_a_message():
    without_message = []
    for rule in Classifier().rules:
        if rule.category is not ErrorType.TRANSIENT or not rule.message:
            continue
        # A rule sees a message with its names, paths and values blanked.
        seen = [with_mentions(parse(message))[1] for message in MESSAGES.get(rule.id, ())]
        for _, phrase in alternatives(rule.message):
            if not any(find_phrase(phrase, words, words.lower()) for words in seen):
                without_message.append((rule.id, phrase))
    assert without_message == []
