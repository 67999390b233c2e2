"""Lay a failure at the earlier test that left a descriptor, a port or a working folder behind.

After each test, the watch asks for the lowest free descriptor and for the working folder. A new
descriptor always gets the lowest free number, so when that has risen, the test left one open.
"""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from errno import EADDRINUSE, EMFILE
from typing import NamedTuple

import pytest

from pytest_error_triage.classify import findings
from pytest_error_triage.classify.frames import is_library
from pytest_error_triage.classify.masked_errors import chain
from pytest_error_triage.classify.objects import get, stack_of
from pytest_error_triage.classify.source_code import Statement
from pytest_error_triage.classify.unpatched import os, re
from pytest_error_triage.hidden import process
from pytest_error_triage.hidden.objects import reachable
from pytest_error_triage.model import Failure, Frame, Verdict
from pytest_error_triage.model.nodeids import without_parameters
from pytest_error_triage.runner import private

#: With more sources than this, a command that names them all is of no use.
_MOST_NEEDED = 50
#: Earlier tests are to blame for a lack of descriptors once they hold this share of them.
_LEAKED_SHARE = 0.25


class _LeftOpen(NamedTuple):
    test: pytest.Item
    #: The device and the inode, which tell it from a later file with the same descriptor.
    identity: tuple[int, int]
    #: How far the lowest free descriptor rose in that test.
    number: int


class LeakWatch:
    def __init__(self) -> None:
        self._tests_ended = 0
        self._lowest_free = 0
        self._left_open: dict[int, _LeftOpen] = {}
        self._first_folder = self._folder = ""
        self._changed_folder: pytest.Item | None = None

    def start(self) -> None:
        """Take stock before the first test."""
        self._lowest_free = _lowest_free_descriptor() or 0
        self._first_folder = self._folder = _working_folder()

    def test_ended(self, item: pytest.Item) -> None:
        """Note what a test has left. Every test pays for this."""
        self._tests_ended += 1
        lowest = _lowest_free_descriptor()
        if lowest is not None and lowest != self._lowest_free:
            self._note_descriptors(item, lowest)
        folder = _working_folder()
        if folder != self._folder:
            self._folder = folder
            self._changed_folder = None if folder == self._first_folder else item

    def _note_descriptors(self, item: pytest.Item, lowest: int) -> None:
        before, self._lowest_free = self._lowest_free, lowest
        if lowest < before:
            for descriptor, left in list(self._left_open.items()):
                if _identity(descriptor) != left.identity:
                    del self._left_open[descriptor]
        elif identity := _identity(before):
            # Only this one is surely the test's. Those above it may have been open before.
            self._left_open[before] = _LeftOpen(item, identity, lowest - before)

    def traced(self, item: pytest.Item, failure: Failure, error: BaseException) -> Failure:
        """Give the failure with an earlier test as its cause, where that is or may be so."""
        if _is_about_garbage(failure.verdict):
            return self._swept_up(item, failure) or failure
        for link in chain(error):
            found = None
            if type(link).__name__ != failure.verdict.error_type:
                continue  # it was handled, and is not what failed the test
            if get(link, "errno") == EMFILE:
                found = self._out_of_descriptors(failure)
            elif get(link, "errno") == EADDRINUSE:
                found = self._port_held(item, failure, link)
            elif isinstance(link, FileNotFoundError):
                found = self._in_wrong_folder(item, failure, link)
            if found:
                return found
        return failure

    def _swept_up(self, item: pytest.Item, failure: Failure) -> Failure | None:
        """Trace a warning that Python gives when it frees an object, whoever made the object."""
        message = failure.verdict.message
        # The project's line that was running, if there was one.
        where = failure.where
        path = f"{item.config.rootpath}/{where.path}" if where else ""
        names = Statement(where._replace(path=path)).names if where else set()
        coroutine = re.match(r"coroutine '(?:.*\.)?(\w+)'", message)
        if coroutine:
            what, remedy = f"coroutine {coroutine[1]}() was never awaited", "Await it"
            source = None
            own = coroutine[1] in {*names, *(get(item, "function", "__code__", "co_names") or ())}
        else:
            what, remedy = f"{_resource_in(message)} was left open", "Close it"
            source = self._opener(message)
            own = where is not None and "collect" not in names
        if source:
            step = f"Close {_resource_in(message)}, which was opened while {source.nodeid} ran."
            return _left_by(source, failure, f"{what} by {_name(source)}", step)
        if own or not self._tests_ended:
            return None
        step = (
            f"{remedy} where it was made, which `python -X tracemalloc=20 -m pytest` shows."
            " Python warns when it frees the object, which can be in any later test."
        )
        verdict = findings.left_behind(failure.verdict, f"{what}, perhaps by an earlier test", step)
        return failure._replace(verdict=verdict)

    def _opener(self, message: str) -> pytest.Item | None:
        """Find the test that left the file or the socket which has only now been closed."""
        number = re.search(r"\b(?:fd|name)=(\d+)", message)
        name = re.search(r"\bname='([^']+)'", message)
        for descriptor, left in self._left_open.items():
            if _identity(descriptor) == left.identity:
                continue
            if number and int(number[1]) == descriptor:
                return left.test
            if name and _identity(name[1]) == left.identity:
                return left.test
        return None

    def _out_of_descriptors(self, failure: Failure) -> Failure | None:
        by_function = defaultdict(list)
        for left in self._left_open.values():
            by_function[without_parameters(left.test.nodeid)].append(left)
        totals = {name: sum(left.number for left in each) for name, each in by_function.items()}
        leaked = sum(totals.values())
        if not leaked or leaked < _LEAKED_SHARE * os.sysconf("SC_OPEN_MAX"):
            return None
        worst = max(totals, key=totals.__getitem__)
        cause = "too many open files, which earlier tests left open"
        step = f"Close the descriptors that {worst} leaves open: about {totals[worst]} of {leaked}."
        found = _left_by(by_function[worst][0].test, failure, cause, step)
        needs = tuple(dict.fromkeys(left.test.nodeid for left in self._left_open.values()))
        return found._replace(needs=needs if len(needs) <= _MOST_NEEDED else ())

    def _port_held(
        self, item: pytest.Item, failure: Failure, error: BaseException
    ) -> Failure | None:
        port = port_asked_for(failure, error)
        socket = process.bound_to(port)
        child = None if socket else process.child_listening_on(port)
        if not self._tests_ended or not (socket or child):
            return None
        # What the test or one of its fixtures holds was not left behind.
        in_use = [*_variables(error), *private.fixture_variables(item)]
        held = list(reachable(in_use, 2))
        if socket and socket.descriptor in process.descriptors_of(held):
            return None
        if child and any(value is child.handle for value in held):
            return None
        left = self._left_open.get(socket.descriptor) if socket else None
        if socket and left and _identity(socket.descriptor) == left.identity:
            step = f"Close the socket on port {port}, which {left.test.nodeid} left open."
            cause = f"its port was left open by {_name(left.test)}"
            return _left_by(left.test, failure, cause, step)
        holder = "a child process of this run" if child else "this run itself"
        step = f"Find the test that leaves port {port} open, with `error-triage diagnose`."
        verdict = findings.left_behind(failure.verdict, f"its port is held by {holder}", step)
        return failure._replace(verdict=verdict)

    def _in_wrong_folder(
        self, item: pytest.Item, failure: Failure, error: FileNotFoundError
    ) -> Failure | None:
        source = self._changed_folder
        if source is None or _working_folder() != self._folder:
            return None
        if any("chdir" in code.co_names for code in private.wider_fixture_code(item)):
            return None  # the test has asked for that folder
        if error.filename is None:
            explained = not self._folder  # the folder is gone, so not even its name can be had
        else:
            explained = bool(_identity(f"{self._first_folder}/{error.filename}"))
        if not explained:
            return None
        cause = f"{_name(source)} left the run in another working folder"
        step = f"Restore the working folder after {source.nodeid}, as `monkeypatch.chdir` does."
        return _left_by(source, failure, cause, step)


