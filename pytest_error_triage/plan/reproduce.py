"""The command that shows a failure again, on any machine with the project."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Sequence
from itertools import starmap

from pytest_error_triage.model import Condition, Invocation, Record
from pytest_error_triage.model.nodeids import is_concealed, without_parameters
from pytest_error_triage.text.phrases import command_line


def pytest_command(
    nodeids: Sequence[str],
    invocation: Invocation,
    conditions: Sequence[Condition] = (),
    *,
    exact: bool = False,
) -> str:
    """Write a pytest command, for the run's working folder, that runs the tests in order.

    With `exact`, it starts with `python -m` if the run did.
    """
    options = [option for option in invocation.options if not _is_ours(option)]
    if len(nodeids) > 1:
        options = [o for o in options if not o.startswith("--random-order") or "=none" in o]
        if any(option.startswith("--randomly-seed") for option in options):
            options.append("--randomly-dont-reorganize")
    targets = [_from_folder(nodeid, invocation.cwd) for nodeid in nodeids]
    variables, added = split_conditions(conditions)
    program = ["python", "-m", "pytest"] if exact and invocation.as_module else ["pytest"]
    command = command_line([*program, *options, *added, *filter(None, targets)])
    return "".join(starmap(_assignment, variables.items())) + command


def split_conditions(conditions: Sequence[Condition]) -> tuple[dict[str, str], list[str]]:
    """Turn conditions into environment variables (names in capitals) and pytest options.

    Of two with the same name, the later one counts.
    """
    values = dict(conditions)
    variables = {name: values.pop(name) for name in list(values) if name.isupper()}
    options = [f"--triage-with={name}={value}" for name, value in values.items()]
    return variables, options


def command_for(record: Record, invocation: Invocation) -> str:
    if record.kind == "command":
        return command_line(invocation.options) or record.nodeid
    if record.kind == "foreign":
        return ""
    if record.kind == "run":
        return f"{pytest_command([], invocation)} {command_line(invocation.selection)}".strip()
    return pytest_command([*record.needs, record.nodeid], invocation)


def _assignment(name: str, value: str) -> str:
    return f'set "{name}={value}" && ' if os.name == "nt" else f"{name}={command_line([value])} "


def _is_ours(option: str) -> bool:
    ours = option.startswith(("--triage", "-perror_triage"))
    return ours and not option.startswith("--triage-with")


def _from_folder(nodeid: str, folder: str) -> str:
    if is_concealed(nodeid):  # pytest knows the test only by its real parameters
        nodeid = without_parameters(nodeid)
    path, separator, rest = nodeid.partition("::")
    if posixpath.basename(path) == "conftest.py":
        path = posixpath.dirname(path)
    if folder != "." and not posixpath.isabs(folder) and not folder.startswith(".."):
        path = posixpath.relpath("/" + path, "/" + folder)
    return path + separator + rest
