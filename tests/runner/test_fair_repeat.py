"""A rerun is a fair repeat of the first attempt, or it does not happen."""

import io
import itertools
import logging
import threading
from collections import OrderedDict
from dataclasses import dataclass
from functools import cached_property
from unittest import mock

import pytest

from pytest_error_triage.runner.reruns.parameters import WATCHED, ParameterSnapshot

SHOP = """
    import functools, flask
    from probe import reset

    def fetch(name):
        reset(name)

    def rate(name="rate"):
        return fetch(name)

    def wrapped():
        try:
            return fetch("wrapped")
        except OSError as error:
            raise RuntimeError("no rate") from error

    app = flask.Flask("shop")

    @app.get("/<name>")
    def view(name):
        return str(fetch(name))

    def check(reply):
        raise RuntimeError(f"HTTP {reply.status_code} Service Unavailable")

    def logged(function):
        return functools.wraps(function)(lambda *arguments: function(*arguments))
"""
STAND_INS = """
    import asyncio, http.client, http.server, threading, types
    from unittest import mock
    import httpx, pytest, requests, responses, vcr
    import shop
    from probe import note

    ERROR = ConnectionResetError(104, "Connection reset by peer")
    spent = mock.Mock(side_effect=[ERROR, 1])
    spent_in_view = mock.Mock(side_effect=[ConnectionResetError(104, "reset"), 200])
    marked = mock.Mock(side_effect=[TimeoutError("timed out"), 1])

    def down(name):
        raise ConnectionRefusedError(111, "Connection refused")

    def test_fake_spent_mock(monkeypatch):
        monkeypatch.setattr(shop, "fetch", spent)
        shop.rate()

    def test_fake_behind_a_500(monkeypatch):
        monkeypatch.setattr(shop, "fetch", spent_in_view)
        assert shop.app.test_client().get("/fake").status_code == 200

    def test_real_behind_a_500():
        assert shop.app.test_client().get("/real").status_code == 200

    def test_fake_async_mock():
        asyncio.run(mock.AsyncMock(side_effect=TimeoutError("timed out"))())

    def test_fake_function(monkeypatch):
        monkeypatch.setattr(shop, "fetch", down)
        shop.wrapped()

    def test_fake_called_directly(monkeypatch):
        monkeypatch.setattr(shop, "fetch", down)
        shop.fetch("direct")

    def test_fake_under_the_standard_library():
        with mock.patch("socket.create_connection", lambda *arguments: down("socket")):
            http.client.HTTPConnection("127.0.0.1").connect()

    def test_fake_namespace():
        shop.check(types.SimpleNamespace(status_code=503))

    def test_fake_lambda(monkeypatch):
        monkeypatch.setattr(shop, "fetch", lambda _: (_ for _ in ()).throw(TimeoutError()))
        shop.rate()

    @responses.activate
    def test_fake_responses():
        responses.get("http://127.0.0.1/rates", status=503)
        requests.get("http://127.0.0.1/rates").raise_for_status()

    def test_fake_reply():
        reply = requests.Response()
        reply.status_code = 503
        reply.raise_for_status()

    def test_fake_transport():
        client = httpx.Client(transport=httpx.MockTransport(lambda request: httpx.Response(503)))
        client.get("http://127.0.0.1/rates").raise_for_status()

    @pytest.fixture
    def url():
        class Service(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(503 if note(self.path) == 1 else 200)
                self.end_headers()

        with http.server.HTTPServer(("127.0.0.1", 0), Service) as server:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            yield f"http://127.0.0.1:{server.server_port}"
            server.shutdown()

    def test_fake_cassette(url):
        with vcr.use_cassette("rates.yaml"):
            requests.get(f"{url}/recorded").raise_for_status()

    def test_real_requests(url):
        requests.get(f"{url}/requests").raise_for_status()

    def test_real_httpx(url):
        httpx.get(f"{url}/httpx").raise_for_status()

    def test_real_behind_a_spy():
        with mock.patch("shop.fetch", wraps=shop.fetch):
            shop.rate("spy")

    def test_real_after_a_handled_mock():
        with pytest.raises(TimeoutError):
            mock.Mock(side_effect=TimeoutError)()
        shop.rate("after")

    class Page:
        @shop.logged
        def wait(self):
            if note("page") == 1:
                raise TimeoutError("timed out")

    def test_real_in_the_suites_own_method():
        Page().wait()

    @pytest.mark.triage(category="transient")
    def test_real_by_its_marker():
        marked()
"""


def test_an_error_that_the_test_made_up_is_not_rerun_and_a_real_one_is(run_suite):
    run = run_suite({"shop.py": SHOP, "test_it.py": STAND_INS}, "-v")
    assert [name for name in run.failing if "fake" not in name] == []
    assert (len(run.failing), len(run.recovered)) == (12, 7)
    for name, test in run.failing.items():
        assert (test["category"], len(test["attempts"])) == ("TRANSIENT", 1), name
    for words in ("comes from a mock", "stand-in down()", "Record the VCR cassette again"):
        assert words in run.said


