"""Hold what all the parts of one pytest process share."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import pytest

from pytest_error_triage.classify import Classifier
from pytest_error_triage.config.load import load_settings
from pytest_error_triage.config.settings import Settings, SettingsError
from pytest_error_triage.journal.writer import Journal
from pytest_error_triage.model import Attempt, Record
from pytest_error_triage.model.codec import masked
from pytest_error_triage.retry.clock import REAL
from pytest_error_triage.retry.policy import Policy
from pytest_error_triage.runner import private
from pytest_error_triage.runner.faults import Faults
from pytest_error_triage.runner.hidden import HiddenErrors
from pytest_error_triage.store.store import Store
from pytest_error_triage.text.masking import Masker
from pytest_error_triage.text.phrases import duration, one_line

#: The options with which pytest runs no test.
_ONLY_LOOKING = (
    *("collectonly", "setuponly", "setupplan", "markers"),
    *("showfixtures", "show_fixtures_per_test", "cacheshow"),
)


class Run:
    def __init__(self, config: pytest.Config, options: argparse.Namespace) -> None:
        """Read the settings. A mistake in them is a usage error, before any test runs."""
        self.config = config
        self.options = options
        self.root = config.rootpath
        self.mask = Masker(os.environ)
        self.faults = Faults()
        self.journal = Journal()
        #: This process runs tests for an xdist controller.
        self.is_worker = private.is_worker(config)
        self._names: dict[str, str] = {}
        #: Each function that has masked records, with the number of secrets that it knew.
        self._masks: list[tuple[int, Callable[[str], str]]] = [(-1, self.mask)]
        _watch_environment(self.mask, config)
        self._started = REAL.now()
        #: False in the runs that `diagnose` and `fix` start.
        self.reruns = True
        #: Collectors that needed a rerun and then passed, for which pytest logs no failure.
        self.recovered_imports: list[Record] = []
        named = options.triage_config
        self.settings_file: Path | None = config.invocation_params.dir / named if named else None
        try:
            settings = load_settings(self.root, self.settings_file)
        except SettingsError as error:
            raise pytest.UsageError(str(error)) from None
        flags = options.triage_retries, options.triage_delay, options.triage_budget
        self.settings: Settings = settings._replace(retry=settings.retry.overridden(*flags))
        self.policy = Policy(self.settings.retry)
        if seconds := _session_timeout(config, options):
            self.policy.deadline = self._started + seconds
        self.classifier = Classifier.from_settings(settings)
        self.hidden = HiddenErrors(config, self.classifier, settings)

    @property
    def runs_tests(self) -> bool:
        """Tell whether tests are to be run, and not only listed or planned."""
        return not any(getattr(self.options, name, False) for name in _ONLY_LOOKING)

    @cached_property
    def store(self) -> Store | None:
        """Give the store, or None under --triage-state=off."""
        named = self.options.triage_state
        if named and named.lower() == "off":
            return None
        return Store(self.path(named) if named else self.root / ".triage")

    def path(self, name: str) -> Path:
        return flag_path(self.config, name)

    def relative(self, path: Path) -> str:
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    def name_of(self, nodeid: str) -> str:
        """Give the name under which a test is recorded: with no secret, and no group of xdist's."""
        name = self._names.get(nodeid)
        if name is None:
            name = nodeid
            if "@" in name and self._has_groups():
                suffixed = name.rfind("@") > max(name.rfind("]"), name.rfind("::"))
                name = name.rpartition("@")[0] if suffixed else name
            # It is kept, so that a secret which is learnt later cannot change it in mid-run.
            name = self._names[nodeid] = self.mask.nodeid(name)
        return name

    def _has_groups(self) -> bool:
        options = vars(self.options)
        return options.get("dist") == "loadgroup" or bool(options.get("loadgroup"))

    def seconds(self) -> float:
        """Tell how long the run has lasted."""
        return REAL.now() - self._started

    def learn_secrets(self) -> None:
        """Mask what the environment holds now, also where a test has replaced `os.environ`."""
        with self.faults.guard("reading the environment"):
            self.mask.learn(os.environ)

    def masked(self, record: Record) -> Record:
        """Mask a record with the secrets that are known so far."""
        self.learn_secrets()
        known = len(self.mask.known())
        if known != self._masks[-1][0]:
            # Many failures have the same words, so each text is masked once.
            self._masks.append((known, lru_cache(maxsize=256)(self.mask)))
        return masked(record, self._masks[-1][1])

    def masked_again(self, records: Sequence[Record]) -> Sequence[Record]:
        """Mask records anew, if a secret has become known since the first was masked."""
        self.learn_secrets()
        if len(self._masks) == 1 or self._masks[1][0] == len(self.mask.known()):
            return records
        return [self.masked(record) for record in records]

    def add_record(self, record: Record) -> None:
        self.journal.add_value("record", self.masked(record))

    def wait(self, seconds: float, nodeid: str, attempt: Attempt) -> None:
        """Wait after a failed attempt, and say so."""
        if seconds and attempt.failure and getattr(self.options, "verbose", 0) > -2:
            with self.faults.guard("the terminal"):
                what = f"{nodeid.rpartition('::')[2]}: {attempt.failure.verdict.cause}"
                self.say(f"triage: waiting {duration(seconds)} to rerun {what}", width=79)
        self.journal.add("phase", "wait")
        self.policy.wait(seconds)

    def print_warnings(self) -> None:
        warnings = self.faults.warnings
        while warnings:
            with suppress(OSError, ValueError):  # the terminal is gone, full or closed
                self.say(f"triage: warning: {warnings.pop(next(iter(warnings)))}")

    def say(self, message: str, width: int = 1000) -> None:
        """Print a line now. A worker has no terminal of its own, but shares standard error."""
        line = one_line(self.mask(message), width)
        reporter = self.config.pluginmanager.getplugin("terminalreporter")
        with private.uncaptured(self.config):
            if reporter is None or self.is_worker:
                print(f"\n{line}" if reporter else line, file=sys.stderr, flush=True)
                return
            reporter.ensure_newline()
            writer = self.config.get_terminal_writer()
            if writer.width_of_current_line:
                writer.line()
            writer.line(line, yellow=True)
            writer.flush()


def _watch_environment(mask: Masker, config: pytest.Config) -> None:
    """Learn of every variable as it is set, since a test may take it out again at once."""
    notes = [mask.note]

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "os.putenv" and notes:
            notes[0](*arguments)

    sys.addaudithook(audit)
    config.add_cleanup(notes.clear)  # an audit hook cannot be taken away


def flag_path(config: pytest.Config, name: str) -> Path:
    """Resolve a flag's value as pytest resolves that of --junitxml."""
    return config.invocation_params.dir / Path(os.path.expandvars(name)).expanduser()


def _session_timeout(config: pytest.Config, options: argparse.Namespace) -> float:
    """Give pytest-timeout's limit on the whole run in seconds, or 0."""
    try:
        given = getattr(options, "session_timeout", None)
        return float((config.getini("session_timeout") if given is None else given) or 0)
    except ValueError:  # that plugin is not loaded, or will refuse the value itself
        return 0
