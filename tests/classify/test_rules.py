import itertools
import re

import pytest

from pytest_error_triage.classify import Classifier
from pytest_error_triage.classify.patterns import alternatives
from pytest_error_triage.model import ErrorType

EXAMPLES = {
    "context-overflow": [
        "HTTP 502: the prompt is longer than the model's context window",
        "status 400: prompt has 900 tokens, which is more than the 512 allowed",
        "ValueError: context length of 512 is too small for this chat",
        "输入内容超过了模型的上下文长度",
        "プロンプトが長すぎます",
        "the chat history is too long",
        "会話が長すぎます",
    ],
    "retryable": ["shop.RetryableError: the ledger is being moved"],
    "not-retryable": ["shop.NonRetryableError: read timed out"],
    "pytest-timeout": ["Failed: Timeout (>2.0s) from pytest-timeout."],
    "assertion": [
        "AssertionError: connection refused",
        "expect(received).toEqual(expected)\n\nExpected: 200\nReceived: 429",
        "    cart_test.go:9: status = 503, want 200",
        "org.opentest4j.AssertionFailedError: expected: <200> but was: <504>",
        "expected a connection refused error but got none",
        "assertion `left == right` failed\n  left: TimedOut\n right: Done",
        "Received promise resolved instead of rejected: status 503",
        "应该抛出连接超时",
        "超时次数与预期不符",
    ],
    "compile-error": [
        "cart.ts(3,1): error TS2304: Cannot find name 'timeout'.",
        "./cart.go:4:2: undefined: rateLimit",
        "cart.c:7:3: error: 'ETIMEDOUT' undeclared",
        "型 Cart: プロパティ 'timeout' は型 'Cart' に存在しません",
        "找不到名称“cart”",
    ],
    "syntax-error": ["IndentationError: unexpected indent", "構文エラー"],
    "module-missing": ["ModuleNotFoundError: No module named 'forbidden'", "找不到模块“shop”"],
    "import-error": ["ImportError: cannot import name 'ReadTimeout' from 'shop'"],
    "name-clash": ["import file mismatch:\nimported module 'test_cart' has this __file__"],
    "name-undefined": ["NameError: name 'timeout' is not defined"],
    "fixture-missing": ["E       fixture 'rate_limit' not found"],
    "attribute-missing": ["start failed: module 'shop' has no attribute 'Timeout'"],
    "type-error": ["TypeError: pay() got an unexpected keyword argument 'timeout'"],
    "key-missing": ["KeyError: 'too many requests'", "カート: キーはディレクトリ内に存在しません"],
    "code-error": ["panic: runtime error: index out of range [503] with length 2"],
    "warning": ["ResourceWarning: connection timed out"],
    "crash": ["worker 'gw3' crashed while running 'test_cart.py::test_timeout'"],
    "misuse": ["RuntimeError: Event loop is closed", "status 429: message larger than max"],
    "element-missing": [
        "NoSuchElementException: no such element: #timeout",
        "Unable to find a label with the text: timed out",
    ],
    "constraint": ["UNIQUE constraint failed: carts.timeout", "SQLSTATE[23505]"],
    "invalid-data": ["ValueError: could not convert string to float: 'connection refused'"],
    "bad-query": [
        "no such table: deadlock",
        "(1146, 'Tabelle fehlt')",
        'リレーション"carts"は存在しません',
        '字段 "price" 不存在',
    ],
    "bad-argument": ["timeout must be below 60", "Unsupported parameter: 'max_tokens'"],
    "bad-value": ["ValueError: timeout", "ValueError: coupon not found"],
    "complaint": [
        "unknown cart state: timed out",
        "ValueError: status 503 is not in the list",
        "wait and timeout are mutually exclusive",
        "タイムアウトは秒で指定してください",
        "限流配置有误",
        "BadStatusLine: the shop got an invalid HTTP method",
        "WARNING: shop: connection reset by peer\nERROR: invalid cart",
    ],
    "env-unset": [
        "  File \"<frozen os>\", line 714, in __getitem__\nKeyError: 'region'",
        "SHOP_REGION is not set",
        "環境変数 REGION が設定されていません",
        "make sure the SHOP environment variable is set",
    ],
    "library-missing": [
        "ImportError: libshop.so.2: cannot open shared object file",
        "Could not load file or assembly Shop",
    ],
    "program-missing": [
        "sh: 1: shopctl: not found",
        "Error: spawn shopctl ENOENT",
        'Cannot run program "shopctl"',
    ],
    "file-missing": [
        "[Errno 2] No such file or directory: 'timeout.txt'",
        "[WinError 3] ???",
        'starting the shop caused "no such file or directory"',
    ],
    "database-missing": ['FATAL: database "shop" does not exist'],
    "disk-full": [
        "write /data/cart: no space left on device",
        "unable to extend table CARTS by 8 in tablespace SHOP",
    ],
    "limit-reached": ["MemoryError", "OSError: [Errno 24] Too many open files"],
    "package-missing": [
        "ERROR: No matching distribution found for shop==9",
        "Failure to find shop:cart:jar:9 in central",
    ],
    "not-configured": ["NoRegionError: You must specify a region.", "shop GPU: driver not loaded"],
    "quota-used-up": [
        "HTTP 429: {'code': 'insufficient_quota'}",
        "status 429: 账户余额不足",
        "HTTP 429: rate limit reached, 50 requests per day",
        "本日の呼び出しは上限です",
        "the shop has an unpaid balance",
        "this subscription does not have the shop",
    ],
    "certificate": [
        "ConnectError: certificate verify failed: certificate has expired",
        "cannot connect to the shop: certificate expired",
        "连接已关闭: 无法建立信任关系",
        "cannot connect to the shop: failed to verify certificate",
    ],
    "credentials": [
        "HTTP 401: the request timed out",
        "HTTP 400: invalid api key",
        "UNAVAILABLE: cannot get a token: invalid_grant",
        "接続に失敗: パスワードが違います",
        "cannot connect: the user is locked out",
        "商店令牌已失效",
    ],
    "not-found": [
        "404 Client Error: Not Found for url: https://shop.test/rate-limit",
        "shop:2: no matching manifest for this platform",
        "code=UNKNOWN_TOPIC_OR_PARTITION",
    ],
    "permission": [
        "PermissionError: [Errno 13] Permission denied: 'timeout'",
        "拒绝访问。",
        "cannot connect: this host is not allowed to connect to this server",
        "写入失败: 只读文件系统",
        "HTTP 503: 对此商店无使用权限",
        "the shop is not available in your country",
    ],
    "host-unknown": [
        "ConnectionError: [Errno -2] Name or service not known",
        "商店连接失败: 未知的名称或服务",
    ],
    "rate-limit": [
        "HTTP 403: rate limit exceeded",
        "status 413: too large for model small on tokens per min (TPM)",
        "An error occurred (SlowDown) when calling the PutObject operation",
        "请求过于频繁",
        "下单请求过多",
        "the allowed number of calls was exceeded",
        "商店RPM超限",
        "wait 3 s and try once more",
    ],
    "deadlock": [
        "ERROR: deadlock detected",
        "ERROR 1213 (40001): Verklemmung",
        "カートの更新: 直列化アクセスができません",
        "grant on carts: tuple concurrently updated",
    ],
    "locked": [
        "database is locked",
        "PermissionError: [WinError 32] ???: 'cart.db'",
        "HTTP 409: a change is in progress for resource shop",
        "cart.db は別のプロセスで使用されています",
        "购物车获取锁失败",
    ],
    "pool-exhausted": [
        "FATAL: sorry, too many clients already",
        "クライアント数が多すぎます",
        "the shop's request queue is full",
    ],
    "port-in-use": ["listen tcp :8080: bind: address already in use"],
    "not-ready": [
        "FATAL: the database system is starting up",
        "kafka.errors.NoBrokersAvailable",
        "write error: not primary",
        "the shop did not start listening within 9 s",
        "数据库系统正在启动中",
        "commit of cart: waiting for coordinator",
    ],
    "stale-element": [
        "Error: Element is not attached to the DOM",
        "cannot read the cart: the page is navigating and changing",
    ],
    "connection-refused": ["Error: connect ECONNREFUSED 127.0.0.1:6379", "[WinError 10061] ???"],
    "connection-reset": [
        "Error: socket hang up",
        "OSError(104, 'Connection reset by peer')",
        "the shop's host closed the connection",
        "受信中に接続が相手からリセットされた",
        "商店的连接已丢失",
        "MongoSocketWriteException",
    ],
    "response-truncated": [
        "IncompleteRead(10 bytes read, 90 more expected)",
        "clone of shop: RPC failed; result=18",
        "pull of shop: retries exceeded: EOF",
    ],
    "dns-temporary": ["gaierror: [Errno -3] Temporary failure in name resolution"],
    "timeout": [
        "context deadline exceeded",
        "HTTP 504",
        "接続がタイムアウトしました",
        "注文がタイム アウトしました",
        "no response from the shop",
        "注文が時間内に完了しません",
        "WARNING: shop: read timed out\nERROR: No matching distribution found for shop",
        "WARN shop: read timed out\nERROR gave up",
    ],
    "unreachable": [
        "TypeError: fetch failed",
        "connect: no route to host",
        "shop: ホストへの経路がありません",
        "a connection to the shop could not be established",
        "the shop's broker may not be available",
        "AutoReconnect: shop:27017",
    ],
    "unavailable": [
        "HTTP 503: cart not found",
        "rpc error: code = Unavailable",
        "got a 502",
        "the shop is undergoing maintenance",
        "回線が混雑しています",
        "both shop brokers are down",
        "商店负载过高",
        "一時的な障害です",
        "unable to process the cart, please retry",
    ],
    "bad-request": ["HTTP 422: connection refused is no valid state", "status code 405"],
    "server-error": ["HTTP 500"],
    "command-failed": ["CalledProcessError: Command '['timeout']' returned non-zero exit status 3"],
    "unrecognised": [
        "the cart is empty",
        "",
        "the branch is not master",
        "cannot connect signal twice",
        "deadlock detected by _ModuleLock",
        "cannot read the shop's config: unexpected EOF",
        "CartState: waiting",
    ],
}

