"""Listen on loopback, and serve the live page until the command is interrupted."""

from __future__ import annotations

import logging
import secrets
import socket
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from waitress.server import create_server

from pytest_error_triage.cards.project import Project
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.web.app import LOOPBACK, create_app
from pytest_error_triage.web.jobs import Jobs

#: It is the same at each start, so that an open tab finds a restarted server.
USUAL_PORT = 8642


def serve(
    project: Project, port: int | None, options: Sequence[str], ready: Callable[[str], object]
) -> None:
    """Call `ready` with the page's address. `options` go to each command that the page starts."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    with _listen(port) as listener, closing(Jobs(options, project.mask)) as jobs:
        port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
        app = create_app(project, jobs, port, token)
        server = create_server(app, sockets=[listener])
        ready(f"http://{LOOPBACK}:{port}/?token={token}")
        server.run()


def _listen(port: int | None) -> socket.socket:
    if port is None:
        with suppress(OSError):
            return socket.create_server((LOOPBACK, USUAL_PORT))
    try:
        return socket.create_server((LOOPBACK, port or 0))
    except (OSError, OverflowError) as error:
        raise Refusal(
            f"cannot listen on port {port}: {error}; --port 0 picks a free one"
        ) from error
