"""What all the parts of one pytest process share.

Until something fails, a run loads little more than this. The rest is behind `engine`.
"""

from __future__ import annotations

import argparse
import os
import sys
import time
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_error_triage.config.flags import SETTINGS_FILES
from pytest_error_triage.runner import environment, private
from pytest_error_triage.runner.faults import Faults
from pytest_error_triage.runner.unpatched import Unpatched
from pytest_error_triage.text.masking import Masker
from pytest_error_triage.text.phrases import one_line

if TYPE_CHECKING:
    from pytest_error_triage.model import Record
    from pytest_error_triage.runner.attempts import Attempts
    from pytest_error_triage.runner.engine import Engine
    from pytest_error_triage.runner.fitting import Triage

    #: A record as it is, or in the plain builtins that xdist can send.
    Parcel = Record | dict[str, Any]

#: The attribute of a pytest report on which a record travels, also between processes.
RECORD = "error_triage"
#: Where a test keeps its `triage` fixture. A module that the test loads could be loaded twice.
FITTING: pytest.StashKey[Triage] = pytest.StashKey()


class Run:
    def __init__(self, config: pytest.Config, options: argparse.Namespace) -> None:
        self.config = config
        self.options = options
        self.root = config.rootpath
        self.unpatched = Unpatched()
        self.mask = Masker(os.environ)
        self.faults = Faults()
        # Kept here, where neither mock.patch nor freezegun looks for it.
        self._now = time.monotonic
        self._started = self._now()
        #: False in the runs that `diagnose` and `fix` start.
        self.reruns = True
        #: Collectors that needed a rerun and then passed, for which pytest logs no failure.
        self.recovered: list[Record] = []
        #: The engine, if anything has needed it.
        self.loaded: Engine | None = None
        if options.triage_config or any(os.path.lexists(self.root / n) for n in SETTINGS_FILES):
            # A mistake in the settings is a usage error before any test runs.
            self.loaded = self._load_engine(read_settings=True)
        config.add_cleanup(environment.watch(self.mask))

    @property
    def engine(self) -> Engine:
        self.loaded = self.loaded or self._load_engine(read_settings=False)
        return self.loaded

    def _load_engine(self, *, read_settings: bool) -> Engine:
        with self.unpatched():
            from pytest_error_triage.runner.engine import Engine

        return Engine(self, read_settings=read_settings)

    @cached_property
    def attempts_at(self) -> Callable[[pytest.Item], Attempts]:
        with self.unpatched():
            from pytest_error_triage.runner.attempts import Attempts

        return partial(Attempts, self.engine)

    def seconds(self) -> float:
        """How long the run has lasted."""
        return self._now() - self._started

    def relative(self, path: Path) -> str:
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    def warn(self) -> None:
        warnings = self.faults.warnings
        while warnings:
            self.say(f"triage: warning: {warnings.pop(next(iter(warnings)))}")

    def say(self, message: str, *, clip: bool = False) -> None:
        """Print a line now. A worker has no terminal of its own, but shares standard error."""
        line = one_line(self.mask(message), 79 if clip else 1000)
        reporter = self.config.pluginmanager.getplugin("terminalreporter")
        with private.uncaptured(self.config):
            if reporter is None or hasattr(self.config, "workerinput"):
                print("\n" * (reporter is not None) + line, file=sys.stderr, flush=True)
                return
            reporter.ensure_newline()
            writer = self.config.get_terminal_writer()
            if writer.width_of_current_line:
                writer.line()
            writer.line(line, yellow=True)
            writer.flush()


def worker_of(report: Any) -> str:
    """The xdist worker that sent a report, if one did."""
    return str(report.node.gateway.id) if hasattr(vars(report).get("node"), "gateway") else ""
