"""Tell whether a test that ran out of time was waiting on something outside its process.

Only then can waiting help. A deadlock or an endless loop that a rerun gets past is a hidden bug.
"""

from __future__ import annotations

from collections.abc import Sequence
from types import FrameType

from pytest_error_triage.classify import endpoints
from pytest_error_triage.classify.frames import is_library, package_of
from pytest_error_triage.classify.masked_errors import chain
from pytest_error_triage.classify.objects import entries_of, stack_of
from pytest_error_triage.classify.source_code import Statement
from pytest_error_triage.hidden import process
from pytest_error_triage.hidden.objects import reachable
from pytest_error_triage.model import Frame

#: A wait in one of these packages is for another thread, which may itself wait on anything.
_THREADS = ("threading", "queue", "concurrent", "multiprocessing")


def hung_outside(error: BaseException) -> bool:
    """Tell whether pytest-timeout stopped a wait on another process, as far as anything shows."""
    stack = _interrupted(error)
    if not stack:
        return False
    if _waits_outside(stack, _line_of(stack[-1], error)):
        return True
    return _package(stack[-1]) in _THREADS and _a_thread_waits_outside()


def hung_on_own_server(error: BaseException) -> bool:
    """Tell whether pytest-timeout stopped a request to a server in this process."""
    stack = _interrupted(error)
    in_request = bool(stack) and _is_library(stack[-1]) and _package(stack[-1]) not in _THREADS
    return in_request and _asks_own_server(endpoints.in_frames(stack))


def _interrupted(error: BaseException) -> list[FrameType]:
    """Give a hang's stack, without the signal's handler that ran on top of it."""
    stack = stack_of(error)
    for index in range(max(0, len(stack) - 4), len(stack)):
        if _module(stack[index]) == "pytest_timeout":
            return stack[:index]
    return stack


def _asks_own_server(address: str) -> bool:
    return process.own_server(process.local_port(address)) is not None


def timed_out_inside(error: BaseException) -> bool:
    """Tell whether a limit of the code's own ran out on a lock or a thread of this process."""
    for link in chain(error):
        stack = stack_of(link)
        if not stack:
            continue
        innermost = stack[-1]
        if _module(innermost) == "asyncio.locks" and innermost.f_code.co_name == "acquire":
            return True
        if _is_library(innermost):
            kinds = {_package(innermost)}
        else:
            named = _statement(innermost, _line_of(innermost, link)).values
            kinds = {str(type(value).__module__).partition(".")[0] for value in named}
        # `_thread` is the module of a plain lock.
        stuck = "_thread" in kinds or (not kinds.isdisjoint(_THREADS) and _a_thread_is_at_work())
        if stuck and not _a_thread_waits_outside():
            return True
    return False


def _a_thread_is_at_work() -> bool:
    frames = (frame for stack in process.other_threads() for frame in stack)
    return not all(map(_is_library, frames))


def _a_thread_waits_outside() -> bool:
    for stack in process.other_threads():
        # A library's own thread, such as an exporter of metrics, is not what a test waits for.
        in_pool = any(_package(frame) in ("concurrent", "multiprocessing") for frame in stack)
        for_test = in_pool or not all(map(_is_library, stack))
        if for_test and _waits_outside(stack, stack[-1].f_lineno):
            return True
    return False


def _waits_outside(stack: Sequence[FrameType], line: int) -> bool:
    """Tell whether the innermost frame of a stack, at `line`, reads from another process."""
    innermost = stack[-1]
    called = _library_frames(stack)
    if any(_module(frame) == "subprocess" for frame in called):
        return True
    if any(_package(frame) == "multiprocessing" for frame in called) and process.has_child():
        return True
    address = endpoints.in_frames(list(stack))
    if _asks_own_server(address):
        return False
    if called:
        in_hand = list(reachable(innermost.f_locals.values(), 1))
    else:
        in_hand = _statement(innermost, line).values
        if any(map(process.child_of, in_hand)):
            return True
    descriptors = list(process.descriptors_of(in_hand))
    if not descriptors and _module(innermost) in ("socket", "ssl"):
        return True  # the error closed the connection on its way out
    if not descriptors:
        # A driver that is written in C shows no socket, but it knows its server.
        return bool(address and package_of(innermost.f_code.co_filename))
    in_selector = _module(innermost) == "selectors"
    return any(_leads_outside(descriptor, in_selector) for descriptor in descriptors)


def _leads_outside(descriptor: int, in_selector: bool) -> bool:
    if descriptor < 0:
        return True  # closed, likewise
    sockets = {socket.descriptor: socket for socket in process.open_sockets()}
    if descriptor not in sockets:
        return process.has_child()  # a pipe
    peer = sockets[descriptor].peer
    if peer is None:
        return False  # it only listens
    if not peer:
        # An end of a pair. Every event loop has one with which it wakes itself.
        return not in_selector and process.has_child()
    port = process.local_port(peer)
    return not port or all(socket.port != port for socket in sockets.values() if socket.peer)


def _library_frames(stack: Sequence[FrameType]) -> list[FrameType]:
    """List the frames below the last of the project's own."""
    frames: list[FrameType] = []
    for frame in stack:
        frames = [*frames, frame] if _is_library(frame) else []
    return frames


def _statement(frame: FrameType, line: int) -> Statement:
    return Statement(Frame(frame.f_code.co_filename, line), frame)


def _line_of(frame: FrameType, error: BaseException) -> int:
    """Give the line at which an error left a frame. A cleanup may have run since."""
    lines = [e.tb_lineno for e in entries_of(error.__traceback__) if e.tb_frame is frame]
    return lines[-1] or 0


def _is_library(frame: FrameType) -> bool:
    return is_library(frame.f_code.co_filename)


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _package(frame: FrameType) -> str:
    return _module(frame).partition(".")[0]
