import subprocess
import sys
from typing import NamedTuple

import pytest


class Server(NamedTuple):
    process: subprocess.Popen
    address: str


@pytest.fixture
def serve(pytester):
    """Start `error-triage serve` in the project's folder."""
    started = []

    def serve(*options):
        command = [sys.executable, "-m", "pytest_error_triage", "serve"]
        process = subprocess.Popen(
            [*command, *(options or ["--port=0", "--no-open"])], stdout=subprocess.PIPE, text=True
        )
        started.append(process)
        return Server(process, process.stdout.readline().strip())

    yield serve
    for process in started:
        process.terminate()
        process.communicate(timeout=30)
