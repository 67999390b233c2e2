"""Look at live objects and tracebacks, which may raise, warn or be a test's mocks."""

from collections.abc import Iterator
from opcode import opmap
from types import FrameType, TracebackType
from typing import Any

from pytest_error_triage.classify.frames import is_library
from pytest_error_triage.classify.unpatched import inspect
from pytest_error_triage.model import Frame

_RAISE = opmap["RAISE_VARARGS"]


def attributes(value: object) -> dict[str, Any]:
    """Read an object's own attributes, past any property or proxy."""
    try:
        found = object.__getattribute__(value, "__dict__")
    except Exception:  # a proxy in C may hand even this on, to an object that has gone
        return {}
    return found if type(found) is dict else {}


def get(value: object, *names: str) -> Any:
    """Return `value.a.b`, or None where an attribute is missing or raises."""
    try:
        for name in names:
            value = _attribute(value, name)
    except (Exception, SystemExit):
        return None
    return value


def result_of(method: Any) -> Any:
    """Call a method that takes no argument. Return None if it raises, or must not be called."""
    try:
        # Calling a coroutine function would leave a "never awaited" warning in the user's run.
        if is_mock(method) or (get(method, "__code__", "co_flags") or 0) & inspect.CO_COROUTINE:
            return None
        return method()
    except Exception:
        return None


def is_mock(value: object) -> bool:
    return any(kind.__name__ == "NonCallableMock" for kind in type(value).__mro__)


def _attribute(value: object, name: str) -> object:
    if type(value) is dict:
        return value.get(name)
    if is_mock(value):
        # A mock makes up whatever it is asked for, and counts that. Only what was set is read.
        return attributes(value).get(name)
    field = None
    for kind in type(value).__mro__:
        if name in vars(kind):
            field = vars(kind)[name]
            break
    if field is not None and (is_mock(field) or _warns(field)):
        return None
    return getattr(value, name, None)


def _warns(field: object) -> bool:
    """Tell whether reading a property would put a deprecation warning into the user's run."""
    if type(field) is not property:
        return False
    names = getattr(getattr(field.fget, "__code__", None), "co_names", ())
    return "warn" in names or hasattr(field.fget, "__deprecated__")


def entries_of(entry: TracebackType | None) -> Iterator[TracebackType]:
    """Yield each entry of a traceback, from where the error was caught to where it was raised."""
    while entry:
        yield entry
        entry = entry.tb_next


def stack_of(error: BaseException) -> list[FrameType]:
    """List the live frames, from the one that caught the error to the one that raised it."""
    return [entry.tb_frame for entry in entries_of(error.__traceback__)]


def places_of(top: TracebackType | None) -> list[Frame]:
    places = []
    for entry in entries_of(top):
        frame = entry.tb_frame
        places.append(Frame(_file_of(frame), entry.tb_lineno or 0, frame.f_code.co_name))
    return places


def _file_of(frame: FrameType) -> str:
    """Give a frame's file. A library built with Cython names one that seems to be the project's."""
    module = frame.f_globals.get("__file__")
    if isinstance(module, str) and module.endswith((".so", ".pyd")) and is_library(module):
        return module
    return frame.f_code.co_filename


def is_raise_statement(entry: TracebackType) -> bool:
    """Tell a `raise` from a call out of which an error came, as a socket's errors do."""
    return entry.tb_frame.f_code.co_code[entry.tb_lasti] == _RAISE
