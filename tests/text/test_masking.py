import base64
import html
import json
import os
import shlex
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_error_triage.model.nodeids import card_id
from pytest_error_triage.text.masking import Masker

# Made of parts, so that no scanner takes this file for a leak.
BODY = "a1B2c3D4" * 5
KEY = "PRIVATE " + "KEY"

SECRETS = [
    ("postgres://app:{}@db:5432/shop", "p@ss"),
    ("redis://:{}@cache", "x"),
    ("amqp://app:{}@broker", "ab/cd+ef"),
    ("https://{}@example.com/shop.git", BODY),
    ("GET https://example.com/?sig={}&page=2", "abcdef%2B12"),
    ("GET /orders?access_token={}&page=2", "abcdefgh"),
    ("Authorization: Bearer {}", "abcdefgh"),
    ("{{'Authorization': 'Basic {}'}}", "dXNlcjpwYXNz"),
    ("Cookie: session={}", "abc123; theme=dark"),
    ("password={}", "hunter2"),
    ("password: {}", "swordfish"),
    ("Server=db;Pwd={};Port=1", "hunter2"),
    ("Server=db;Pwd={{{}}};Port=1", "m4Rk82qLz0Wd"),
    ("Server=db;PWD={{{}}}", "swordfish"),
    ("jdbc:sqlserver://db;password={{{}}};encrypt=true", "a;b}}c 'd"),
    ('Server=db;Password="{}";Port=1', 'ab""cd;ef'),
    ("Server=db;Password='{}'", "it''s mine"),
    ("Server=db;Password={};Port=1", "two (w&rds), more"),
    ("Server=db;Pwd={} was refused", "ab&c(d,ef"),
    ("jdbc:oracle:thin:app/{}@db:1521/shop", "hunter2"),
    ("connect(password='{}')", "two words"),
    ('{{"client_secret": "{}"}}', "abcdefgh"),
    ('"{{\\"token\\": \\"{}\\"}}"', "abcd3fgh"),
    ("api_key    = '{}'", "abcdefgh"),
    ("X-Api-Key: {}", "abc123def"),
    ("PAYMENT_KEY={}", "abc123def"),
    ("deploy --token {} --force", "abc123def"),
    ("['login', '--password', '{}']", "hunter2"),
    ("curl -u app:{} localhost", "hunter2"),
    ("mysql -uroot -p{} shop", "hunter2"),
    ("['curl', '-s', '-u', 'app:{}', 'localhost']", "hunter2"),
    ("['mysql', '-uroot', '-p{}']", "hunter2"),
    ("docker login -u ci -p {} registry", "hunter2"),
    ("sshpass -p {} ssh build", "hunter2"),
    ("['redis-cli', '-h', 'cache', '-a', '{}']", "hunter2"),
    ("get(url, auth=('app', '{}'))", "swordfish"),
    ("[(b'x-api-key', b'{}')]", "abc123def"),
    ("[('cookie', 'session={}')]", "abc123def"),
    ("{{'Authorization': 'ApiKey {}'}}", BODY),
    ("sent Basic {} to it", "dXNlcjpwYXNzMQ=="),
    ("Uid=app; Pwd={};", "hunter2"),
    ("password='{}'", "$2b$12$abcdef"),
    ("/a.csv?sv=1&sig={}", "abcdef%2B12"),
    ("/a.csv?X-Goog-Signature={}&b=1", BODY),
    ("/open?dsn=mysql%3A%2F%2Fapp%3A{}%40db", "hunter2"),
    ("/login?next=%2Fa%3Ftoken%3D{}%26b", "abc123def"),
    ("assert '{}' == ''", "ghp_a1B2c3D4...B2c3D4a1B2c3D4"),
    ("bad {}.", "ghp_" + BODY),
    ("bad {}.", "sk-proj-" + BODY),
    ("bad {}.", "sk_live_" + BODY),
    ("bad {}.", "xoxb-" + BODY),
    ("bad {}.", "AKIA" + "A1B2" * 4),
    ("bad {} here", f"eyJ{BODY}.eyJ{BODY}.{BODY}"),
    (f"-----BEGIN RSA {KEY}-----\n{{}}-----END RSA {KEY}-----", f"{BODY}\n{BODY}==\n"),
]


