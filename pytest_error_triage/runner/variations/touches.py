"""`touches=FILE`: write down what the tests make use of, for `experiment/flakiness/touches.py`.

Each line is a JSON list. `["uses", LEVER]` and `["may use", LEVER]` name something that a variation
can change. `["pause", VARIATION, WHAT, POINT]` is a point at which one can hold the test up.
`["end"]` says that nothing was missed; without it, anything may have been used.
"""

from __future__ import annotations

import dis
import os
import sys
import threading
from collections import Counter
from collections.abc import Callable, Generator
from importlib.machinery import EXTENSION_SUFFIXES
from json import dumps
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any

import pytest

from pytest_error_triage.runner.variations import early, late, oversleep, stall
from pytest_error_triage.runner.variations._pauses import RUNNER, Pauses, is_in_project, package_of

#: The profiler gives up after this many calls, which take it a second or two.
MOST_CALLS = 1_500_000
#: How often each kind of pause is noted at one line.
MOST_VISITS = 3

_WORDS = {
    "random": "random getrandbits randbytes randint randrange choice choices shuffle sample uniform"
    " gauss Random default_rng RandomState",
    "urandom": "urandom getrandom uuid4 SystemRandom token_bytes token_hex token_urlsafe",
    "clock": "now utcnow today time time_ns clock_gettime clock_gettime_ns localtime gmtime ctime"
    " asctime strftime",
    "zone": "now today localtime mktime ctime asctime strftime strptime fromtimestamp timestamp"
    " astimezone tzset tzname timezone altzone daylight TZ /etc/localtime",
    "listing": "listdir scandir",
}
#: By lever, the functions and values through which it reaches a test.
_NAMES = {lever: frozenset(words.split()) for lever, words in _WORDS.items()}
_ALL_NAMES = frozenset[str]().union(*_NAMES.values())
_ZONE_SETTINGS = frozenset({"TZ", "/etc/localtime"})
#: The built-in modules through which tests in two processes can meet.
_SYSTEM = frozenset({"posix", "nt", "io", "_io", "_socket", "fcntl", "_sqlite3"})
_HARMLESS = frozenset({"fspath", "getpid", "urandom", "_path_normpath", "_path_splitroot_ex"})
_SOCKET_METHODS = frozenset({"bind", "connect", "connect_ex", "send", "sendall", "sendto"})
_NEW_PROCESS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork")
#: Extension modules that pytest's plugins load, and that do nothing for a test by themselves.
_TOOLS = ("_time_machine", "coverage", "_ruamel_yaml")

_Profile = Callable[[FrameType, str, Any], object]


def install(config: pytest.Config, value: str) -> None:
    try:
        notes = _Notes(Path(value))
    except OSError as error:
        raise ValueError(error.strerror) from None
    # `late` calls what it found on import, so `early` must come after it.
    late.patch_with(config, _Points(config, "late", notes))
    early.patch_with(config, _Points(config, "early", notes))
    oversleep.patch_with(_Points(config, "oversleep", notes))
    config.pluginmanager.register(_Watcher(config, notes))


class _Notes:
    def __init__(self, path: Path) -> None:
        # It is opened before a test can fake the file system, and forked children write to it too.
        self._file = path.open("ab", buffering=0)
        self._path = path.absolute()
        self._written: set[tuple[str, ...]] = set()

    def __reduce__(self) -> tuple[type[_Notes], tuple[Path]]:
        """Let a spawned child open the file for itself."""
        return _Notes, (self._path,)

    def add(self, *note: str) -> None:
        if note not in self._written and not self._file.closed:
            self._written.add(note)
            self._file.write(f"{dumps(note)}\n".encode())

    def close(self) -> None:
        self._file.close()


class _Points(Pauses):
    """Notes each point at which a variation asks for a pause, and gives it none."""

    def __init__(self, config: pytest.Config, variation: str, notes: _Notes) -> None:
        super().__init__(config, "0@everywhere:0")
        self._variation, self._notes = variation, notes
        self._noted: Counter[tuple[str, str]] = Counter()

    def next(self, what: str) -> float:
        point = self.visit()
        if not point:
            return 0
        if what != "clock":
            self._notes.add("uses", what)
        if what == "process":
            self._notes.add("may use", "anything")
        line = point.partition("#")[0]
        self._noted[what, line] += 1
        if self.left and self._noted[what, line] <= MOST_VISITS:
            self._notes.add("pause", self._variation, what, point)
        return 0


