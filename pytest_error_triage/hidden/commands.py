"""Tie a command's exit status to the error that the command ended with."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pytest_error_triage.classify import meanings
from pytest_error_triage.classify.frames import is_library
from pytest_error_triage.classify.objects import attributes, stack_of
from pytest_error_triage.classify.source_code import handlers_at
from pytest_error_triage.classify.unpatched import re
from pytest_error_triage.hidden.objects import reachable
from pytest_error_triage.hidden.swallowed import (
    OUTPUT_READ,
    ErrorSource,
    SwallowedError,
    has_traceback,
    in_text,
    was_raised,
)
from pytest_error_triage.hidden.symptom import Symptom
from pytest_error_triage.text.clipping import bounded

_STATUS = r"(?:returncode|exit_?code|exit_status|\.success)\b"
_EXPECTS_SUCCESS = (
    rf"{_STATUS}(?: ==|,) 0\b|\b0(?: ==|,) \S*{_STATUS}|not \S*(?:code|exception)$"
    r"|exception is None|IsNone\(\S*exception|^\S*\.success$"
)
_BARE_STATUS = r"(?:(?:\w+\.)?call|os\.system)\((.*)\) == 0$"
_LAUNCHERS = r"-.*|(?:python|pypy)[\d.]*(?:\.exe)?|uv|run|poetry|env|node|npx|(?:ba)?sh"
_GAVE_UP = r"(?i)\bexiting\b|startup failed|failed to (?:boot|start)"


def is_result(value: object) -> bool:
    """Tell whether a value is the result of a command that failed."""
    fields = attributes(value)
    status = fields.get("returncode", fields.get("exit_code"))
    return type(status) is int and status != 0


def ended_a_process(error: SwallowedError) -> bool:
    """Tell whether a printed traceback is that of a program which it stopped."""
    if error.source is ErrorSource.PROCESS:
        return True
    if error.source is not ErrorSource.STDERR or not error.frames:
        return False
    first = error.frames[0]
    if first.function in ("<module>", "_run_module_as_main", ""):
        handlers = None if is_library(first.path) else handlers_at(first)
        return handlers is None or bool(re.search(r"\braise\b|exit\(", handlers))
    return bool(re.search(_GAVE_UP, error.after[:500]))


def errors_of_commands(symptom: Symptom, stderr: str) -> Iterator[tuple[SwallowedError, bool]]:
    """Yield what ended each failed command that the test looked at, and whether it had to succeed.

    `stderr` is what pytest captured in the phase that failed.
    """
    if is_result(symptom.error):
        fields = attributes(symptom.error)
        # The classifier has read the output that the error itself holds.
        if meanings.is_bare_exit_status(symptom.failure.verdict) and fields.get("stderr") is None:
            own = list(_inherited(fields.get("cmd"), stderr))
            yield from ((error, True) for error in own)
            if not own:
                unsure = _only_crash(fields.get("cmd"), symptom, stderr)
                yield from ((error, False) for error in unsure)
        return
    if stderr and (call := re.match(_BARE_STATUS, symptom.statement.source)):
        command = " ".join(re.findall(r"'([^']*)'", call[1]))
        yield from ((error, True) for error in _inherited(command, stderr))
    if not any(map(is_result, symptom.locals)):
        return
    statement = symptom.statement
    wanted_success = bool(re.search(_EXPECTS_SUCCESS, statement.source))
    on_status = re.search(_STATUS, statement.source)
    expected = re.search(rf"{_STATUS}|exception|stderr", f"{statement.earlier} {statement.source}")
    if wanted_success or on_status or not expected:
        for result in filter(is_result, statement.values):
            for error in _errors_in(attributes(result), symptom, stderr):
                # A command that is meant to fail may complain, but not crash.
                if wanted_success or not error.reported:
                    yield error, wanted_success


def _errors_in(fields: dict[str, Any], symptom: Symptom, stderr: str) -> Iterator[SwallowedError]:
    if isinstance(kept := fields.get("exception"), BaseException):
        if (error := _exited_for(kept) if isinstance(kept, SystemExit) else kept) is not None:
            yield SwallowedError(ErrorSource.RESULT, error, reported=error is not kept)
    elif isinstance(piped := fields.get("stderr"), str | bytes):
        yield from _own_error(bounded(piped, OUTPUT_READ))
    else:
        # stderr went to stdout, or `communicate()` has handed it to the test.
        held = symptom.locals if "pid" in fields else [fields.get("stdout")]
        texts = (bounded(each, OUTPUT_READ) for each in held if type(each) in (str, bytes))  # type: ignore[arg-type]
        if printed := next(filter(has_traceback, texts), ""):
            yield from _own_error(printed)
        else:
            yield from _inherited(fields.get("args"), stderr)


def _own_error(output: str) -> Iterator[SwallowedError]:
    """Yield the last error of one command's output, with all that the command printed before."""
    for error in _last_error(output):
        error.output = output
        yield error


def _last_error(output: str) -> Iterator[SwallowedError]:
    tracebacks = list(in_text(output, ErrorSource.COMMAND))
    if tracebacks and not tracebacks[-1].after:
        yield SwallowedError(ErrorSource.COMMAND, text=tracebacks[-1].text)
    elif output.strip():
        yield SwallowedError(ErrorSource.COMMAND, text=output, reported=True)


def _inherited(command: object, stderr: str) -> Iterator[SwallowedError]:
    """Yield the last error on a stderr that all commands share, if it names this program."""
    words = (
        [str(word) for word in command]
        if isinstance(command, list | tuple)
        else str(command).split()
    )
    names = ["<string>" if word == "-c" else re.split(r"[\\/]", word)[-1] for word in words]
    program = next((name for name in names if not re.fullmatch(_LAUNCHERS, name)), "")
    if not program:
        return
    for error in _last_error(stderr[-OUTPUT_READ:]):
        if error.reported:
            error.text = error.text.rstrip().rpartition("\n")[2]
        # `python -m shop.tool` runs shop/tool.py.
        if re.search(
            rf"(?<![\w-]){re.escape(program).replace(re.escape('.'), '.')}(?![\w-])", error.text
        ):
            yield error


def _only_crash(command: object, symptom: Symptom, stderr: str) -> Iterator[SwallowedError]:
    """Yield the one crash on a shared stderr, unless it seems to be another command's.

    A script or a makefile hides the program that it runs, and a program may print as it exits.
    """
    crashes = list(filter(ended_a_process, in_text(stderr, ErrorSource.STDERR)))
    if len(crashes) != 1 or not crashes[0].frames:
        return
    crashed = re.split(r"[\\/]", crashes[0].frames[0].path)[-1]
    if crashed not in str(command):
        runs_python_itself = re.search(r"\.py\b|'-[cm]'", str(command))
        in_test = str([frame.f_code.co_consts for frame in symptom.stack])
        if runs_python_itself or crashed in in_test or crashed.startswith("<"):
            return
    yield crashes[0]


def _exited_for(exit_: SystemExit) -> BaseException | None:
    """Find the error for which a command exited. click holds it beside its call of `exit`."""
    beside = [frame.f_locals.values() for frame in stack_of(exit_)][-1:]
    held = [exit_.__context__, *reachable((value for each in beside for value in each), 1)]
    return next(filter(was_raised, held), None)  # type: ignore[return-value]
