"""The same failure is worded in many ways, and the same words may mean no failure."""

import pytest

from pytest_error_triage.model import ErrorType

TRANSIENT, PERMANENT, VALIDATION, CONTEXT = ErrorType


@pytest.mark.parametrize(
    "text",
    [
        "RuntimeError: duplicate route for HTTP 429",
        "the policy says nothing about status 503",
        "a hook for connection reset exists twice",
        "ValueError: unknown status 502",
        "job stopped: ValueError: 503 is not a valid Aisle",
        "the timeout hook was never called",
        "field timeout not found in type shop.Settings",
        "on_connection_reset lacks a docstring",
        "TestConnectionReset is listed twice",
        "    cart_test.go:7: wrong status 503",
        "    cart_test.go:7: got 429, expected 200",
        "called `Result::unwrap_err()` on an `Ok` value: TimedOut",
        "[XPASS(strict)] connection refused on the old server",
        "ConnectError: invalid URL",
        "InterfaceError: cannot perform operation: another operation is in progress",
        "HTTP 500: Either the server is overloaded or there is an error in the application.",
        "max tokens must be below 100",
        "input is too long (max 9 characters)",
        "parsing shop.toml: unexpected EOF",
        "lexer.go:12: unexpected EOF",
        "while scanning a quoted scalar, found unexpected end of stream",
        "early EOF in a string literal",
        "RuntimeError: the chart is not ready",
        "the database model is not ready, call migrate() first",
        "error: call of overloaded 'pay(int)' is ambiguous",
        "error: this statement is unreachable",
        "cannot connect layer 1 to layer 2",
        "the lock is already held by this thread",
        "timeout 不能小于 1",
        "timeout が正しくありません",
    ],
)
def test_a_transient_failure_that_is_only_talked_about_is_a_bug(verdict, text):
    assert verdict(text).category is VALIDATION


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("[502] on the way to the shop", "unavailable"),
        ("下单失败 (503)", "unavailable"),
        ("注文に失敗しました (401)", "credentials"),
        ("ERR_SHOP_FETCH_429", "rate-limit"),
        ("checkout: 429 Come back soon", "rate-limit"),
        ("checkout failed with a 504", "timeout"),
        ("SocketException (10061): ???", "connection-refused"),
        ("('40001', '[40001] [Microsoft][Driver] ???')", "deadlock"),
    ],
)
def test_a_status_or_a_code_is_read_in_its_many_forms(verdict, text, rule):
    assert verdict(text).rule == rule


@pytest.mark.parametrize(
    ("text", "category"),
    [
        ("the connection to the till dropped", TRANSIENT),
        ("could not establish a till connection", TRANSIENT),
        ("downloading the price list: unexpected EOF", TRANSIENT),
        ("pod shop-1 is not ready", TRANSIENT),
        ("curl: (16) ???", TRANSIENT),
        ("stream error: stream ID 5; INTERNAL_ERROR; received from peer", TRANSIENT),
        ("the HTTP/2 server reset the stream", TRANSIENT),
        ("Failed: SHOP_TOKEN is not set", PERMANENT),
        ("Failed: ffmpeg is not installed", PERMANENT),
        ("Failed: MAX_SIZE is missing from the output", VALIDATION),
        ("no capacity in this zone", TRANSIENT),
        ("the till's backend is unavailable", TRANSIENT),
        ("got an error: received 10 bytes, expected 90", TRANSIENT),
        ("HTTP 400: this key is only authorised for the till", PERMANENT),
        ("ValueError: the chat exceeds n_ctx", CONTEXT),
        ("TypeError: Network request failed", TRANSIENT),
        ("HTTP 429: quota exceeded for shop.test/orders_per_minute", TRANSIENT),
        ("HTTP 429: this key has run out of calls", PERMANENT),
        ("HTTP 429: the plan allows 50 requests per month", PERMANENT),
        ("ValueError: please export SHOP_API_KEY first", PERMANENT),
        ("couldn't find a Fortran compiler", PERMANENT),
        ("HTTP 400: the chat's tokens exceed what is permitted", CONTEXT),
        ("the document is too big for the model's window", CONTEXT),
    ],
)
def test_a_phrase_is_known_by_its_parts(verdict, text, category):
    assert verdict(text).category is category


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("AccountSuspendedError", "quota-used-up"),
        ("TillStreamResetException", "connection-reset"),
        ("RateLimitConfigError", "unrecognised"),
        ("ResponseNotReady", "unrecognised"),
        ("CouponNotFoundError", "unrecognised"),
    ],
)
def test_an_unlisted_class_is_known_by_the_last_words_of_its_name(verdict, name, rule):
    assert verdict(type(name, (Exception,), {})("till 4")).rule == rule
    assert verdict(f"shop.{name}: till 4").rule == rule


