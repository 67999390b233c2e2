"""Find the places in code that a text names, and which of them are the project's own."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from functools import lru_cache

from pytest_error_triage.classify.patterns import regex
from pytest_error_triage.classify.unpatched import io
from pytest_error_triage.model import Frame
from pytest_error_triage.system.layout import is_absolute, normal_path, sources_for

_STDLIB = os.__file__.replace("\\", "/").rpartition("/")[0] + "/"
_ENVIRONMENT = sys.prefix.replace("\\", "/") + "/"
_LIBRARY_FOLDERS = (
    *("/site-packages/", "/dist-packages/", "/node_modules/", "/lib/python2", "/lib/python3"),
    *("/.venv/", "/pkg/mod/", "/.cargo/", "/rustc/", "/_pytest/", "/pluggy/"),
)
_ENVIRONMENT_FOLDERS = ("/.tox/", "/.nox/", "/.venv/", "/venv/")
#: The code of other languages' runtimes, runners and packages, and Python's on Windows.
_OTHER_LIBRARIES = (
    r"/(?:vendor|gems)/.*\.(?:rb|php|go)$"
    r"|(?:^/|/(?:go[\d./x-]*|GOROOT|libexec)/src/)(?:testing|runtime)/\w+\.go$"
    r"|^/testing\.go$|^/internal/[\w/]+\.js$|/library/(?:core|std|alloc|test)/src/"
    r"|(?i:^/\w:/.*/python[\d./x]*/lib/)"
)
_JVM_LIBRARIES = (
    *("java.", "javax.", "jdk.", "sun.", "com.sun.", "junit.", "kotlin.", "scala.", "worker.org."),
    *("org.junit.", "org.opentest4j.", "org.testng.", "org.apache.", "org.gradle."),
    *("org.springframework.", "org.hamcrest.", "org.assertj.", "org.mockito."),
    *("org.spockframework.", "org.scalatest.", "io.kotest.", "com.google.common."),
)
_SOURCE = (
    r"(?:py[ix]?|[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|[ch](?:pp|c|xx)?|cs|rb|php|swift)"
)
_PYTHON = r'File "(?P<path>[^"\n]{1,400})", line (?P<line>\d{1,9})(?:, in (?P<function>\S+))?'
_JVM = r"at (?:\S{1,80}/)?(?P<function>[\w.$<>]+)\((?P<path>\w+\.\w+):(?P<line>\d{1,9})\)"
_ANY = (
    r"(?<![^\s(\[\"'])(?:file://)?"
    rf"(?P<path><frozen \w+>|(?:[A-Za-z]:)?[\w./\\@~+-]{{1,400}}\.{_SOURCE})"
    r"(?::\[?|\()(?P<line>\d{1,9})(?:: in (?P<function>\S+))?"
)
#: Cython names a file from wherever it was built, so a library's looks like one of the project's.
_CYTHON = r"""(?<![^\s"])(?![A-Za-z]:)\w[\w./\\-]{0,400}\.(?:pyx|pxi|pxd)(?:", line |:\d+: )"""


@lru_cache(maxsize=4096)
def is_library(path: str) -> bool:
    path = path.replace("\\", "/")
    if path.startswith(("<frozen", _STDLIB)) or any(f in f"/{path}" for f in _LIBRARY_FOLDERS):
        return not _is_copy_of_project(path)
    return bool(regex(_OTHER_LIBRARIES).search(f"/{path}"))


def _is_copy_of_project(path: str) -> bool:
    """Tell whether an installed module is one of the project in whose folder it was installed."""
    for folder in _ENVIRONMENT_FOLDERS:
        root, is_inside, _ = path.rpartition(folder)
        if is_inside:
            return is_absolute(path) and bool(source_of_installed(path, root))
    return False


def raised_by_environ(frame: Frame) -> bool:
    in_os = f"/{frame.path}".replace("\\", "/").endswith(("/os.py", "<frozen os>"))
    return in_os and frame.function in ("__getitem__", "")


def frame_in(line: str) -> Frame | None:
    """Find the place that one line of a traceback, a stack or a compiler's output names."""
    if (".pyx" in line or ".px" in line) and regex(_CYTHON).search(line):
        return None
    if 'File "' in line and (found := regex(_PYTHON).search(line)):
        return Frame(found["path"], int(found["line"]), found["function"] or "")
    if "at " in line and (found := regex(_JVM).search(line)):
        if found["function"].startswith(_JVM_LIBRARIES):
            return None
        *package, _, function = f"..{found['function']}".split(".")
        return Frame(
            "/".join([*filter(None, package), found["path"]]), int(found["line"]), function
        )
    if found := regex(_ANY).search(line):
        return Frame(found["path"], int(found["line"]), found["function"] or "")
    return None


def own_frames(frames: Iterable[Frame], root: str | None) -> tuple[Frame, ...]:
    """Keep the project's frames, relative to `root`. Without a root, all but the libraries'."""
    own: list[Frame] = []
    for frame in frames:
        if path := _inside(frame.path, root):
            place = Frame(path, frame.line, frame.function)
            if place not in own[-1:]:
                own.append(place)
    return tuple(own if len(own) <= 40 else own[:10] + own[-30:])


@lru_cache(maxsize=4096)
def _inside(path: str, root: str | None) -> str:
    path = normal_path(path.replace("\\", "/"))
    if path.startswith(("<", "../", _STDLIB)):
        return ""
    if root is not None and (source := source_of_installed(path, root)):
        return source
    if root is not None and is_absolute(path):
        base = root.replace("\\", "/").rstrip("/") + "/"
        in_environment = path.startswith(_ENVIRONMENT) and not base.startswith(_ENVIRONMENT)
        if in_environment or not path.startswith(base):
            return ""
        path = path[len(base) :]
    return "" if is_library(path) else path


def source_of_installed(path: str, root: str) -> str:
    """Give the project's module of which an installed one is a copy, as under tox. Else give ""."""
    _, is_installed, tail = path.rpartition("/site-packages/")
    for source in sources_for(tail) if is_installed else ():
        own = _content(f"{root}/{source}")
        if own and own == _content(path if is_absolute(path) else f"{root}/{path}"):
            return source
    return ""


def _content(path: str) -> bytes:
    try:
        with io.FileIO(path) as file:
            return file.readall()
    except (OSError, ValueError):
        return b""


def package_of(path: str) -> str:
    """Name the installed package that a file belongs to, as it is imported. Else return ""."""
    found = regex(r".*/(?:site|dist)-packages/(\w+)").match("/" + path.replace("\\", "/"))
    return found[1] if found else ""
