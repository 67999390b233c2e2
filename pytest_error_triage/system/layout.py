"""Tell from a path which part of a project it is."""

import os
import re
from pathlib import Path

_TEST_CODE = re.compile(r"(^|/)(tests?/|test_[^/]*$|(conftest|tests|[^/]*_tests?)\.py$)")


def is_test_code(path: str) -> bool:
    """Tell whether a file, named from the root with forward slashes, belongs to the tests."""
    return bool(_TEST_CODE.search(path))


def is_environment(folder: Path) -> bool:
    """Tell whether a folder holds installed packages rather than the project's own code."""
    return folder.name in ("site-packages", "node_modules") or any(
        os.path.lexists(folder / marker) for marker in ("pyvenv.cfg", "conda-meta")
    )
