"""Walk a live traceback."""

from collections.abc import Iterator
from opcode import opmap
from traceback import walk_tb
from types import FrameType, TracebackType

from pytest_error_triage.classify.frames import is_library
from pytest_error_triage.model import Frame


def entries_of(entry: TracebackType | None) -> Iterator[TracebackType]:
    """Yield each entry, from where the error was caught to where it was raised."""
    while entry:
        yield entry
        entry = entry.tb_next


def places_of(top: TracebackType | None) -> list[Frame]:
    return [Frame(_file_of(f), line or 0, f.f_code.co_name) for f, line in walk_tb(top)]


def _file_of(frame: FrameType) -> str:
    """Give a frame's file. A library built with Cython names one that seems to be the project's."""
    module = frame.f_globals.get("__file__")
    if isinstance(module, str) and module.endswith((".so", ".pyd")) and is_library(module):
        return module
    return frame.f_code.co_filename


def is_raise_statement(entry: TracebackType) -> bool:
    """Tell a `raise` from a call out of which an error came, as a socket's errors do."""
    return entry.tb_frame.f_code.co_code[entry.tb_lasti] == opmap["RAISE_VARARGS"]
