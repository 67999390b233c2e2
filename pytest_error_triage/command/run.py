"""Run a command, rerun it after a transient failure, and keep its card."""

from __future__ import annotations

import os
import select
import shlex
import shutil
import signal
import stat
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.classify import Classifier, endings, meanings
from pytest_error_triage.classify.places import in_folder
from pytest_error_triage.classify.rulebook import UNRECOGNISED
from pytest_error_triage.command.process import CommandExit, Supervisor
from pytest_error_triage.config.settings import Settings
from pytest_error_triage.model import (
    Attempt,
    Card,
    Failure,
    Invocation,
    Record,
    Report,
    RunResults,
    Stop,
    Verdict,
    digest,
)
from pytest_error_triage.model.codec import masked
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.recording.recorder import Recorder
from pytest_error_triage.recording.suspects import suspected_upgrades
from pytest_error_triage.retry.clock import REAL
from pytest_error_triage.retry.policy import Policy
from pytest_error_triage.store.database import StoreError
from pytest_error_triage.store.store import Store
from pytest_error_triage.text.masking import Masker
from pytest_error_triage.text.phrases import duration, one_line

_SIGPIPE_STATUS = 141


class CommandResult(NamedTuple):
    #: The exit status of the last attempt.
    status: int
    report: Report
    #: This process was asked to stop.
    stopped: bool


class CommandRunner(NamedTuple):
    """Runs the commands of one project. Their output goes to this process's own streams."""

    root: Path
    settings: Settings
    mask: Masker
    #: None where no cards are kept.
    store: Store | None
    #: Gets each wait, and a store that cannot be written, as one line.
    warn: Callable[[str], object]

    def retry(self, card: Card) -> CommandResult:
        """Run a card's command again in its folder. Raise Refusal if that cannot be done."""
        if card.invocation.masked:
            raise Refusal(
                f"`{card.command}` held a secret, which is not stored. Run it again yourself with"
                " `error-triage run --`; a pass resolves the card."
            )
        folder = Path(os.path.normpath(self.root / card.invocation.cwd))
        return self.run(card.invocation.options, folder, card.nodeid)

    def run(self, argv: Sequence[str], cwd: Path, nodeid: str = "") -> CommandResult:
        """Run a command and update its card, which a retry names by its `nodeid`."""
        for word in argv:  # as in `env DB_PASSWORD=... make`
            self.mask.note(*word.partition("=")[::2])
        invocation = self._invocation(argv, cwd)
        supervisor = Supervisor()
        with supervisor.catching_signals():
            status, attempts, stop = self._attempts(supervisor, argv, cwd)
        record = Record(nodeid or _name(invocation), tuple(attempts), stop, "command")
        failed = any(attempt.failures for attempt in attempts)
        results = RunResults(invocation=invocation, passed={record.nodeid})
        if failed:
            results = self._with_upgrades(RunResults(invocation=invocation, records=[record]), argv)
        if self.store and attempts:
            self._keep(self.store, record, results, retry=bool(nodeid))
        rows = results._replace(records=_one_for_each_error(record) if failed else [])
        report = Recorder(self.root, None).plan([rows]).report._replace(tests=1)
        return CommandResult(status, report, bool(supervisor.stopped_by))

    def _with_upgrades(self, results: RunResults, argv: Sequence[str]) -> RunResults:
        """Where pytest cannot even start, compare the packages with those of its last green run."""
        [record] = results.records
        if not (self.store and record.verdict.error_type and _is_our_pytest(argv)):
            return results
        with suppress(Exception):  # a fault of ours must not take the place of the command's status
            return results._replace(suspects=suspected_upgrades(results, self.store, self.mask))
        return results

    def _keep(self, store: Store, record: Record, results: RunResults, *, retry: bool) -> None:
        """Update the command's card. A command that always passes leaves no state behind."""
        faults, has_card = [], False
        # Reading sets a damaged store aside, so that the writing gets a new one.
        try:
            has_card = bool(store.cards([record.id]))
        except StoreError as error:
            faults.append(error)
        try:
            if results.records or has_card:
                Recorder(self.root, store).record(results, "retry" if retry else "run")
        except StoreError as error:
            faults.append(error)
        if faults:
            self.warn(str(faults[0]))

    def _attempts(
        self, supervisor: Supervisor, argv: Sequence[str], cwd: Path
    ) -> tuple[int, list[Attempt], Stop | None]:
        policy = Policy(self.settings.retry, REAL._replace(sleep=supervisor.sleep))
        rewind = _input_rewinder()
        attempts: list[Attempt] = []
        waited = 0.0
        while True:
            try:
                ended = supervisor.run(argv, cwd)
            except OSError as error:
                what = self.mask(str(error.filename or argv[0]))
                hint = "; no shell is used, so give each argument by itself" if " " in what else ""
                raise Refusal(f"cannot run {what!r}: {error.strerror or error}{hint}") from None
            if supervisor.stopped_by:
                # What a command says as it is cut short is no verdict on it.
                return ended.status, attempts, Stop.INTERRUPTED
            failures = self._failures(ended, argv, self._folder(cwd)) if ended.status else ()
            if ended.cut_off and failures and _is_from_closed_pipe(ended, failures):
                return ended.status, attempts, Stop.INTERRUPTED
            attempts.append(Attempt(failures, ended.seconds, waited))
            decision = policy.decide(attempts)
            if decision is None or isinstance(decision, Stop):
                return ended.status, attempts, decision
            if ended.signal or ended.cut_off:
                return ended.status, attempts, Stop.INTERRUPTED
            if rewind is None:  # with only the rest of its input, it could pass and do nothing
                return ended.status, attempts, Stop.PIPED_INPUT
            waited = decision
            self.warn(
                f"{one_line(failures[0].verdict.cause)}; attempt {len(attempts) + 1}"
                f" of {policy.retry.max_retries + 1} in {duration(waited)}"
            )
            policy.wait(waited)
            if supervisor.stopped_by:
                return 128 + supervisor.stopped_by, attempts, Stop.INTERRUPTED
            rewind()

    def _failures(
        self, ended: CommandExit, argv: Sequence[str], folder: str
    ) -> tuple[Failure, ...]:
        classifier = Classifier.from_settings(self.settings)
        locate = partial(in_folder, root=self.root, folder=folder)
        try:
            found = ended.transcript.failures(classifier, self.root, locate, argv)
            found = _with_crash(found, ended) or (_unexplained(ended, "printed nothing"),)
        except Exception as fault:
            # A fault of ours must not take the place of the command's status.
            self.warn(f"cannot read the command's output: {fault!r}")
            found = (_unexplained(ended, "its output could not be read"),)
        return masked(found, self.mask)

    def _invocation(self, argv: Sequence[str], cwd: Path) -> Invocation:
        options = []
        for previous, argument in zip(("", *argv), argv, strict=False):
            # Often only the program and the option before it show that an argument is a secret.
            context = f"{Path(argv[0]).name} {previous if previous.startswith('-') else '--'} "
            whole = self.mask(context + argument)
            options.append(
                self.mask(whole.removeprefix(context) if whole.startswith(context) else argument)
            )
        return Invocation(
            options=tuple(options),
            cwd=self._folder(cwd),
            rootdir=str(self.root),
            masked=options != list(argv),
        )

    def _folder(self, cwd: Path) -> str:
        return cwd.relative_to(self.root).as_posix() if cwd.is_relative_to(self.root) else str(cwd)