KEYWORDS = {
    ErrorType.TRANSIENT: "timeout,timed out,连接超时,rate limit,429,too many requests,限流,"
    "connection reset,连接重置,503,502",
    ErrorType.PERMANENT: "permission denied,403,forbidden,not found,404,unauthorized,401,"
    "invalid api key,access denied,权限不足",
    ErrorType.VALIDATION: "syntax error,compilation failed,编译失败,test failed,assertion error,"
    "测试失败,type error,import error,语法错误,类型错误",
    ErrorType.CONTEXT: "token limit,context length,max tokens,上下文超限,prompt too long,"
    "input too long",
}
WORDS = [(word, category) for category, words in KEYWORDS.items() for word in words.split(",")]


@pytest.mark.parametrize("rule", EXAMPLES)
def test_each_kind_is_known_by_its_text(verdict, rule):
    assert {text: verdict(text).rule for text in EXAMPLES[rule]} == dict.fromkeys(
        EXAMPLES[rule], rule
    )


def test_every_rule_has_an_example():
    assert {rule.id for rule in Classifier().rules} == set(EXAMPLES)


def test_every_verdict_is_in_whole_sentences(verdict):
    for text in itertools.chain(*EXAMPLES.values()):
        found = verdict(text)
        assert found.evidence
        assert 0 < len(found.cause) <= 72
        assert found.next_step.endswith((".", "。", "?"))
        assert not re.search(r"\{\w+\}| \| ", found.cause + found.next_step)


