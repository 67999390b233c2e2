"""Tell whether a test made an error up, with a mock, a fake or a canned HTTP reply.

Waiting cannot end such an error. A rerun can only pass once the mock is spent, which would
hide the bug that the test was written to find.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FrameType, FunctionType, TracebackType

import pytest

from pytest_error_triage.classify.masked_errors import chain, members_of
from pytest_error_triage.classify.objects import attributes, entries_of, get, is_raise_statement
from pytest_error_triage.model import Verdict
from pytest_error_triage.runner import private
from pytest_error_triage.system.layout import is_test_code

_CASSETTE = "a VCR cassette"
#: What to call a stand-in, by the module or the package that it is made of.
_LIBRARIES = {
    "unittest.mock": "a mock",
    "mock": "a mock",
    "flexmock": "a mock",
    "mockito": "a mock",
    "pretend": "a stub",
    "vcr": _CASSETTE,
    **{
        name: f"the {name} library"
        for name in ("responses", "requests_mock", "respx", "pytest_httpx", "aioresponses", "pook")
    },
}
_TEST_SUPPORT = re.compile(r"(^|/)(testing/|(fake|stub|mock)s?\.py$)")
#: These run a test's own code for it, so being called by them does not make it a stand-in.
_RUNNERS = {"_pytest", "pluggy", "anyio", "trio", "asgiref", "hypothesis", "asyncio", "concurrent"}
_RUNNERS |= {"contextlib", "functools", "threading", "unittest", "doctest", "importlib", "runpy"}
_BUILT = "a reply that the test built"


def with_stand_in(verdict: Verdict, name: str) -> Verdict:
    """Name the stand-in, in place of the advice to wait for a service."""
    step = f'Make the code handle "{verdict.cause}", which comes from {name}, or change the test.'
    if name == _CASSETTE:
        step = f'Record the VCR cassette again: it replays "{verdict.cause}".'
    return verdict._replace(next_step=step, evidence=f"{verdict.evidence}, from {name}")


class StandIns:
    """Looks at the live exceptions of one test. It runs none of the test's code."""

    def __init__(self, root: Path, item: pytest.Item) -> None:
        self._root = root
        self._item = item

    def behind(self, error: BaseException, swallowed: BaseException | None = None) -> str | None:
        """Name what made up this error, one that it passes on, or the hidden one behind it."""
        for link in (*chain(error, _sources), *chain(swallowed, _sources)):
            if entries := list(entries_of(link.__traceback__)):  # noqa: SIM102
                if name := self._raiser(link, entries) or self._canned_reply(link, entries[-1]):
                    return name
        return None

    def _raiser(self, error: BaseException, entries: list[TracebackType]) -> str | None:
        *callers, frame = (entry.tb_frame for entry in entries)
        in_generator = callers and frame.f_code.co_name == "<genexpr>"
        if in_generator and "throw" in callers[-1].f_code.co_names:
            frame = callers.pop()  # `lambda: (_ for _ in ()).throw(error)`
        elif not is_raise_statement(entries[-1]):
            return None
        if next(_sources(error), None) is not None:
            return None  # a spy that passes another error on
        if library := _library(frame.f_globals.get("__name__")):
            return library
        patches = private.monkeypatched_values(self._item)
        if any(type(new) is FunctionType and new.__code__ is frame.f_code for new in patches) or (
            self._is_test_code(frame.f_code.co_filename) and self._called_back(frame, callers)
        ):
            return f"the test's stand-in {frame.f_code.co_name}()"
        return None

    def _called_back(self, frame: FrameType, callers: list[FrameType]) -> bool:
        """Tell whether the test's code was called by other code that the test had called."""
        name, owner = frame.f_code.co_name, type(frame.f_locals.get("self"))
        if hasattr(getattr(owner, name, None) or frame.f_globals.get(name), "__wrapped__"):
            return False  # the test called its own function or method, through a decorator
        if name.startswith("test"):
            return False  # the test itself, under a decorator of the suite's
        modules = [str(caller.f_globals.get("__name__")) for caller in callers]
        # The traceback of an error that was caught on the way starts where it was caught.
        test_began = not any(module.startswith("_pytest.") for module in modules)
        for caller, module in zip(callers, modules, strict=True):
            package = module.partition(".")[0]
            if self._is_test_code(caller.f_code.co_filename):
                test_began = True
            elif test_began and (_library(module) or package not in _RUNNERS):
                return True
        return False

    def _is_test_code(self, file: str) -> bool:
        # As text, because pathlib may be a fake at this moment.
        root = str(self._root)
        inside = file.startswith(root) and "site-packages" not in file
        relative = file[len(root) :].replace("\\", "/")
        for_tests = is_test_code(relative) or bool(_TEST_SUPPORT.search(relative))
        return file == str(self._item.path) or (inside and for_tests)

    def _canned_reply(self, error: BaseException, raised_at: TracebackType) -> str | None:
        """Name what answered for a service, from a reply in the error or beside its `raise`."""
        if not is_raise_statement(raised_at):
            return None
        response = attributes(error).get("response")
        for reply in (
            [response] if _is_bad_reply(response) else raised_at.tb_frame.f_locals.values()
        ):
            if _is_bad_reply(reply):
                module = type(reply).__module__
                file = str(attributes(sys.modules.get(module)).get("__file__"))
                built = module == "types" or self._is_test_code(file)
                if name := _BUILT if built else _maker_of(reply):
                    return name
        return None


def _is_bad_reply(value: object) -> bool:
    status = attributes(value).get("status_code")
    return isinstance(status, int) and status >= 400 and not issubclass(type(value), BaseException)


def _maker_of(reply: object) -> str | None:
    module, held = type(reply).__module__, attributes(reply)
    if module == "requests.models":
        raw = held.get("raw")
        if attributes(raw).get("_pool") is not None:
            # It came through urllib3, where only a cassette can answer in a service's place.
            wrapped = attributes(raw).get("_original_response")
            return _library(type(raw).__module__) or _library(type(wrapped).__module__)
        if raw is None:
            return _BUILT
        # `responses` leaves no mark on its replies.
        loaded = (name for name in ("responses", "requests_mock") if name in sys.modules)
        return _library(next(loaded, None))
    if module.startswith("httpx"):
        # A client wraps what its transport gave it. A real one streams; a mock has the bytes.
        stream = attributes(held.get("stream")).get("_stream")
        stream = attributes(stream).get("_httpcore_stream", stream)
        host = get(held, "_request", "url", "host")
        # Starlette's test client has the bytes too, but they are the application's answer.
        canned = type(stream).__name__ == "ByteStream" and host != "testserver"
        return "a mock transport" if canned else None
    if module == "botocore.awsrequest" and held.get("raw") is None:
        return "botocore's Stubber"
    return _library(module)


def _library(module: object) -> str | None:
    return _LIBRARIES.get(str(module)) or _LIBRARIES.get(str(module).partition(".")[0])


def _sources(error: BaseException) -> Iterator[BaseException]:
    """Yield a group's members, and the error that a handler raised this one in place of."""
    yield from members_of(error)
    earlier, entries = error.__context__, list(entries_of(error.__traceback__))
    if error.__cause__:
        yield error.__cause__
    elif earlier and earlier.__traceback__ and entries:  # noqa: SIM102
        if earlier.__traceback__.tb_frame is entries[-1].tb_frame:
            yield earlier