def test_a_rerun_gets_its_parameters_as_they_were_or_is_not_run(run_suite):
    suite = """
        import pytest
        from probe import reset, note

        @pytest.mark.parametrize("prices", [[-5], iter([-5])], ids=["list", "iterator"])
        def test_drained(prices, request):
            for price in iter(prices.pop, None) if prices == [-5] else prices:
                reset(request.node.name)
                assert price > 0

        @pytest.mark.parametrize("order", [{"item": "tea", "expect": [3]}])
        def test_changed(order):
            expected = order.pop("expect").pop()
            reset("changed", times=2)
            assert len(order["item"]) == expected

        @pytest.fixture(scope="module", params=[{"host": "db"}])
        def settings(request):
            request.param["link"] = note("connect")
            return request.param

        def test_shared(settings):
            reset("shared")

        def test_shared_is_whole(settings):
            reset("whole")
            assert settings == {"host": "db", "link": 1}
    """
    run = run_suite({"test_it.py": suite})
    assert {name: test["category"] for name, test in run.failing.items()} == {
        "test_drained[list]": "VALIDATION",
        "test_drained[iterator]": "TRANSIENT",
        "test_shared[settings0]": "TRANSIENT",
    }
    assert set(run.recovered) == {"test_changed[order0]", "test_shared_is_whole[settings0]"}
    assert "changed its parameters" in run.said


@dataclass
class Order:
    items: list

    @cached_property
    def size(self):
        return len(self.items)


@dataclass(slots=True)
class Counter:
    value: int = 0


def rows():
    return [{"id": n} for n in range(2 * WATCHED)]


@pytest.mark.parametrize(
    ("value", "use"),
    [
        (iter([1]), next),
        ((n for n in [1]), next),
        (itertools.count(), next),
        (io.BytesIO(b"rows"), io.BytesIO.read),
        (bytearray(b"rows"), bytearray.reverse),
        (Order(["tea"]), lambda order: order.items.pop()),
        (Order([]), lambda order: setattr(order, "paid", True)),
        (Counter(), lambda counter: setattr(counter, "value", 1)),
        (OrderedDict(a=1), OrderedDict.popitem),
        (mock.Mock(side_effect=[1, 2]), lambda fake: fake()),
        (rows(), lambda rows: rows[-1].clear()),
        ([Counter() for _ in rows()], lambda counters: setattr(counters[-1], "value", 1)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_change_that_cannot_be_undone_is_noticed(value, use):
    snapshot = ParameterSnapshot([value], [])
    use(value)
    assert not snapshot.can_restore()


def test_parameters_that_were_only_read_can_be_used_again():
    order, loop = Order(["tea"]), []
    loop.append(loop)
    values = [order, loop, threading.Lock(), iter([1]), logging.getLogger(), Order, range(3)]
    snapshots = ParameterSnapshot(values, []), ParameterSnapshot([rows()], [])
    assert order.size == 1
    assert [snapshot.can_restore() for snapshot in snapshots] == [True, True]


def test_plain_data_is_refilled_in_place():
    inner = {1}
    value = ({"a": inner, "b": 2}, [3, 4])
    snapshot = ParameterSnapshot([value], [])
    value[0].pop("a").clear()
    value[1].reverse()
    assert snapshot.can_restore()
    snapshot.restore()
    assert repr(value) == "({'a': {1}, 'b': 2}, [3, 4])"
    assert value[0]["a"] is inner


def test_a_rerun_that_fails_differently_is_told_with_both_errors(run_suite):
    suite = """
        from probe import reset
        rows = set()

        def test_leftover():
            assert "tea" not in rows, "tea is there"
            rows.add("tea")
            reset("announce")

        def test_mistake():
            reset("price")
            Decimal("1.5")
    """
    run = run_suite({"test_it.py": suite})
    plans = {cause["where"]: cause["fix_plan"]["text"] for cause in run.report["causes"]}
    for words in ("likely left something behind", "tea is there", "reset"):
        assert words in plans["test_it.py:5"]
    assert "left" not in plans["test_it.py:11"]


def test_editors_hear_of_the_attempt_that_counts_and_of_each_recovery(run_suite):
    conftest = """
        from probe import note

        def pytest_exception_interact(node, call):
            note(f"told {node.name} {call.excinfo.typename}")
    """
    suite = """
        import pytest
        from probe import reset, note, outage

        @pytest.fixture
        def page():
            yield
            note("told page closed")

        @pytest.fixture
        def leaky():
            yield
            raise ValueError("leak")

        def test_recovers():
            reset("recovers")

        def test_down():
            outage("down")

        def test_bug(page):
            assert 1 == 2

        def test_late_bug(leaky):
            reset("late")
    """
    run = run_suite({"conftest.py": conftest, "test_it.py": suite}, "-rP")
    assert [event[5:] for event in run.events if event.startswith("told")] == [
        "test_down ConnectionResetError",
        "test_bug AssertionError",
        "page closed",
        "test_late_bug ConnectionResetError",
        "test_late_bug ValueError",
    ]
    assert "Passed on attempt 2.\nAttempt 1 failed at probe.py:21: ConnectionResetE" in run.output
