"""The `error-triage` command. Each subcommand is a module with `configure` and `run`."""

from __future__ import annotations

import gc
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from pytest_error_triage.cli.arguments import parse
from pytest_error_triage.cli.streams import forgiving_streams, warn
from pytest_error_triage.config.settings import SettingsError
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.store.database import StoreError


class _Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP, whose number is the argument. It gets the same cleanup as Ctrl-C."""


def main(argv: Sequence[str] | None = None) -> int:
    # Syntax trees and cards are many small objects that stay alive, and are in no cycles.
    gc.set_threshold(50_000)
    with forgiving_streams() as lost_output, _cleanup_on_termination():
        try:
            args = parse(sys.argv[1:] if argv is None else argv)
            status: int = args.run(args)
            # Nothing may take the place of the status of a command that `run` has run.
            if (error := lost_output()) and args.subcommand != "run":
                warn(f"cannot write the output: {error.strerror}")
                return status or 2
            return status
        except (Refusal, SettingsError, StoreError, OSError) as error:
            warn(str(error))
            return 2
        except KeyboardInterrupt as stop:
            warn("interrupted")
            return 128 + int(stop.args[0] if isinstance(stop, _Terminated) else signal.SIGINT)


@contextmanager
def _cleanup_on_termination() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into an exception, so that children and scratch copies go too."""
    received: list[int] = []

    def terminate(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # `timeout` sends two, and the second must not stop the cleanup
            raise _Terminated(number)

    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    with ExitStack() as stack:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) is signal.SIG_DFL:  # under nohup, it stays ignored
                stack.callback(signal.signal, number, signal.signal(number, terminate))
        yield
