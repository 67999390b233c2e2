"""`error-triage serve`."""

from __future__ import annotations

import argparse
import threading
import webbrowser

from pytest_error_triage.cli.project import CliProject
from pytest_error_triage.config.flags import whole_number
from pytest_error_triage.model.errors import Refusal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=whole_number, metavar="N", help="0 picks a free one")
    parser.add_argument("--no-open", action="store_true", help="do not open the browser")


def run(args: argparse.Namespace) -> int:
    try:
        from pytest_error_triage.web.server import serve
    except ModuleNotFoundError as error:
        raise Refusal("serve needs an extra: pip install 'pytest-error-triage[web]'") from error

    def ready(address: str) -> None:
        print(address)
        print("Anyone with this address can run the tests. Ctrl-C stops the server.", flush=True)
        if not args.no_open:
            # Opening a text browser does not return until that is closed.
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    given = {"--state": args.state, "--config": args.config}
    options = [f"{flag}={value}" for flag, value in given.items() if value]
    serve(CliProject(args), args.port, options, ready)
    return 0
