"""The command that shows a failure again, on any machine with the project."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Sequence
from itertools import starmap
from pathlib import Path

from pytest_error_triage.model import Condition, Invocation, Record
from pytest_error_triage.model.nodeids import (
    RUN_COVERAGE,
    file_of,
    is_concealed,
    without_parameters,
)
from pytest_error_triage.text.phrases import command_line


def pytest_command(
    nodeids: Sequence[str],
    invocation: Invocation,
    conditions: Sequence[Condition] = (),
    *,
    exact: bool = False,
) -> str:
    """Write a pytest command, for the run's working folder, that runs the tests in order.

    It starts with `python -m` where the tests may need that, and with `exact` if the run did.
    """
    options = [option for option in invocation.options if not _is_ours(option)]
    if len(nodeids) > 1:
        options = [o for o in options if not o.startswith("--random-order") or "=none" in o]
        if any(option.startswith("--randomly-seed") for option in options):
            options.append("--randomly-dont-reorganize")
    targets = [_from_folder(nodeid, invocation.cwd) for nodeid in nodeids]
    variables, added = split_conditions(conditions)
    as_module = (exact and invocation.as_module) or _needs_module(targets, invocation)
    if as_module or invocation.python_options:
        program = [program_in(invocation, "python"), *invocation.python_options, "-m", "pytest"]
    else:
        program = [program_in(invocation, "pytest")]
    command = command_line([*program, *options, *added, *filter(None, targets)])
    return "".join(starmap(_assignment, variables.items())) + command


def program_in(invocation: Invocation, name: str) -> str:
    """Name a program of the run's environment, so that a shell in its working folder finds it."""
    is_inside = invocation.cwd == "." or _is_below_root(invocation.cwd)
    # What CI prints is pasted on a machine that may have no such folder.
    if not (invocation.scripts and is_inside) or os.environ.get("CI"):
        return name
    return _from_folder(f"{invocation.scripts}/{name}", invocation.cwd)


def split_conditions(conditions: Sequence[Condition]) -> tuple[dict[str, str], list[str]]:
    """Turn conditions into environment variables (names in capitals) and pytest options.

    Of two with the same name, the later one counts.
    """
    values = dict(conditions)
    variables = {name: values.pop(name) for name in list(values) if name.isupper()}
    options = [f"--triage-with={name}={value}" for name, value in values.items()]
    return variables, options


def command_for(record: Record, invocation: Invocation) -> str:
    """Write the command that shows a failure again, with all that is known of its run."""
    if record.kind == "command":
        return command_line(invocation.options) or record.nodeid
    if record.kind == "foreign":
        return ""
    options, tests = (*invocation.options, *invocation.own_options), [*record.needs, record.nodeid]
    if record.kind == "run":
        options, tests = (*options, *invocation.selection), []
    if record.nodeid == RUN_COVERAGE:
        # They go last, since a bare --cov would take a path for its value.
        options = (*options, *invocation.coverage_options)
    variables = [Condition(*text.partition("=")[::2]) for text in invocation.variables]
    command = pytest_command(tests, invocation._replace(options=options), variables)
    if not _is_below_root(invocation.cwd):
        return command
    # In full it works from any folder. But what CI prints is pasted on another machine.
    root = "" if os.environ.get("CI") else invocation.rootdir
    folder = str(Path(root, invocation.cwd))
    then = "; " if os.name == "nt" else " && "  # Windows PowerShell has no &&
    return f"cd {command_line([folder])}{then}{command}"


def _needs_module(targets: Sequence[str], invocation: Invocation) -> bool:
    """Tell whether the working folder would not be importable, as a test's own folder is."""
    in_folder = bool(targets) and not any("/" in file_of(target) for target in targets)
    return invocation.needs_module == "always" or bool(invocation.needs_module and not in_folder)


def _is_below_root(folder: str) -> bool:
    return folder != "." and not posixpath.isabs(folder) and not folder.startswith("..")


def _assignment(name: str, value: str) -> str:
    word = command_line([value])
    if os.name != "nt":
        return f"{name}={word} "
    # After `=`, PowerShell would run a bare word as a command.
    return f'$env:{name}="{word}"; ' if word == value else f"$env:{name}={word}; "


def _is_ours(option: str) -> bool:
    ours = option.startswith(("--triage", "-perror_triage"))
    return ours and not option.startswith("--triage-with")


def _from_folder(nodeid: str, folder: str) -> str:
    if is_concealed(nodeid):  # pytest knows the test only by its real parameters
        nodeid = without_parameters(nodeid)
    path, separator, rest = nodeid.partition("::")
    if posixpath.basename(path) == "conftest.py":
        path = posixpath.dirname(path)
    if _is_below_root(folder):
        path = posixpath.relpath("/" + path, "/" + folder)
    return path + separator + rest
