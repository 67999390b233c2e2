"""`error-triage run`: run any command, and rerun it only after a transient failure."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pytest_error_triage.classify import Classifier
from pytest_error_triage.classify.places import JVM_FOLDERS, relocated
from pytest_error_triage.classify.rulebook import UNRECOGNISED
from pytest_error_triage.cli import outputs
from pytest_error_triage.cli.project import Project
from pytest_error_triage.command.process import Ending, Supervisor
from pytest_error_triage.config.flags import seconds, whole_number
from pytest_error_triage.config.settings import Retry
from pytest_error_triage.model import (
    Attempt,
    Card,
    Failure,
    Invocation,
    Record,
    Report,
    Stop,
    Verdict,
    digest,
)
from pytest_error_triage.model.codec import masked
from pytest_error_triage.model.errors import Refusal
from pytest_error_triage.plan import build_report
from pytest_error_triage.report.files import write_report
from pytest_error_triage.retry.clock import REAL
from pytest_error_triage.retry.policy import Policy
from pytest_error_triage.store.database import StoreError
from pytest_error_triage.text.phrases import command_line, duration, one_line


class Outcome(NamedTuple):
    status: int
    report: Report
    #: This process was asked to stop.
    stopped: bool


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTION...] -- COMMAND..."
    add = parser.add_argument
    add("--retries", "--triage-retries", metavar="N", type=whole_number, help="reruns at most")
    add("--delay", "--triage-delay", metavar="S", type=seconds, help="the first wait, in seconds")
    add("--budget", "--triage-budget", metavar="S", type=seconds, help="all waits, in seconds")
    outputs.add_options(parser)
    add("command", metavar="COMMAND", nargs=argparse.REMAINDER, help="run without a shell")


def run(args: argparse.Namespace) -> int:
    argv = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not argv:
        raise Refusal("no command to run; give one after --, as in `error-triage run -- npm test`")
    project = Project(args)
    retry = project.settings.retry.overridden(args.retries, args.delay, args.budget)
    outcome = execute(project, argv, Path.cwd(), retry, verbosity=args.verbose)
    # From here on, nothing may take the place of the command's own status.
    try:
        if args.report:
            write_report(args.report, outcome.report)
    except OSError as error:
        outputs.warn(f"{args.report}: cannot write the file: {error.strerror or error}")
    if outcome.report.records:
        try:
            outputs.publish(outcome.report, project.root)
            sys.stdout.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return outcome.status


def retry_card(project: Project, card: Card) -> bool:
    """Run a command's card again, and say whether it passed."""
    invocation = card.invocation
    if invocation.masked:
        outputs.warn(
            f"`{card.command}` held a secret, which is not stored. Run it again yourself with"
            " `error-triage run --`; a pass resolves the card."
        )
        return False
    folder = Path(os.path.normpath(project.root / invocation.cwd))
    try:
        outcome = execute(project, invocation.options, folder, project.settings.retry, card)
    except Refusal as refusal:
        outputs.warn(str(refusal))
        return False
    if outcome.stopped:
        raise KeyboardInterrupt
    return outcome.status == 0


def execute(
    project: Project,
    argv: Sequence[str],
    cwd: Path,
    retry: Retry,
    card: Card | None = None,
    verbosity: int = 0,
) -> Outcome:
    """Run a command with triage, update its card, and print the report on standard error."""
    for word in argv:  # as in `env DB_PASSWORD=... make`
        project.mask.note(*word.partition("=")[::2])
    invocation = _invocation(project, argv, cwd)
    name = card.nodeid if card else _name(invocation)
    supervisor = Supervisor()
    with supervisor.catching_signals():
        status, attempts, stop = _attempts(project, supervisor, argv, cwd, retry)
    record = Record(name, tuple(attempts), stop, "command")
    records = [record] if any(attempt.failures for attempt in attempts) else []

    def report_of(found: Sequence[Record]) -> Report:
        return build_report(found, root=project.root, invocation=invocation, tests=1)

    if project.keeps_cards and attempts:
        try:
            # A command that always passes leaves no state behind.
            if records or project.store.cards([record.id]):
                passed = () if records else (name,)
                project.store.record(
                    report_of(records), invocation, passed=passed, retry=card is not None
                )
        except StoreError as error:
            outputs.warn(str(error))
    report = report_of(_one_for_each_error(record) if records else [])
    if records:
        from pytest_error_triage.report.console import console_for
        from pytest_error_triage.report.terminal import print_report

        with suppress(BrokenPipeError):
            print_report(report, console_for(sys.stderr), verbosity)
    return Outcome(status, report, bool(supervisor.stopped_by))


