import copy

import pytest
from openai.types.chat import ChatCompletionMessage

from pytest_error_triage import compress, count_tokens

SYSTEM = {"role": "system", "content": "You sell shoes."}
QUESTION = {"role": "user", "content": "And in red?"}
LONG = "first " + "word " * 400 + "last"
EXCHANGES = {
    "chat completions": [
        {"role": "assistant", "content": None, "tool_calls": [{"id": "a"}, {"id": "b"}]},
        {"role": "tool", "tool_call_id": "a", "content": LONG},
        {"role": "tool", "tool_call_id": "b", "content": "none left"},
    ],
    "content blocks": [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "input": {"q": LONG}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "3"}]},
    ],
    "response items": [
        {"type": "function_call", "call_id": "a", "arguments": LONG},
        {"type": "function_call", "call_id": "b", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "a", "output": "3"},
        {"type": "function_call_output", "call_id": "b", "output": "4"},
    ],
}


def words(text):
    return len(text.split())


@pytest.mark.parametrize("prompt", [LONG, [SYSTEM, QUESTION], "", []])
def test_what_fits_is_unchanged(prompt):
    assert compress(prompt, max(1, count_tokens(prompt))) == prompt


@pytest.mark.parametrize("counter", [None, words, len])
def test_a_text_keeps_both_ends_and_fills_its_budget(counter):
    fitted = compress(LONG, 200, count_tokens=counter)
    assert 195 <= count_tokens(fitted, counter) <= 200
    assert (fitted[:5], fitted[-4:]) == ("first", "last")
    assert "characters omitted" in fitted


def test_the_estimate_counts_a_token_for_each_chinese_character():
    assert (count_tokens("shoe" * 10), count_tokens("鞋" * 10)) == (10, 10)


def test_a_chat_loses_its_oldest_messages_and_says_so():
    old = [{"role": role, "content": LONG} for role in ("user", "assistant")]
    recent = [{"role": role, "content": "Size 9."} for role in ("user", "assistant")]
    chat = [SYSTEM, *old, *recent, QUESTION]
    before = copy.deepcopy(chat)
    mark = {"role": "user", "content": "[2 earlier messages omitted]"}
    assert compress(chat, 100) == [SYSTEM, mark, *recent, QUESTION]
    assert chat == before


@pytest.mark.parametrize("exchange", EXCHANGES.values(), ids=EXCHANGES)
def test_a_tool_call_and_its_results_stay_or_go_together(exchange):
    chat = [SYSTEM, {"role": "user", "content": LONG}, *exchange, QUESTION]
    kept = set()
    for budget in range(40, count_tokens(chat), 7):
        fitted = compress(chat, budget)
        assert count_tokens(fitted) <= budget
        assert (fitted[0], fitted[-1]) == (SYSTEM, QUESTION)
        kept.add(sum(message in fitted for message in exchange))
    assert kept == {0, len(exchange)}


def test_a_newest_turn_that_is_too_long_is_cut_and_not_dropped():
    call, result, other = EXCHANGES["chat completions"]
    fitted = compress([SYSTEM, QUESTION, call, result, other], 120)
    assert fitted[:3] + fitted[4:] == [SYSTEM, QUESTION, call, other]
    assert fitted[3]["tool_call_id"] == "a"
    assert "characters omitted" in fitted[3]["content"]


def test_the_system_message_is_cut_only_as_a_last_resort():
    system, question = {"role": "system", "content": LONG}, {"role": "user", "content": LONG}
    assert compress([system, question], 600)[0] == system
    assert count_tokens(compress([system, question], 100)) <= 100


def test_an_image_is_neither_counted_nor_cut():
    image = {"type": "image_url", "image_url": {"url": "data:" + "A" * 9000}}
    chat = [{"role": "user", "content": [image, {"type": "text", "text": LONG}]}]
    assert compress(chat, 100)[0]["content"][0] == image


def test_an_sdks_own_message_is_kept_as_it_is():
    reply = ChatCompletionMessage(role="assistant", content="Yes.")
    assert compress([{"role": "user", "content": LONG}, reply, QUESTION], 50)[1] is reply


@pytest.mark.parametrize(
    ("prompt", "budget", "error", "message"),
    [
        (LONG, 0, ValueError, "positive whole number"),
        ([SYSTEM, QUESTION], 3, ValueError, "even the shortest form"),
        (QUESTION, 10, TypeError, "a text or a list of messages"),
        (["hello"], 10, TypeError, "must be dicts"),
    ],
)
def test_bad_input_is_refused(prompt, budget, error, message):
    with pytest.raises(error, match=message):
        compress(prompt, budget)