@pytest.mark.parametrize(("template", "secret"), SECRETS)
def test_what_is_shaped_like_a_secret_is_masked_and_the_rest_stays(template, secret):
    assert Masker({})(template.format(secret)) == template.format("***")


@pytest.mark.parametrize(
    "text",
    [
        "token = fetch_token(user)",
        "login(password=password, token=self.token)",
        "def login(password: str, token: Optional[str]):",
        "assert token == 'expected'",
        "KeyError: 'PAYMENT_KEY'",
        "missing secret: PAYMENT_KEY",
        "invalid token: expired",
        "max_tokens=100000, prompt has 9,412 tokens: limit 8,192",
        "password authentication failed for user app",
        "http://localhost:8080/users/ada@example.com",
        "ssh://git@example.com/shop.git",
        "task-0123456789abcdef0123 and disk-0123456789abcdef",
        "tests/test_token.py:12: AssertionError",
        "unexpected token: 'while'",
        "assert {'token': 'NUMBER'} == {'token': 'STRING'}",
        "Node(token=plus_sign)",
        "password: '<hidden>', password='{{ db_pw }}', secret='[FILTERED]', token='${TOKEN}'",
        'url = f"postgres://{user}:{password}@{host}"',
        'f"Server={host};Pwd={value};Port=1"',
        "Server={0};Pwd={1};Password={db_password};Token={self.value};Secret={env['A']}",
        "Server=db;Pwd=%s;Password=${DB_PW};Token={{ value }};Secret=<hidden>;",
        "Client(credentials={'user': 'ada'})",
        "a=1; token=fetch(user)",
        "fields = ('token', 'created')",
        "['docker', 'run', '-p', '5432:5432', 'mysql']",
        "Basic authentication is required",
        "PWD=/builds/shop2 cache_key='user:1234'",
        "tests::token::refreshes_1",
    ],
)
def test_code_and_prose_are_left_alone(text):
    assert Masker({})(text) == text


@pytest.mark.parametrize("name", ["API_TOKEN", "PGPASSWORD", "payment_key", "DB_PASS", "GH_PAT"])
def test_the_value_of_a_secret_looking_variable_is_masked_anywhere(name):
    assert Masker({name: "tulip-4417"})("saw xtulip-4417x") == "saw x***x"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("API_TOKEN", "test"),
        ("PWD", "/builds/shop"),
        ("GIT_AUTHOR_NAME", "builder"),
        ("SSH_AUTH_SOCK", "/run/agent"),
        ("MAX_TOKENS", "200000"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/account.json"),
    ],
)
def test_a_short_value_or_an_ordinary_variable_is_left_alone(name, value):
    assert Masker({name: value})(f"saw {value}") == f"saw {value}"


def test_a_value_is_found_escaped_shortened_or_taken_out_of_its_url():
    mask = Masker({"SECRET": "one two\\three/four-five-six", "DATABASE_URL": "x://a:r00t%21pw@db"})
    assert mask("'one two\\\\three/four-five-six'") == "'***'"
    assert mask("?q=one%20two%5Cthree%2Ffour-five-six") == "?q=***"
    assert mask("assert 'one two...-five-six' == 1") == "assert '***...***' == 1"
    assert mask("wrong: r00t!pw") == "wrong: ***"


def test_a_value_that_was_learnt_later_is_masked_too():
    mask = Masker({"TOKEN": "value-1"})
    mask.learn({"TOKEN": "value-2", "PIN_SECRET": 48291736, "OTHER": None, "LIST": []})
    assert mask("value-1 value-2 48291736") == "*** *** ***"


