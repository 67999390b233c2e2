"""Which test a <testcase> is."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import Element

from pytest_error_triage.classify.places import has_file
from pytest_error_triage.junit.document import FAILED
from pytest_error_triage.model import Kind

_PHASES = {
    "collection failure": "collect",
    "failed on setup with": "setup",
    "failed on teardown with": "teardown",
}


def is_pytest(suite: Element, root: Element) -> bool:
    named = {entry.get("value") for entry in suite.findall("properties/property")}
    return suite.get("name") == "pytest" or "pytest tests" in (root.get("name"), *named)


def phase(result: Element) -> str:
    message = result.get("message", "")
    return next((name for words, name in _PHASES.items() if message.startswith(words)), "call")


def foreign_id(case: Element, suite: Element) -> str:
    """`classname::name`. jest-junit gives both the same value, so that one is used once."""
    classname, name = case.get("classname", "").strip(), case.get("name", "").strip()
    parts = dict.fromkeys(filter(None, (classname or suite.get("name", ""), name)))
    return "::".join(parts) or "unnamed test"


def pytest_id(case: Element, root: Path) -> tuple[str, Kind]:
    """The node id, as far as pytest's dotted classname still shows it."""
    classname, name = case.get("classname", ""), case.get("name", "")
    if any(child.tag in FAILED and phase(child) == "collect" for child in case):
        return case.get("file") or name.replace(".", "/") + ".py", "collection"
    if classname in ("", "pytest"):
        return name or "unnamed test", "foreign"
    return f"{_address(classname, root)}::{name}", "test"


@lru_cache(maxsize=1024)
def _address(classname: str, root: Path) -> str:
    parts = classname.split(".")
    cuts = range(min(len(parts), 20), 0, -1)
    on_disk = (n for n in cuts if has_file(root, f"{'/'.join(parts[:n])}.py"))
    # Without the source at hand, capitals tell the classes from the module.
    by_case = (n for n in cuts if not parts[n - 1][:1].isupper())
    cut = next(on_disk, None) or next(by_case, len(parts))
    return "::".join([f"{'/'.join(parts[:cut])}.py", *parts[cut:]])
