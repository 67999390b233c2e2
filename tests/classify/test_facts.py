import os
import socket
import traceback
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from pytest_error_triage.classify import Classifier, waits


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("Please try again in 1.006s.", 1.006),
        ("Try again in 6m0s", 360),
        ("try again in 250ms", 0.25),
        ("Retry after 1 minute and 5 seconds", 65),
        ("{'retryDelay': '34s'}", 34),
        ("retry_delay {\n  seconds: 9\n}", 9),
        ("Retry-After: 120", 120),
        ("请在 30 秒后重试", 30),
        ("try again later", None),
        ("retry 3 of 5", None),
    ],
)
def test_a_wait_is_read_from_the_message(verdict, text, seconds):
    assert verdict(f"HTTP 429: {text}").retry_after == seconds


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "7", "retry-after-ms": "6500"}, 6.5),
        ({"retry-after": "Thu, 01 Jan 1970 00:02:00 GMT"}, 20),
        ({"retry-after": "Thu Jan  1 00:02:00 1970"}, 20),
        ({"retry-after": "Thu, 01 Jan 1970 00:00:01 GMT"}, 0),
        (
            {
                "retry-after": "Fri, 01 Jan 2027 00:00:30 GMT",
                "date": "Fri, 01 Jan 2027 00:00:00 GMT",
            },
            30,
        ),
        ({"x-ratelimit-remaining": "0", "x-ratelimit-reset": "12"}, 12),
        *(({"retry-after": bad}, None) for bad in ("", "soon", "-1", "nan", "inf")),
        ({"retry-after": "Thu, 41 Jan 1970 00:02:00 GMT"}, None),
    ],
)
def test_a_wait_is_read_from_the_headers(headers, seconds):
    assert waits.in_headers(headers, now=lambda: 100.0) == seconds


@pytest.mark.parametrize(
    ("text", "tokens", "limit"),
    [
        ("prompt is too long: 9,412 tokens > 8,192 maximum", 9412, 8192),
        ("Error 400: input token count (900) exceeds the maximum allowed (512)", 900, 512),
        ("{'type': 'exceed_context_size_error', 'n_prompt_tokens': 70, 'n_ctx': 64}", 70, 64),
        ("input and max_tokens exceed context limit: 900 + 200 > 1000", 900, 800),
        (
            "maximum context length is 1000 tokens. However, you requested 1150 tokens"
            " (900 in the messages, 50 in the functions, and 200 in the completion).",
            950,
            800,
        ),
        ("Range of input length should be [1, 6000]", None, 6000),
        ("ContextWindowExceededError: 700 > 512", 700, 512),
        ("Input is too long for the model.", None, None),
    ],
)
def test_the_size_less_the_limit_is_the_excess(verdict, text, tokens, limit):
    found = verdict(text)
    assert (found.rule, found.tokens, found.limit) == ("context-overflow", tokens, limit)


@pytest.mark.parametrize(
    ("text", "endpoint"),
    [
        ("HTTPSConnectionPool(host='shop.test', port=443): Read timed out.", "shop.test:443"),
        ("503 Server Error for url: https://ann:hunter2@shop.test/cart", "shop.test:443"),
        ("503 Server Error for url: https://ann:12/34@shop.test/cart", ""),
        ('connection to server at "db" (10.0.0.2), port 5432 failed: timeout expired', "db:5432"),
        ("read tcp 10.0.0.1:5012->10.0.0.2:443: connection reset by peer", "10.0.0.2:443"),
        ("Connect call failed ('::1', 6379, 0, 0)", "[::1]:6379"),
        ("HTTP 429: read about limits at https://manual.test/limits", ""),
    ],
)
def test_the_endpoint_is_read_from_the_message(verdict, text, endpoint):
    assert verdict(text).endpoint == endpoint