def port_asked_for(failure: Failure, error: BaseException) -> str:
    """Find the port that could not be bound. The socket's own error does not name it."""
    if port := failure.verdict.endpoint.rpartition(":")[2]:
        return port
    for link in chain(error):
        for frame in reversed(stack_of(link)[-3:]):
            for value in reachable(frame.f_locals.values(), 1):
                is_pair = type(value) is tuple and [type(each) for each in value] == [str, int]
                if is_pair and process.bound_to(port := str(value[1])):  # type: ignore[index]
                    return port
    return ""


def in_shared_teardown(item: pytest.Item, failure: Failure, error: BaseException) -> Failure:
    """Say whose teardown failed. pytest charges a wider fixture's to whichever test ran last."""
    for link in chain(error):
        for fixture, request in private.fixtures_at_work(link, "finish"):
            user = private.first_user(request)
            if fixture.scope == "function" or user is item:
                continue
            verdict = failure.verdict
            if fixture.argname not in getattr(item, "fixturenames", ()):
                verdict = verdict._replace(
                    cause=f"teardown of {fixture.argname}: {verdict.cause}",
                    next_step=f"{verdict.next_step} It comes from the teardown of the"
                    f" {fixture.scope} fixture {fixture.argname}, which {user.nodeid} uses.",
                )
            return failure._replace(verdict=verdict, needs=(user.nodeid,))
    return failure


def _left_by(source: pytest.Item, failure: Failure, cause: str, step: str) -> Failure:
    verdict = findings.left_behind(failure.verdict, cause, step, source.nodeid)
    place = place_of(source)._replace(function=_name(source))
    return failure._replace(verdict=verdict, frames=(place,), needs=(source.nodeid,))


def _name(test: pytest.Item) -> str:
    """Name a test's function. An experiment must get the same cause from any of its cases."""
    return without_parameters(test.nodeid).rpartition("::")[2]


def place_of(test: pytest.Item) -> Frame:
    file, line, name = test.location
    return Frame(file.replace(os.sep, "/"), (line or 0) + 1, name)


def _is_about_garbage(verdict: Verdict) -> bool:
    unawaited = verdict.error_type == "RuntimeWarning" and "was never awaited" in verdict.message
    return unawaited or verdict.error_type == "ResourceWarning"


def _resource_in(message: str) -> str:
    """Name what a ResourceWarning is about: "the file 'a.csv'", "a socket"."""
    if name := re.search(r"\bname='([^']+)'", message):
        return f"the file '{name[1].rpartition('/')[2]}'"
    kind = re.match(r"(?i)unclosed <?([a-z]+(?: loop| session)?)", message)
    return f"the {kind[1]}" if kind else "a resource"


def _variables(error: BaseException) -> list[object]:
    frames = [frame for frame in stack_of(error) if not is_library(frame.f_code.co_filename)]
    return [value for frame in frames for value in frame.f_locals.values()]


def _lowest_free_descriptor() -> int | None:
    try:
        descriptor = os.dup(2)
    except OSError:
        return None
    os.close(descriptor)
    return descriptor


def _working_folder() -> str:
    try:
        return os.getcwd()
    except OSError:  # it has been deleted
        return ""


def _identity(file: int | str) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        status = os.stat(file)
        return status.st_dev, status.st_ino
    return None