def _is_from_closed_pipe(ended: CommandExit, failures: Sequence[Failure]) -> bool:
    """Tell whether SIGPIPE or a broken pipe ended the command, as under `| head`."""
    return ended.status == _SIGPIPE_STATUS or meanings.is_lost_connection(failures[0].verdict)


def _is_our_pytest(argv: Sequence[str]) -> bool:
    """Tell whether a command runs pytest in this environment, whose packages can be read."""
    program = Path(shutil.which(argv[0]) or argv[0])
    is_pytest = program.stem == "pytest" or list(argv[1:3]) == ["-m", "pytest"]
    return is_pytest and program.parent == Path(sys.executable).parent


def _with_crash(found: tuple[Failure, ...], ended: CommandExit) -> tuple[Failure, ...]:
    """A crash is the cause, unless the command has itself said what went wrong."""
    name = signal.Signals(ended.signal).name if ended.signal in [*signal.Signals] else ""
    is_explained = any(not meanings.is_unrecognised(failure.verdict) for failure in found)
    if is_explained or not endings.is_crash_signal(name):
        return found
    crash = endings.crashed(name, "before it could exit")
    return (found[0]._replace(verdict=crash),) if found else (Failure("call", crash),)


def _unexplained(ended: CommandExit, why: str) -> Failure:
    how = f"signal {ended.signal}" if ended.signal else f"exit status {ended.status}"
    cause = f"ended with {how}, and {why}"
    step = "Run the command with its verbose option, to see why it fails."
    return Failure("call", Verdict(UNRECOGNISED.category, UNRECOGNISED.id, how, cause, step))


def _input_rewinder() -> Callable[[], object] | None:
    """Return a function that gives each attempt the same input, or None if nothing can."""
    try:
        mode = os.fstat(0).st_mode
        if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
            return (lambda: None) if _input_has_ended() else None
        start = os.lseek(0, 0, os.SEEK_CUR)
    except OSError:
        return lambda: None
    return lambda: os.lseek(0, start, os.SEEK_SET)


def _input_has_ended() -> bool:
    """Tell, without reading it, whether the pipe is empty and closed, as CI services leave it."""
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        try:
            _winapi.PeekNamedPipe(msvcrt.get_osfhandle(0))
        except BrokenPipeError:
            return True
        return False
    import fcntl
    import termios

    is_ready = bool(select.select([0], [], [], 0)[0])
    bytes_waiting = fcntl.ioctl(0, termios.FIONREAD, bytes(4))
    return is_ready and not any(bytes_waiting)


def _one_for_each_error(record: Record) -> list[Record]:
    """Split the record, so that each of a compiler's errors has its own row in the report."""
    *earlier, last = record.attempts
    alone = (last._replace(failures=(failure,)) for failure in last.failures)
    return [record._replace(attempts=(*earlier, attempt)) for attempt in alone] or [record]


def _name(invocation: Invocation) -> str:
    """Make the card's node id, the same whenever the same command runs in the same folder."""
    # Stored cards have this name, so it does not follow how we quote for a shell.
    line = (subprocess.list2cmdline if os.name == "nt" else shlex.join)(invocation.options)
    if (short := one_line(line, 160)) != line:
        line = f"{short} ({digest(line)})"
    return line if invocation.cwd == "." else f"{line} (in {invocation.cwd})"
