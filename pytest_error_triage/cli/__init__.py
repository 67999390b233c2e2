"""The `error-triage` command. Each subcommand is a module with `configure` and `run`."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from pytest_error_triage.config.settings import SettingsError
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.store.database import StoreError
from pytest_error_triage.text.phrases import plain

COMMANDS = {
    "list": "list the open cards",
    "explain": "say what happened, and why it was classified so",
    "guide": "give the steps that resolve a card",
    "retry": "run the tests of some cards again",
    "skip": "set a card aside until its error changes",
    "delete": "remove cards",
    "review": "walk through the open cards",
    "diagnose": "find out whether a test is broken, flaky or dependent on order",
    "flaky": "rank tests by how often they needed a rerun",
    "report": "show the last run's report again",
    "fix": "repair what can be repaired safely",
    "brief": "print what an external fixer is told about a card",
    "junit": "triage and merge JUnit files from any test runner",
    "run": "run any command, and rerun it after a transient failure",
    "classify": "classify the text of an error",
    "rules": "list the rules in force",
}


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    args = _parse(sys.argv[1:] if argv is None else argv)
    try:
        status: int = args.run(args)
        sys.stdout.flush()
    except (Refusal, SettingsError, StoreError) as error:
        print(f"error-triage: {plain(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("error-triage: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Keep Python's last flush quiet too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return status


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"error-triage {version('pytest-error-triage')}")
        parser.exit()


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="error-triage",
        description="Act on the failures that `pytest --triage` recorded.",
        epilog="Exit status: 0 done, 1 something is left failing, 2 bad usage, settings or input.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary}.")
        # Only the command that is asked for is imported.
        if argv and argv[0] == name:
            module = import_module(f"{__name__}.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
            add = command.add_argument_group("project").add_argument
            add("--state", "--triage-state", metavar="DIR", help="where the cards are kept")
            add("--config", "--triage-config", metavar="FILE", type=Path, help="the settings file")
    return parser.parse_args(argv)