def test_a_change_to_the_real_environment_is_learnt(monkeypatch):
    mask = Masker(os.environ)
    monkeypatch.setenv("SHOP_DB", "host=db password=tulip-4417")
    assert mask("saw tulip-4417") == "saw tulip-4417"
    mask.learn(os.environ)
    assert mask("saw tulip-4417") == "saw ***"


@pytest.mark.parametrize("word", ["postgres", "Bookshop", "test_db", "my-shop", "123456"])
def test_a_password_that_is_an_ordinary_word_is_masked_only_as_a_password(word):
    mask = Masker({"DB_PASSWORD": word, "DATABASE_URL": f"x://{word}:{word}@db"})
    kept = f'{word}/a.csv --database={word}: password authentication failed for user "{word}"'
    assert mask(kept) == kept
    for place in (
        "x://app:{}@db",
        "app:{}@tcp(db)",
        "the password is {}.",
        "DB_PW={}",
        "token: {}",
    ):
        assert mask(place.format(word)) == place.format("***")


@pytest.mark.parametrize("value", ["qzkvbnxa", "abcdeabcdeabcdea", "correct-horse-battery-staple"])
def test_letters_that_are_no_ordinary_word_are_masked_anywhere(value):
    assert Masker({"DB_PASSWORD": value})(f"no {value}/a.csv") == "no ***/a.csv"


def test_a_secret_that_its_name_gave_away_is_masked_in_the_rest_of_the_text():
    text = f"api_key = '{BODY}'\nE  assert '{BODY[:12]}...{BODY[-13:]}' == ''\nE  + {BODY}"
    assert Masker({})(text) == "api_key = '***'\nE  assert '***...***' == ''\nE  + ***"


ESCAPES = [
    str,
    repr,
    ascii,
    json.dumps,
    quote,
    quote_plus,
    html.escape,
    shlex.quote,
    lambda text: repr(text.encode()),
    lambda text: json.dumps(text).replace("/", "\\/"),
    lambda text: repr(json.dumps(text)),
    lambda text: quote(quote(text, safe="")),
]
AWKWARD = st.text("aZ9 /\\'\"&<%+=@é€😀", max_size=5)


@settings(derandomize=True, deadline=None, database=None)
@given(AWKWARD, AWKWARD)
def test_no_escaping_brings_a_known_secret_out(before, after):
    secret = f"{before}Middle4Word{after}".strip()
    mask = Masker({"DB_PASSWORD": secret})
    for escape in ESCAPES:
        assert "Middle" not in mask(f"sent {escape(secret)}.")


@settings(derandomize=True, deadline=None, database=None)
@given(AWKWARD, AWKWARD, st.sampled_from(ESCAPES), st.integers(0, 40))
def test_no_cut_through_an_escaped_secret_brings_it_out(before, after, escape, kept):
    secret = f"a{before}Middle4Word{after}z"
    mask, (head, middle, tail) = Masker({"TOKEN": secret}), escape(secret).partition("Middle4Word")
    assert "Middle" not in mask(f"sent {head}{middle}{tail[:kept]}...")
    assert "Word" not in mask(f"...{head[max(0, len(head) - kept) :]}{middle}{tail} was sent")


@settings(derandomize=True, deadline=None, database=None)
@given(st.binary(max_size=9), st.binary(max_size=9), AWKWARD)
def test_a_known_secret_is_masked_inside_base64_and_hex(before, after, middle):
    secret = f"tulip{middle}4417"
    data = before + secret.encode() + after
    for form in (base64.b64encode(data), base64.urlsafe_b64encode(data), data.hex().encode()):
        assert Masker({"DB_PASSWORD": secret})(f"sent {form.decode()}.") == "sent ***."


@settings(derandomize=True, deadline=None, database=None)
@given(st.binary(max_size=3), st.binary(max_size=3), st.integers(18, 30))
def test_a_known_secret_is_masked_inside_base64_and_hex_that_were_cut_short(before, after, kept):
    secret = "Zq81mXv0Lr5TbN3cYw7KdP2hGs9JfA4eUo6iRx1WnE8yHa3B"
    data, mask = before + secret.encode() + after, Masker({"API_TOKEN": secret})
    for form in (base64.b64encode(data).decode(), data.hex()):
        assert mask(f"'{form[:kept]}...{form[-kept:]}' differs") == "'***...***' differs"
    assert mask("commit 5d1c0e7a94b2...7f7ea1d7b620") == "commit 5d1c0e7a94b2...7f7ea1d7b620"


