"""List what this process holds: its sockets, its threads and its children.

Nothing here opens a connection or reaps a child. Where the system cannot tell, the lists are
empty.
"""

from __future__ import annotations

from _thread import get_ident
from collections.abc import Iterable, Iterator
from contextlib import suppress
from selectors import SelectorKey
from types import FrameType
from typing import Any, NamedTuple

from pytest_error_triage.classify.objects import attributes
from pytest_error_triage.classify.source_code import source_of
from pytest_error_triage.classify.unpatched import _socket, gc, os, re, sys
from pytest_error_triage.hidden.objects import reachable

_THIS_MACHINE = r"localhost|127\.[\d.]+|0\.0\.0\.0|\[?::1?\]?|::ffff:127\.[\d.]+"
#: The state of a listening socket in Linux's table of connections.
_LISTENS = "0A"


class OpenSocket(NamedTuple):
    descriptor: int
    #: Tells it from a later socket with the same descriptor.
    inode: int
    #: Its own port or path, if it has one.
    port: str
    #: The address of the other end. None if it is not connected.
    peer: Any


class Child(NamedTuple):
    """A process that the run started."""

    #: The `Popen` or the `Process`.
    handle: object
    pid: int
    command: list[str]
    #: The exit status, or minus the signal. None while it runs.
    status: int | None
    #: The project's code has already asked for that status.
    reaped: bool


def local_port(address: Any) -> str:
    """Give the port or the path of a socket's address or of an endpoint, if on this machine."""
    if isinstance(address, tuple):
        host, port = address[:2]
    elif not isinstance(address, str):
        return ""
    elif address.startswith("/"):
        return address
    else:
        host, _, port = address.rpartition(":")
    return str(port) if port and re.fullmatch(_THIS_MACHINE, str(host)) else ""


def open_sockets() -> list[OpenSocket]:
    """List this process's sockets. Except on Windows, that includes those of a library in C."""
    if sys.platform == "win32":  # its sockets are no descriptors, whatever this folder may list
        return _socket_objects()
    try:
        descriptors = [int(name) for name in os.listdir("/dev/fd")]
    except OSError:
        return []
    sockets = []
    for descriptor in descriptors:
        with suppress(OSError):  # it is no socket, or has been closed since
            sockets.append(_described(descriptor))
    return sockets


def _socket_objects() -> list[OpenSocket]:
    """List the sockets that Python code holds."""
    sockets = []
    for each in _instances(type.__subclasses__(_socket.socket)):
        peer = None
        with suppress(OSError):
            peer = _socket.socket.getpeername(each)
        with suppress(OSError):  # it is closed, or not yet bound
            port = local_port(_socket.socket.getsockname(each))
            sockets.append(OpenSocket(_socket.socket.fileno(each), id(each), port, peer))
    return sockets


def _instances(kinds: list[Any]) -> list[Any]:
    """Find every object of these classes and of their subclasses."""
    for kind in kinds:
        kinds += type.__subclasses__(kind)  # the loop goes on into these
    return [each for each in gc.get_referrers(*kinds) if type(each) in kinds]


def _described(descriptor: int) -> OpenSocket:
    blocking = os.get_blocking(descriptor)
    borrowed = _socket.socket(fileno=descriptor)
    try:
        # With a default timeout, a new socket object makes its descriptor non-blocking.
        if blocking and borrowed.gettimeout() is not None:
            os.set_blocking(descriptor, True)
        peer = None
        with suppress(OSError):
            peer = borrowed.getpeername()
        port = local_port(borrowed.getsockname())
        return OpenSocket(descriptor, os.fstat(descriptor).st_ino, port, peer)
    finally:
        borrowed.detach()


def bound_to(port: str) -> OpenSocket | None:
    """Find the socket with which this process holds a port."""
    for socket in open_sockets() if port else ():
        if socket.port == port and socket.peer is None:
            return socket
    return None


def own_server(port: str) -> OpenSocket | None:
    """Find the socket on which this process itself serves a port."""
    socket = bound_to(port)
    # A fixture may bind the port, and then hand the socket to a child.
    if socket and has_child() and not is_served(socket):
        return None
    return socket


def is_served(socket: OpenSocket) -> bool:
    """Tell whether another thread is at work on a socket."""
    for stack in other_threads():
        held = [value for frame in stack for value in frame.f_locals.values()]
        if socket.descriptor in descriptors_of(reachable(held, 2)):
            return True
    return False


def descriptors_of(values: Iterable[Any]) -> Iterator[int]:
    """Yield the descriptor of each socket and each selector's entry. A closed socket's is -1."""
    for value in values:
        if issubclass(type(value), _socket.socket):
            yield _socket.socket.fileno(value)
        elif type(value) is SelectorKey:
            yield value.fd


def listeners(port: str) -> set[str]:
    """Give the inodes of the sockets of any process that listen on a port. Only Linux tells."""
    table = (source_of("/proc/net/tcp") + source_of("/proc/net/tcp6")).decode()
    inodes = set()
    for row in map(str.split, table.splitlines()):
        if len(row) > 9 and row[3] == _LISTENS and str(int(row[1].rpartition(":")[2], 16)) == port:
            inodes.add(row[9])
    return inodes


def child_listening_on(port: str) -> Child | None:
    sockets = {f"socket:[{inode}]" for inode in listeners(port)}
    for child in children() if sockets else ():
        folder = f"/proc/{child.pid}/fd"
        with suppress(OSError):
            if child.status is None and any(
                os.readlink(f"{folder}/{name}") in sockets for name in os.listdir(folder)
            ):
                return child
    return None


def other_threads() -> list[list[FrameType]]:
    """Give the stack of each other thread, outermost frame first."""
    stacks = []
    for thread, innermost in sys._current_frames().items():
        if thread == get_ident():
            continue
        stack = [innermost]
        while caller := stack[-1].f_back:
            stack.append(caller)
        stacks.append(stack[::-1])
    return stacks


def has_child() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except (AttributeError, OSError):  # there is none, or this system cannot tell
        return False
    return True


def children() -> list[Child]:
    """List the children whose `Popen` or `Process` still exists, wherever the suite keeps it."""
    kinds: list[Any] = []
    for module, name in (("subprocess", "Popen"), ("multiprocessing.process", "BaseProcess")):
        kind = attributes(sys.modules.get(module)).get(name)
        if issubclass(type(kind), type):  # it may be a mock
            kinds.append(kind)
    return [child for child in map(child_of, _instances(kinds)) if child]


def child_of(handle: object) -> Child | None:
    """Read the state of a `Popen` or a `Process`. None if it was never started."""
    own = attributes(handle)
    # A Process keeps a Popen of its own kind.
    state = attributes(own["_popen"]) if "_popen" in own else own
    pid, status = state.get("pid"), state.get("returncode")
    if type(pid) is not int:
        return None
    given = own.get("args", own.get("_name", ""))
    command = [str(word) for word in given] if type(given) in (list, tuple) else str(given).split()
    if status is not None:
        return Child(handle, pid, command, status, reaped=True)
    with suppress(AttributeError, OSError):
        if ended := os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            status = ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status
    return Child(handle, pid, command, status, reaped=False)