def test_a_database_error_gets_its_endpoint_from_the_connection(verdict, caught):
    class Connection:
        def __init__(self, **fields):
            vars(self).update(fields)

        def execute(self):
            raise type("AdminShutdown", (Exception,), {})("terminating connection")

    psycopg = Connection(pgconn=SimpleNamespace(host=b"db", port=b"5433"))
    django = Connection(db=SimpleNamespace(settings_dict={"HOST": "db", "PORT": "5433"}))
    assert {verdict(caught(each.execute)).endpoint for each in (psycopg, django)} == {"db:5433"}


def test_an_assertions_cause_shows_the_comparison(verdict):
    error = AssertionError("wrong total\nassert 220 == 180\n +  where 220 = total()")
    assert verdict(error).cause == "wrong total: assert 220 == 180"


def test_an_assertion_on_a_truth_value_names_what_gave_it(verdict, caught):
    def plain():
        assert isinstance(3, str)

    def negated():
        assert not "abc".startswith("a")

    def long():
        assert np.allclose(np.zeros(20), np.ones(20))

    def attribute():
        assert SimpleNamespace(ok=False, text="word " * 20).ok

    assert [verdict(caught(each)).cause for each in (plain, negated, long, attribute)] == [
        "isinstance(3, str) is False",
        "startswith('a') is True",
        "allclose(...) is False",
        "(...).ok is False",
    ]


def test_arrays_and_tables_are_summed_up_by_their_difference(verdict, caught):
    errors = [
        caught(np.testing.assert_allclose, [1.0, 2.0, 3.0], [1.0, 2.0, 5.5]),
        caught(np.testing.assert_array_equal, [1, 2, 3], [1, 2]),
        AssertionError(
            'DataFrame.iloc[:, 1] (column name="y") are different\n\n'
            'DataFrame.iloc[:, 1] (column name="y") values are different (50.0 %)\n'
            "[index]: [0, 1]\n[left]:  [1, 2]\n[right]: [1, 3]\n"
            "At positional index 1, first diff: 2 != 3"
        ),
        AssertionError(
            "DataFrame are different\n\nDataFrame shape mismatch\n[left]:  (5, 2)\n[right]: (3, 2)"
        ),
    ]
    assert [verdict(error).cause for error in errors] == [
        "1 of 3 elements differ, by up to 2.5",
        "shapes (3,), (2,) mismatch",
        'column "y" at index 1: 2 != 3',
        "shape: (5, 2) != (3, 2)",
    ]


def test_a_compiled_library_is_not_taken_for_the_project(caught):
    error = caught(lambda: np.random.default_rng().choice([]))
    for seen in (error, "".join(traceback.format_exception(error))):
        failure = Classifier().failure(seen, root=Path(__file__).parent)
        assert failure.where.path == "test_facts.py"


def test_causes_name_their_subject(verdict, caught):
    found = [
        verdict(caught(lambda: os.environ["SHOP_UNSET"])),
        verdict(caught(__import__, "shop_absent")),
        verdict(caught(Path("absent.json").read_text)),
        verdict(caught(eval, "Decimal")),
        verdict("E   fixture 'cart' not found"),
        verdict("Requested setting SHOP_MODE, so define the environment variable SHOP_SETTINGS"),
    ]
    assert [(each.subject, each.cause) for each in found] == [
        ("SHOP_UNSET", "SHOP_UNSET is not set"),
        ("shop_absent", "no module named 'shop_absent'"),
        ("absent.json", "absent.json does not exist"),
        ("Decimal", "name 'Decimal' is not defined"),
        ("cart", "fixture 'cart' not found"),
        ("SHOP_SETTINGS", "SHOP_SETTINGS is not set"),
    ]
    assert all(each.subject in each.next_step for each in found)


