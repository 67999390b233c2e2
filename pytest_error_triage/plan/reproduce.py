"""The command that shows a failure again, on any machine with the project."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

from pytest_error_triage.model import Invocation, Record
from pytest_error_triage.text.phrases import command_line


def pytest_command(nodeids: Sequence[str], invocation: Invocation) -> str:
    """A plain pytest command, for the run's working folder, that runs the tests in order."""
    options = [option for option in invocation.options if not _is_ours(option)]
    if len(nodeids) > 1:
        options = [option for option in options if not option.startswith("--random-order")]
        if any(option.startswith("--randomly-seed") for option in options):
            options.append("--randomly-dont-reorganize")
    targets = [_from_folder(nodeid, invocation.cwd) for nodeid in nodeids]
    return command_line(["pytest", *options, *filter(None, targets)])


def command_for(record: Record, invocation: Invocation) -> str:
    if record.kind == "command":
        return command_line(invocation.options) or record.nodeid
    if record.kind == "foreign":
        return ""
    return pytest_command([record.nodeid], invocation)


def _is_ours(option: str) -> bool:
    return option.startswith(("--triage", "-perror_triage"))


def _from_folder(nodeid: str, folder: str) -> str:
    path, separator, rest = nodeid.partition("::")
    if posixpath.basename(path) == "conftest.py":
        path = posixpath.dirname(path)
    if folder != "." and not posixpath.isabs(folder) and not folder.startswith(".."):
        path = posixpath.relpath("/" + path, "/" + folder)
    return path + separator + rest
