"""Tests that fail with an error hidden somewhere. The start of a name says what must happen.

bug: the cause is the bug in shop.py. rerun: it recovers from the outage in shop.py.
own: the test's own failure stands, and it is not rerun.
"""

import asyncio
import ctypes
import gc
import logging
import multiprocessing
import queue
import socket
import subprocess
import sys
import threading
import traceback
import unittest
import warnings
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from unittest import mock

import driver
import pytest
import requests
from click.testing import CliRunner

import shop

client = shop.app.test_client()
TOOL = [sys.executable, "shop.py"]


def in_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


# Responses


def test_bug_behind_a_status():
    assert client.get("/bug").status_code == 200


def test_bug_behind_a_body():
    response = client.get("/bug")
    assert response.json["price"] == 3


def test_bug_behind_a_check_that_is_below_500():
    assert client.get("/bug").status_code < 500


def test_bug_behind_a_request_that_sends_500():
    assert client.get("/bug", query_string={"amount": 500}).status_code == 200


def test_bug_behind_a_status_with_a_message():
    status = client.get("/bug").status_code
    assert status == 200, "the page is broken"


def test_bug_beside_an_outage_in_another_request():
    responses = [client.get("/bug"), client.get("/remote/beside")]
    assert [response.status_code for response in responses] == [200, 200]


@pytest.fixture
def page():
    return client.get("/bug")


def test_bug_in_a_fixtures_request(page):
    assert page.status_code == 200


class Pages(unittest.TestCase):
    def test_bug_behind_assert_equal(self):
        self.response = client.get("/bug")
        self.assertEqual(self.response.status_code, 200)  # noqa: PT009


def test_bug_that_a_server_prints_after_its_answer():
    with socket.create_server(("127.0.0.1", 0)) as port:
        subprocess.Popen(
            [sys.executable, "server.py", str(port.fileno())], pass_fds=[port.fileno()]
        )
        requests.get(f"http://127.0.0.1:{port.getsockname()[1]}/").raise_for_status()


def test_rerun_when_the_framework_answered_500():
    assert client.get("/remote/framework").status_code == 200


def test_rerun_when_a_handler_answered_503():
    assert client.get("/handled/handler").status_code == 200


def test_own_500_beside_an_outage_that_was_got_over():
    assert client.get("/silent/over").status_code == 200


def test_own_500_after_another_requests_outage():
    client.get("/remote/other")
    assert client.get("/silent/after").status_code == 200


def test_own_check_of_an_expected_500():
    response = client.get("/bug")
    assert response.status_code == 500
    assert response.mimetype == "application/json"


def test_own_expectation_of_another_5xx():
    assert client.get("/remote/expected").status_code == 503


def test_own_expectation_of_another_5xx_in_unittest():
    status = client.get("/remote/unittest").status_code
    unittest.TestCase().assertEqual(status, HTTPStatus.SERVICE_UNAVAILABLE)  # noqa: PT009


def test_own_number_that_is_no_status():
    client.get("/remote/number")
    assert 500 * shop.count("total") == 1000


def test_own_first_half_of_an_assertion():
    response = client.get("/remote/half")
    assert shop.count("first half") == 2 and response.status_code == 200  # noqa: PT018


def test_own_missing_name():
    response = client.get("/bug")
    assert response.status_code == OK  # noqa: F821


SPENT = mock.Mock(side_effect=[ConnectionResetError(104, "Connection reset by peer"), 3])


def test_mocked_outage_behind_a_500(monkeypatch):
    monkeypatch.setattr(shop, "fetch", SPENT)
    assert client.get("/remote/mock").status_code == 200


# Work beside the test


def test_bug_in_a_thread_behind_an_empty_queue():
    answers = queue.Queue()
    in_thread(lambda: answers.put(shop.price()))
    answers.get(timeout=0.01)


def test_bug_in_a_thread_behind_a_wrong_value():
    answers = []
    in_thread(lambda: answers.append(shop.price()))
    assert answers == [3]


@pytest.fixture
def ready():
    ready = threading.Event()
    in_thread(lambda: (shop.price(), ready.set()))
    return ready


def test_bug_in_a_fixtures_thread(ready):
    assert ready.wait(0.01)


def test_bug_in_a_thread_behind_the_tests_own_deadline():
    in_thread(shop.price)
    pytest.fail("the job never finished")


def test_bug_that_a_worker_logged():
    worker = shop.Worker(queue.Queue())
    in_thread(worker.work)
    worker.answers.get(timeout=0.01)


def test_bug_in_a_pool():
    answers = queue.Queue()
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(lambda: answers.put(shop.price()))]
    assert answers.get(timeout=0.01) == len(jobs)


def test_bug_in_a_task_that_an_object_keeps():
    async def main():
        worker = shop.Worker(asyncio.Queue())
        worker.task = asyncio.create_task(worker.serve())
        await asyncio.wait_for(worker.answers.get(), 0.01)

    asyncio.run(main())