class _Watcher:
    """Profiles all that runs, from the import of the project's first file."""

    def __init__(self, config: pytest.Config, notes: _Notes) -> None:
        self._notes, self._readings = notes, _Points(config, "stall", notes)
        self._root = f"{config.rootpath}{os.sep}"
        self._profile: _Profile = self._on_event
        self._has_begun = self._is_in_test = False
        self._calls = 0
        #: Parts of the paths that no other worker would come to.
        self._own_places = ["pytest-of-", ":memory:", "/dev/"]
        #: By `id`, since a code object is slow to hash.
        self._code_seen: dict[int, CodeType] = {}
        sys.addaudithook(self._on_audit)

    def _begin(self) -> None:
        if not self._has_begun:
            self._has_begun = True
            threading.setprofile(self._profile)
            sys.setprofile(self._profile)

    def pytest_runtest_logstart(self) -> None:
        self._begin()
        self._is_in_test = True

    # Most calls are pytest's own, as it makes items and reports. Only parameters matter among them.
    @pytest.hookimpl(wrapper=True)
    def pytest_pycollect_makeitem(self) -> Generator[None, object, object]:
        return (yield from self._with_profiler(None))

    @pytest.hookimpl(wrapper=True)
    def pytest_generate_tests(self) -> Generator[None, object, object]:
        return (yield from self._with_profiler(self._profile))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, object, object]:
        return (yield from self._with_profiler(None))

    def _with_profiler(self, profile: _Profile | None) -> Generator[None, object, object]:
        earlier = sys.getprofile()
        sys.setprofile(profile)
        try:
            return (yield)
        finally:
            sys.setprofile(earlier)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        saw_all = sys.getprofile() is self._profile and self._calls < MOST_CALLS
        sys.setprofile(None)
        threading.setprofile(None)
        if _has_native_code():
            self._notes.add("may use", "anything")
        if saw_all:
            self._notes.add("end")
        self._notes.close()

    def _on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec" and is_in_project(getattr(arguments[0], "co_filename", ""), self._root):
            self._begin()
        elif self._has_begun and (event in _NEW_PROCESS or event == "ctypes.dlsym"):
            self._notes.add("may use", "anything")
        elif event in ("tempfile.mkstemp", "tempfile.mkdtemp"):
            self._own_places.append(str(arguments[0]))
        elif self._is_in_test and self._claims_shared_place(event, arguments):
            caller = sys._getframe().f_back
            if _is_for_the_test(caller) and not (caller and package_of(caller) == "tempfile"):
                self._notes.add("uses", "shared place")

    def _claims_shared_place(self, event: str, arguments: tuple[Any, ...]) -> bool:
        """Tell whether an audit event takes a fixed port, or changes a file with a fixed name."""
        if event == "socket.bind":
            address = arguments[1]
            return isinstance(address, tuple) and address[1:2] != (0,)
        is_write = event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
        if not (is_write or event in ("os.mkdir", "shutil.rmtree", "sqlite3.connect")):
            return False
        place = arguments[0]
        is_path = isinstance(place, (str, os.PathLike))
        return is_path and not any(own in str(place) for own in self._own_places)

    def _on_event(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "call":
            self._calls += 1
            if self._calls >= MOST_CALLS:
                sys.setprofile(None)
            elif id(frame.f_code) not in self._code_seen:
                self._code_seen[id(frame.f_code)] = frame.f_code
                self._read_code(frame)
        elif event == "c_call":
            self._note_call(frame, function)
        elif event == "c_return" and stall.is_reading(frame, function):
            self._readings.next("clock")

    def _read_code(self, frame: FrameType) -> None:
        """Note what code names, since a profiler misses a call that is made through `partial`."""
        code, package = frame.f_code, package_of(frame)
        if package in sys.stdlib_module_names or package in RUNNER:
            return
        named = {value for value in code.co_consts if type(value) is str} & _ZONE_SETTINGS
        if _ALL_NAMES.intersection(code.co_names):
            for instruction in dis.get_instructions(code):
                if instruction.opname in ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM"):
                    named.add(instruction.argval)
        for lever, names in _NAMES.items():
            if names & named:
                self._note("may use", lever)
        # numpy draws in compiled code, where the profiler does not see it.
        is_own = is_in_project(code.co_filename, self._root)
        if is_own and "numpy" in sys.modules and _NAMES["random"] & named:
            self._note("uses", "random")

    def _note_call(self, frame: FrameType, function: Any) -> None:
        name, module = function.__name__, function.__module__
        is_system = name in _SOCKET_METHODS or (module in _SYSTEM and name not in _HARMLESS)
        if not (name in _ALL_NAMES or is_system) or not _is_for_the_test(frame):
            return
        if is_system:
            self._note("uses", "system")
        if module == "_sqlite3":  # SQL can ask for the local time
            self._note("may use", "zone")
        for lever, names in _NAMES.items():
            if name in names:
                self._note("uses", lever)

    def _note(self, certainty: str, lever: str) -> None:
        self._notes.add(certainty, lever)
        if lever in ("random", "urandom") and not self._is_in_test:
            self._notes.add(certainty, f"{lever} on import")


def _is_for_the_test(frame: FrameType | None) -> bool:
    """Tell whether it was the project or a library that had the standard library do something."""
    innermost = frame
    while frame:
        package = package_of(frame)
        if frame is not innermost and frame.f_globals.get("__package__") == __package__:
            frame = frame.f_back  # one of our patches stands between the caller and its work
            continue
        # Imports list folders, and tempfile draws from a generator that no variation holds.
        if package in RUNNER or frame.f_code.co_filename.startswith("<frozen importlib"):
            return False
        if package == "tempfile" and frame.f_code.co_name in ("__next__", "rng"):
            return False
        if package not in sys.stdlib_module_names:
            return True
        frame = frame.f_back
    return True  # a thread or a callback that runs nothing but the standard library


def _has_native_code() -> bool:
    """Tell whether a library has compiled code, whose doings a profiler cannot see."""
    for name, module in sys.modules.copy().items():
        package = name.partition(".")[0]
        if package in sys.stdlib_module_names or package in _TOOLS:
            continue
        # Asking a lazy module for an attribute would load it.
        if issubclass(type(module), ModuleType):
            file = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(file, str) and file.endswith(tuple(EXTENSION_SUFFIXES)):
                return True
    return False