def _attempts(
    project: Project, supervisor: Supervisor, argv: Sequence[str], cwd: Path, retry: Retry
) -> tuple[int, list[Attempt], Stop | None]:
    policy = Policy(retry, REAL._replace(sleep=supervisor.sleep))
    rewind = _input_rewinder()
    attempts: list[Attempt] = []
    waited = 0.0
    while True:
        try:
            ending = supervisor.run(argv, cwd)
        except OSError as error:
            what = project.mask(str(error.filename or argv[0]))
            hint = "; no shell is used, so give each argument by itself" if " " in argv[0] else ""
            raise Refusal(f"cannot run {what!r}: {error.strerror or error}{hint}") from None
        if supervisor.stopped_by:
            # What a command says as it is cut short is no verdict on it.
            return ending.status, attempts, Stop.INTERRUPTED
        failures = _failures(project, ending, _folder(project, cwd)) if ending.status else ()
        attempts.append(Attempt(failures, ending.seconds, waited))
        decision = policy.decide(attempts)
        if decision is None or isinstance(decision, Stop):
            return ending.status, attempts, decision
        if ending.signal:
            return ending.status, attempts, Stop.INTERRUPTED
        waited = decision
        with suppress(BrokenPipeError):
            outputs.warn(
                f"{one_line(failures[0].verdict.cause)}; attempt {len(attempts) + 1}"
                f" of {retry.max_retries + 1} in {duration(waited)}"
            )
        policy.wait(waited)
        if supervisor.stopped_by:
            return 128 + supervisor.stopped_by, attempts, Stop.INTERRUPTED
        rewind()


def _failures(project: Project, ending: Ending, folder: str) -> tuple[Failure, ...]:
    settings = project.settings
    classifier = Classifier(settings.rules, status_assertions=settings.classify.status_assertions)
    found = ending.transcript.failures(classifier, project.root)
    if not found:
        how = f"signal {ending.signal}" if ending.signal else f"exit status {ending.status}"
        cause = f"ended with {how}, and printed nothing"
        step = "Run the command with its verbose option, to see why it fails."
        return (Failure("call", Verdict(UNRECOGNISED.category, UNRECOGNISED.id, how, cause, step)),)
    folders = (folder, *(f"{folder}/{sources}" for sources in JVM_FOLDERS))
    found = tuple(relocated(failure, project.root, folders) for failure in found)
    return tuple(masked(failure, project.mask) for failure in found)


def _input_rewinder() -> Callable[[], object]:
    """With `< file`, every attempt reads the same input."""
    try:
        start = os.lseek(0, 0, os.SEEK_CUR)
    except OSError:
        return lambda: None
    return lambda: os.lseek(0, start, os.SEEK_SET)


def _one_for_each_error(record: Record) -> list[Record]:
    """A command has one card, but each of a compiler's errors deserves its own row."""
    *earlier, last = record.attempts
    if len(last.failures) < 2:
        return [record]
    return [
        record._replace(attempts=(*earlier, last._replace(failures=(failure,))))
        for failure in last.failures
    ]


def _invocation(project: Project, argv: Sequence[str], cwd: Path) -> Invocation:
    options = []
    for previous, argument in zip(("", *argv), argv, strict=False):
        # Often only the program and the option before it show that an argument is a secret.
        context = f"{Path(argv[0]).name} {previous if previous.startswith('-') else '--'} "
        masked = project.mask(context + argument)
        in_context = masked.removeprefix(context) if masked.startswith(context) else argument
        options.append(project.mask(in_context))
    return Invocation(
        options=tuple(options),
        cwd=_folder(project, cwd),
        rootdir=str(project.root),
        masked=options != list(argv),
    )


def _folder(project: Project, cwd: Path) -> str:
    inside = cwd.is_relative_to(project.root)
    return cwd.relative_to(project.root).as_posix() if inside else str(cwd)


def _name(invocation: Invocation) -> str:
    """The card's node id, which is the same whenever the same command runs in the same folder."""
    line = command_line(invocation.options)
    if (short := one_line(line, 160)) != line:
        line = f"{short} ({digest(line)})"
    return line if invocation.cwd == "." else f"{line} (in {invocation.cwd})"