def test_a_path_and_a_tests_names_stay_while_its_parameters_are_masked():
    mask = Masker({"DB_PASSWORD": "postgres16"})
    text = "run `pytest 'tests/postgres16/test_postgres16.py::test_postgres16[{0}]'` as {0}"
    assert mask(text.format("postgres16")) == text.format("***")


@pytest.mark.parametrize(
    "parameters",
    ["", "[token]", "[password-short]", "[postgres]", "[secret-None-True]", "[http://a:80/b@c]"],
)
def test_a_harmless_id_is_not_concealed(parameters):
    mask, nodeid = Masker({"DB_PASSWORD": "postgres"}), f"t.py::test_password{parameters}"
    assert mask.nodeid(nodeid) == mask(nodeid) == nodeid


@pytest.mark.parametrize("around", ["{}", "[a]] {}"])
def test_an_id_with_a_secret_is_concealed_once_and_keeps_its_card(around):
    mask = Masker({"TOKEN": "tulip-4417"})
    for template, secret in [*SECRETS, ("{}", "tulip-4417"), ("{}", "sk-proj-" + BODY)]:
        nodeid = f"t.py::TestDb::test_open[{around.format(template.format(secret))}]"
        hidden = mask.nodeid(nodeid)
        assert hidden.startswith("t.py::TestDb::test_open[")
        assert secret not in hidden
        assert card_id(hidden) == card_id(nodeid)
        assert mask.nodeid(hidden) == mask(hidden) == hidden
        assert mask(f"tulip-4417 in {hidden} is tulip-4417") == f"*** in {hidden} is ***"


def test_one_masker_adopts_what_another_has_noted():
    worker, controller = Masker({"DB_PASSWORD": "postgres"}), Masker({})
    for number in range(100):
        worker.note(b"API_TOKEN", b"tulip-%d-4417" % number)
    controller.adopt(json.loads(json.dumps(worker.known())))
    assert controller("tulip-57-4417 a:postgres@db") == "*** a:***@db"


@pytest.mark.parametrize(
    ("written", "password"),
    [
        ("{tulip;44}}17}", "tulip;44}17"),
        ('"tulip ""4417"', 'tulip "4417'),
        (r"'tulip \'4417'", "tulip '4417"),
        ("tulip &4417", "tulip &4417"),
    ],
)
def test_a_quoted_password_in_a_variable_is_known_without_its_quotes(written, password):
    mask = Masker({"SHOP_DB": f"Server=db;Password={written};Encrypt=yes"})
    assert mask(f"refused {password}.") == "refused ***."


def test_a_secret_that_follows_a_node_id_is_masked():
    text = "FAILED t.py::test_a[1] - ValueError: ['password={}']"
    assert Masker({})(text.format("hunter2")) == text.format("***")


PARTS = [t.format(s) for t, s in SECRETS] + ["tulip-4417", "***", "'", " ", "\n", "=", "a.py::t["]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PARTS) | st.text(max_size=3), max_size=5).map("".join))
def test_masking_twice_changes_nothing_more(text):
    mask = Masker({"TOKEN": "tulip-4417"})
    assert mask(mask(text)) == mask(text)


def test_most_of_a_long_value_is_masked_too_and_so_is_a_password_in_xml_or_a_pair():
    value = "q7Zp2Lm9Xc4Vb8Nk1Jh5Gf3Ds6Aw0"
    mask = Masker({"API_TOKEN": value})
    assert mask(f"- {value[:-1]}! + ?{value[1:]}") == "- ***! + ?***"
    assert "sesame" not in mask("<password>sesame</password> [('password', 'sesame')]")