@pytest.mark.parametrize("margin", ["│ ", "web | ", "10:00:0{} ERROR shop: "])
def test_a_margin_beside_a_traceback_changes_nothing(verdict, margin):
    lines = [
        '  File "cart.py", line 3, in pay',
        '    log("connection refused")',
        '  File "<frozen os>", line 714, in __getitem__',
        "KeyError: 'region'",
    ]
    text = "\n".join(margin.format(second) + line for second, line in enumerate(lines))
    assert verdict(text).cause == "region is not set"


def test_an_escaped_line_break_ends_a_word(verdict):
    assert verdict(r"DriverError('the read timed out.\r\n (258)')").rule == "timeout"


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("redis.exceptions.ConnectionError: protocol must be a number", "complaint"),
        ("litellm.APIConnectionError: the template is invalid", "complaint"),
        ("redis.exceptions.ConnectionError: no issuer in the certificate chain", "certificate"),
        ("anthropic.APIConnectionError: could not get the credentials", "credentials"),
        ("aiohttp.ClientConnectionError: Connector is closed.", "misuse"),
        ("asyncio.InvalidStateError: Result is not ready.", "misuse"),
        ("RuntimeError: Timeout has not been entered", "misuse"),
        ("RuntimeError: the executor is in use, and this would deadlock", "unrecognised"),
        ("ConnectionError: could not connect; the server should be up", "unreachable"),
        ("redis.exceptions.ConnectionError: Error while reading from db:6379", "unreachable"),
    ],
)
def test_a_class_for_outages_is_also_raised_for_mistakes(verdict, text, rule):
    assert verdict(text).rule == rule


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("kafka.errors.BrokerNotAvailableError", "not-ready"),
        ("kafka.errors.UnknownTopicOrPartitionError", "not-found"),
        ("redis.exceptions.SlotNotCoveredError: no node has slot 7", "not-ready"),
        ("sqlalchemy.exc.DisconnectionError", "connection-reset"),
        ("KeeperErrorCode = ConnectionLoss for /locks", "connection-reset"),
        ("User 'shop' has exceeded the 'max_user_connections' resource (current", "pool-exhausted"),
        ("ContentLengthError: Not enough data to satisfy the length", "response-truncated"),
        ("paramiko.PasswordRequiredException: the key is encrypted", "credentials"),
    ],
)
def test_a_client_s_own_classes(verdict, text, rule):
    assert verdict(text).rule == rule


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("致命错误: 数据库系统正在启动", "not-ready"),
        ("FATAL: 管理者コマンドにより接続を終了しています", "not-ready"),
        ("错误: 无法串行访问", "deadlock"),
        ('错误: 无法获取关系 "stock" 上的锁', "locked"),
        ('FATAL: ロール"shop"からの接続が多すぎます', "pool-exhausted"),
        ("FATAL: pg_hba.conf の設定で、このホストは接続できません", "credentials"),
        ('错误: 列 "colour" 不存在', "bad-query"),
        ("recv: 連線被對方重設", "connection-reset"),
        ("connect: ホストが落ちています", "unreachable"),
        ("open: 沒有此一檔案或目錄", "file-missing"),
        ("accept: 打开的文件过多", "limit-reached"),
    ],
)
def test_the_system_and_postgresql_speak_the_user_s_language(verdict, text, rule):
    assert verdict(text).rule == rule


@pytest.mark.parametrize(
    ("line", "rule"),
    [("ERROR: No space left on device", "disk-full"), ("WARNING timed out", "unrecognised")],
)
def test_the_line_above_a_cut_off_traceback_is_its_error(verdict, line, rule):
    text = f'{line}\nTraceback (most recent call last):\n  File "cart.py", line 3, in p'
    assert verdict(text).rule == rule


@pytest.mark.parametrize("status", [400, 500])
def test_an_http_error_that_the_project_raises_itself_has_no_service(verdict, caught, status):
    class RefusedError(Exception):
        status_code = status

    def check(port):
        try:
            int(port)
        except ValueError:
            raise RefusedError("the port is no number") from None

    next_step = verdict(caught(check, "http")).next_step
    assert "raises this RefusedError: the port is no number" in next_step
    assert "service" not in next_step
