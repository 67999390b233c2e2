"""`error-triage serve`, as a command."""

import re
import signal
import socket
import sys
import time
from urllib.request import urlopen

import pytest

from pytest_error_triage.cli import main


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT and a shell script")
def test_it_prints_its_address_first_opens_it_and_stops_on_ctrl_c(pytester, serve, monkeypatch):
    browser, opened = pytester.path / "browser", pytester.path / "opened"
    browser.write_text('#!/bin/sh\necho "$1" >draft && mv draft opened\n')
    browser.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(browser))
    process, address = serve("--port=0")
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}", address)
    with urlopen(address) as page:
        assert b"No open cards" in page.read()
    deadline = time.monotonic() + 30
    while not opened.exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    assert opened.read_text().strip() == address
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 0
    assert not (pytester.path / ".triage").exists()


def test_a_port_that_is_taken_is_refused(pytester, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["serve", "--no-open", f"--port={port}"]) == 2
    assert f"cannot listen on port {port}" in capsys.readouterr().err


def test_without_the_extra_it_says_in_one_line_what_to_install(capsys, monkeypatch):
    monkeypatch.delitem(sys.modules, "pytest_error_triage.web.server", raising=False)
    monkeypatch.setitem(sys.modules, "waitress.server", None)
    assert main(["serve"]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert line.endswith("pip install 'pytest-error-triage[web]'")