def test_every_phrase_compiles():
    for rule in Classifier().rules:
        split = [alternative for _, alternative in alternatives(rule.message)]
        assert "|".join(re.compile(each).pattern for each in split) == rule.message


@pytest.mark.parametrize(
    ("pattern", "literals"),
    [
        (r"time-?out|\bx509: ", ["time", "x509: "]),
        (r"(read|write) errors? in \d+", [" error"]),
        (r"[|(]a\.b{2}|Gone", ["a.", "gone"]),
    ],
)
def test_a_phrase_is_looked_for_only_where_its_required_words_are(pattern, literals):
    assert [literal for literal, _ in alternatives(pattern)] == literals


@pytest.mark.parametrize("case", [str.lower, str.upper, str.title])
def test_a_keyword_alone_decides(verdict, case):
    for word, category in WORDS:
        found = verdict(Exception(case(word)))
        assert (word, found.category) == (word, category)
        assert found.rule != "unrecognised"


@pytest.mark.parametrize("joiner", [" ", ", ", " and "])
def test_of_two_keywords_the_higher_category_decides(verdict, joiner):
    for (first, one), (second, other) in itertools.permutations(WORDS, 2):
        message = joiner.join((first, second))
        expected = max(one, other, key=lambda category: category.rank)
        assert (message, verdict(Exception(message)).category) == (message, expected)


@pytest.mark.parametrize(
    "text",
    [
        "cannot parse line 429",
        "Command 'check --every 5s | grep -v \"connection refused\" | sort' died with SIGABRT",
        "order 503 has no items",
        "sizes (502) and (404) differ",
        "read_timeout was left at its default",
        "cannot set timeout twice",
        "failed in handlers/timeout/forbidden.py",
        "no colour called 'connection refused'",
        '{"name": "connection refused", "timeout": 3}',
        "see https://shop.test/errors/rate-limit",
        "test_connection_timeout[503] is broken",
        '  File "cart.py", line 3, in pay\n    log("connection refused")\nCartError: empty',
        "    log('connection refused')\n>   pay()\nE   CartError: empty",
        "CartError: empty\n--- Captured stdout call ---\nconnection refused",
        "(db.Error) empty\n[SQL: SELECT 'connection refused']",
    ],
)
def test_a_trigger_word_in_a_name_a_place_or_a_value_is_not_evidence(verdict, text):
    assert verdict(text).category is ErrorType.VALIDATION


def test_a_refusal_outranks_a_timeout_that_is_only_words():
    verdict = Classifier().verdict(Exception("timeout while checking: permission denied"))
    assert verdict.category is ErrorType.PERMANENT
