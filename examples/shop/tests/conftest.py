"""The addresses of the shop's services, on loopback."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def service():
    """A process of its own stands for a real service. A server in a thread would be a fake."""
    command = [sys.executable, Path(__file__).with_name("services.py")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield f"http://127.0.0.1:{server.stdout.readline().strip()}"
        server.terminate()


@pytest.fixture(scope="session")
def warehouse():
    """The warehouse's port is reserved, but the service never comes up."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"
