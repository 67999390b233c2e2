"""The JUnit file of a green run, which needs no more than the suite's properties.

This is the commonest run in CI, so it is spared the parser and the report. A test holds the
text below to what the general path writes.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from pytest_error_triage.system.files import replace_file

_COUNTS = (
    '{"tests": %d, "failing": 0, "recovered": 0, "causes": 0, '
    '"categories": {"TRANSIENT": 0, "PERMANENT": 0, "VALIDATION": 0, "CONTEXT": 0}}'
)
#: Signs that pytest's file has something to merge, or text that could hold a secret.
_MORE_TO_DO = ("<properties", "<system-", "<failure", "<error", "<testcase time", "&")
#: A test's names are never masked.
_NAMES = r'<testcase classname="[^"]*" name="[^"]*" time="[^"]*"'


def annotate_green(path: Path, tests: int, mask: Callable[[str], str]) -> bool:
    """Add the properties to pytest's file without parsing it. False if it needs more."""
    if not path.is_file():
        return False
    text = path.read_bytes().decode()
    head, first, tail = text.partition("<testcase ")
    if not (first and f' tests="{text.count(first)}"' in head):
        return False
    rest = re.sub(_NAMES, "", text)
    if any(sign in rest for sign in _MORE_TO_DO) or mask(rest) != rest:
        return False
    values = {
        "schema": "1",
        "result": "success",
        "counts": (_COUNTS % tests).replace('"', "&quot;"),
        "fix_plan": "none",
        "escalation": "none",
        "report": "## Triage&#10;&#10;**success: nothing failed**&#10;",
    }
    listed = "".join(f'<property name="triage.{k}" value="{v}" />' for k, v in values.items())
    replace_file(path, f"{head}<properties>{listed}</properties>{first}{tail}".encode())
    return True