@pytest.mark.parametrize(
    ("text", "places"),
    [
        (
            'Traceback (most recent call last):\n  File "/shop/main.py", line 9, in run\n'
            '  File "/shop/cart.py", line 4, in pay\n  File "/other/x.py", line 1, in f\n'
            '  File "/shop/.venv/lib/python3.12/site-packages/y.py", line 2, in g\nKeyError: 1',
            ["main.py:9", "cart.py:4"],
        ),
        (
            "Error: empty\n    at get (/shop/node_modules/x/i.js:1:1)\n"
            "    at pay (/shop/src/cart.js:4:9)\n    at /shop/src/main.js:9:1",
            ["src/main.js:9", "src/cart.js:4"],
        ),
        (
            "java.lang.AssertionError\n\tat org.junit.Assert.fail(Assert.java:8)\n"
            "\tat com.shop.CartTest.pays(CartTest.java:4)",
            ["com/shop/CartTest.java:4"],
        ),
        ("thread 'pays' panicked at src/cart.rs:4:9:\nempty", ["src/cart.rs:4"]),
    ],
)
def test_frames_are_the_projects_own_and_outermost_first(text, places):
    failure = Classifier().failure(text, root=Path("/shop"))
    assert [str(frame) for frame in failure.frames] == places
    assert failure.text == text


def test_a_missing_file_in_node_is_named(verdict):
    found = verdict("Error: ENOENT: no such file or directory, open 'prices.json'")
    assert found.subject == "prices.json"


def test_a_bare_socket_names_the_address_that_it_was_given(verdict, caught, dead_port):
    target, settings = ("127.0.0.1", dead_port), SimpleNamespace(port=dead_port)

    def by_variable(sock, address=("other.test", 1)):
        sock.connect(target)

    def by_parts(sock, shop_host="127.0.0.1", shop_port=dead_port):
        sock.connect((shop_host, shop_port))

    def by_field(sock):
        sock.connect(("127.0.0.1", settings.port))

    def by_call(sock, address=("other.test", 1)):
        sock.connect(tuple(target))

    found = []
    for connect in (by_variable, by_parts, by_field, by_call):
        with socket.socket() as sock:
            found.append(verdict(caught(connect, sock)).endpoint)
    assert found == [f"127.0.0.1:{dead_port}"] * 3 + [""]


@pytest.mark.parametrize(
    ("error", "step"),
    [
        ("IndexError: list index out of range", "Check the length before the lookup at cart.py:4"),
        ("ZeroDivisionError: division by zero", "Guard the division at cart.py:4"),
        ("RecursionError", "Fix the RecursionError at cart.py:4."),
        ("TypeError: 'NoneType' object is not iterable", "Handle the None at cart.py:4"),
        ("AttributeError: 'Cart' object has no attribute 'totl'", "Correct the name totl at"),
        ("OperationalError: no such table: carts", "Add carts to the schema"),
    ],
)
def test_a_common_failure_gets_a_step_of_its_own(verdict, error, step):
    assert verdict(f'  File "cart.py", line 4, in pay\n{error}').next_step.startswith(step)


def test_a_step_reads_well_without_a_place(verdict):
    assert verdict("KeyError: 'sku'").next_step == "Supply the key 'sku', or correct the lookup."


def test_a_refused_request_names_the_field_or_else_the_reason(verdict):
    body = '{"detail": [{"loc": ["body", "sku"], "msg": "Field required"}]}'
    assert verdict(f"HTTP 422 {body}").cause == "HTTP 422: sku: Field required"
    bare = "HTTPStatusError: Client error '405 Method Not Allowed' for url 'http://shop.test/'"
    assert verdict(bare).cause == "HTTP 405: Method Not Allowed"


def test_evidence_is_in_plain_words(verdict, caught):
    assert (
        verdict(caught(lambda: os.environ["SHOP_UNSET"])).evidence == "a KeyError from os.environ"
    )


def test_a_lookups_own_key_error_takes_the_category_of_its_cause(verdict):
    class Unretrievable(KeyError):
        pass

    errors = [Unretrievable("int.json"), KeyError("int.json"), Unretrievable("int.json")]
    errors[0].__cause__ = errors[1].__cause__ = ConnectionRefusedError(111, "Connection refused")
    rules = [verdict(error).rule for error in errors]
    assert rules == ["connection-refused", "key-missing", "key-missing"]


def test_unittests_message_outlasts_two_short_values(verdict):
    error = AssertionError(f"0 != 1 : Found 0 instances of 'Sign in' in the response {'x ' * 90}")
    assert verdict(error).cause.startswith("0 != 1 : Found 0 instances of 'Sign in'")
