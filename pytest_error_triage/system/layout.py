"""Tell from a path which part of a project it is."""

import os
import re
from pathlib import Path

_TEST_CODE = re.compile(r"(^|/)(tests?/|test_[^/]*$|(conftest|tests|[^/]*_tests?)\.py$)")
_TEST_MODULE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$")
_COMPILED_SOURCE = re.compile(
    r"\.(c|cc|cpp|cxx|cu|m|mm|h|hh|hpp|pyx|pxd|pxi|rs|zig|go|f|f90|F90|i)(\.in)?$"
)
_BUILD_SCRIPT = re.compile(
    r"\.(proto|cmake|mk)(\.in)?$"
    r"|(^|/)(setup\.py|build\.py|Makefile|CMakeLists\.txt|meson\.build|Cargo\.(toml|lock))$"
)
_SEPARATOR = os.sep


def is_test_code(path: str) -> bool:
    """Tell whether a file, named from the root with forward slashes, belongs to the tests."""
    return bool(_TEST_CODE.search(path))


def is_test_module(path: str) -> bool:
    """Tell whether a file holds tests, rather than what tests share."""
    return bool(_TEST_MODULE.search(path))


def is_build_input(path: str) -> bool:
    """Tell whether a file is compiled into something that Python imports, or says how."""
    return is_compiled_source(path) or bool(_BUILD_SCRIPT.search(path))


def is_compiled_source(path: str) -> bool:
    """Tell whether a file becomes native code, which no test can be seen to run."""
    return bool(_COMPILED_SOURCE.search(path))


def is_environment(folder: Path) -> bool:
    """Tell whether a folder holds installed packages rather than the project's own code."""
    return folder.name in ("site-packages", "node_modules") or any(
        os.path.lexists(folder / marker) for marker in ("pyvenv.cfg", "conda-meta")
    )


# These three are called in the middle of a test, which may have patched `os` or a builtin. So
# they use only the methods of strings and lists.


def sources_for(installed: str) -> tuple[str, ...]:
    """List where a project may keep the module that has this path within site-packages."""
    return f"src/{installed}", installed, f"lib/{installed}"


def is_absolute(path: str) -> bool:
    """Tell it of a path with forward slashes, from any platform."""
    return path.startswith("/") or path[1:3] == ":/"


def normal_path(path: str) -> str:
    """Drop the "." and ".." of a path, and give it forward slashes."""
    path = path.replace(_SEPARATOR, "/")
    kept: list[str] = []
    for part in path.split("/"):
        if part == ".." and kept and kept[-1] != "..":
            kept.pop()
        elif part not in ("", "."):
            kept.append(part)
    root = "/" if path.startswith("/") else ""
    return root + "/".join(kept)