def test_slow_once_while_an_earlier_tests_task_is_collected():
    gc.collect()
    if shop.count("slow") == 1:
        raise TimeoutError("timed out")


def test_bug_in_a_process():
    process = multiprocessing.get_context("spawn").Process(target=shop.price)
    process.start()
    process.join()
    assert process.exitcode == 0


def test_bug_for_the_excepthook():
    form = shop.Form()
    shop.emit(form.save)
    assert form.saved


def test_bug_that_could_not_be_raised():
    form = shop.Form()
    ctypes.CFUNCTYPE(None)(form.save)()
    assert form.saved


@pytest.mark.filterwarnings("error")
def test_bug_in_a_thread_when_warnings_are_errors():
    in_thread(shop.price)


def test_rerun_when_the_producer_lost_its_connection():
    answers = queue.Queue()
    in_thread(lambda: answers.put(shop.fetch("producer")))
    assert answers.get(timeout=0.01) == 3


def test_own_empty_queue_beside_another_threads_outage():
    in_thread(lambda: shop.fetch("unrelated"))
    answers = queue.Queue()
    if shop.count("queue") > 1:
        answers.put(3)
    answers.get(timeout=0.01)


def test_own_wrong_value_that_a_threads_outage_may_explain():
    answers = []
    in_thread(lambda: answers.append(shop.fetch("value")))
    assert answers == [3]


def test_own_wrong_value_beside_a_logged_bug():
    try:
        shop.price()
    except KeyError:
        logging.error("no price: %s", traceback.format_exc())
    assert shop.count("logged") == 2


# Commands


def test_bug_on_inherited_stderr():
    subprocess.run([*TOOL, "bug"], check=True)


def test_bug_behind_a_bare_exit_status():
    assert subprocess.call([sys.executable, "shop.py", "bug"]) == 0


def test_bug_in_a_result():
    assert subprocess.run([*TOOL, "bug"], capture_output=True).returncode == 0


def test_bug_that_communicate_returned():
    process = subprocess.Popen([*TOOL, "bug"], stderr=subprocess.PIPE)
    _, _printed = process.communicate()
    assert process.returncode == 0


def test_bug_behind_missing_output():
    result = CliRunner().invoke(shop.cli, ["bug"])
    assert "3" in result.output


def test_rerun_when_a_command_lost_its_connection():
    subprocess.run([*TOOL, "command"], check=True)


def test_rerun_when_click_exited_for_an_outage():
    result = CliRunner().invoke(shop.cli, ["click"])
    assert result.exit_code == 0


def test_own_exit_after_another_commands_outage():
    subprocess.run([*TOOL, "earlier"])
    subprocess.run([sys.executable, "-Sc", "raise SystemExit(1)"], check=True)


def test_own_check_of_an_expected_exit():
    result = CliRunner().invoke(shop.cli, ["expected exit"])
    assert result.exit_code == 1
    assert "try later" in result.output


@pytest.fixture(scope="module")
def address():
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        subprocess.run([*TOOL, "bug"])
        yield port.getsockname()


def test_passes_while_the_server_crashes(address):
    pass


def test_bug_that_crashed_a_shared_server_earlier(address):
    socket.create_connection(address)


# A connection that tests share


@pytest.fixture(scope="module")
def database():
    return driver.Connection()


def test_lost_in_the_outage(database):
    database.execute(server_stops=True)


def test_lost_after_the_outage(database):
    database.execute()


def test_own_use_of_a_connection_that_it_closed():
    database = driver.Connection()
    database.closed = True
    database.execute()


# Blocks


def test_rerun_when_an_outage_cut_a_warning_short():
    with pytest.warns(DeprecationWarning, match="old"):  # noqa: PT031
        shop.fetch("warns")
        warnings.warn("old", DeprecationWarning, stacklevel=1)


def test_own_missing_warning_inside_a_handler():
    try:
        shop.fetch("in a handler")
    except OSError:
        with pytest.warns(DeprecationWarning, match="old"):
            pass


def test_bug_in_a_soft_block(check):
    with check:
        shop.price()


def test_bug_behind_a_soft_check_of_a_status(check):
    check.equal(client.get("/bug").status_code, 200)


def test_rerun_when_a_soft_block_met_an_outage(check):
    with check:
        shop.fetch("soft")


def test_own_soft_check_after_an_outage(check):
    with check:
        shop.fetch("soft first")
    check.equal(shop.count("soft second"), 2)


def test_passes_with_the_hooks_that_pytest_left():
    hooks = (
        sys.excepthook,
        sys.unraisablehook,
        threading.excepthook,
        logging.getLogRecordFactory(),
    )
    assert "triage" not in repr([hooks, logging.root.handlers])
