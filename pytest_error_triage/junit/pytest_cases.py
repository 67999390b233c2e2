"""How pytest names its testcases, and when it writes several for one test."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import Element

from pytest_error_triage.classify.places import has_file
from pytest_error_triage.junit import ID_PROPERTY
from pytest_error_triage.junit.document import (
    FAILED,
    OUTPUT,
    add_properties,
    children,
    properties_of,
    seconds,
)
from pytest_error_triage.model import Kind

#: A testcase's classname and name.
Names = tuple[str | None, str | None]

_PHASES = {
    "collection failure": "collect",
    "failed on setup with": "setup",
    "failed on teardown with": "teardown",
}
#: No other runner that we know writes just these, in this order.
_SUITE_ATTRIBUTES = [
    *("name", "errors", "failures", "skipped", "tests"),
    *("time", "timestamp", "hostname"),
]


def is_pytest(suite: Element, root: Element) -> bool:
    # junit_suite_name changes the suite's name, and older versions give the root none.
    if list(suite.attrib) == _SUITE_ATTRIBUTES:
        return True
    # A merge moves the root's name into a property.
    named = {entry.get("value") for entry in properties_of(suite)}
    return suite.get("name") == "pytest" or "pytest tests" in (root.get("name"), *named)


def phase_of(message: str | None) -> str:
    """Tell from the message of a <failure> or an <error> in which phase it happened."""
    phases = (phase for words, phase in _PHASES.items() if (message or "").startswith(words))
    return next(phases, "call")


def names_of(nodeid: str) -> tuple[str, str]:
    """Return the classname and the name that pytest gives a node."""
    address, bracket, parameters = nodeid.partition("[")
    path, *names = address.split("::")
    *classes, name = [path.removesuffix(".py").replace("/", "."), *names]
    return ".".join(classes), name + bracket + parameters


def nodeid_of(case: Element, root: Path) -> tuple[str, Kind]:
    """Recover the node id, as far as the dotted classname still shows it."""
    classname, name = case.get("classname", ""), case.get("name", "")
    if any(phase_of(result.get("message")) == "collect" for result in children(case, *FAILED)):
        return case.get("file") or name.replace(".", "/") + ".py", "collection"
    if classname in ("", "pytest"):
        return name or "unnamed test", "foreign"
    return f"{_address(classname, root)}::{name}", "test"


@lru_cache(maxsize=1024)
def _address(classname: str, root: Path) -> str:
    parts = classname.split(".")
    # The first part may be the one that --junit-prefix adds.
    if found := _on_disk(parts, root) or _on_disk(parts[1:], root):
        return found
    # Without the source at hand, capitals tell the classes from the module.
    cuts = (n for n in range(len(parts), 0, -1) if not parts[n - 1][:1].isupper())
    cut = next(cuts, len(parts))
    return "::".join([f"{'/'.join(parts[:cut])}.py", *parts[cut:]])


def _on_disk(parts: Sequence[str], root: Path) -> str:
    """Find the longest path that is a file. A dot is a slash only after a folder's name."""
    path = found = ""
    for number, part in enumerate(parts[:20], 1):
        path += part
        if has_file(root, f"{path}.py"):
            found = "::".join([f"{path}.py", *parts[number:]])
        # Path.is_dir raises for a name that is too long.
        path += "/" if part and os.path.isdir(root / path) else "."  # noqa: PTH112
    return found


def card_id(case: Element) -> str | None:
    """Return the id with which the runner marks a testcase that has a record."""
    entries = properties_of(case)
    return next((e.get("value") for e in entries if e.get("name") == ID_PROPERTY), None)


def names_in(case: Element) -> Names:
    return case.get("classname"), case.get("name")


def is_leftover(case: Element) -> bool:
    """Recognise what pytest leaves of a test that was interrupted. Readers count it as a pass."""
    return case.get("name") is None and len(case) == 0


def merge_repeats(cases: Iterable[Element]) -> list[Element]:
    """Make one testcase of each test that pytest reported more than once. Return those to drop."""
    first: dict[Names, Element] = {}
    dropped = []
    for case in cases:
        names = names_in(case)
        if is_leftover(case):
            dropped.append(case)
        elif names in first and _same_test(first[names], case):
            _absorb(first[names], case)
            dropped.append(case)
        else:
            first[names] = case
    return dropped


def _same_test(earlier: Element, later: Element) -> bool:
    """Names alone do not show it, since tests may share one."""
    ids = {card_id(earlier), card_id(later)}
    if len(ids - {None}) > 1:
        return False
    if any(phase_of(error.get("message")) == "teardown" for error in later.findall("error")):
        return earlier.find("failure") is not None and len(ids) == 1
    # Another rerun plugin leaves an empty testcase for each attempt that it discarded.
    return None not in ids and not children(earlier, *FAILED, "skipped")


def _absorb(case: Element, repeat: Element) -> None:
    case.set("time", f"{seconds(case) + seconds(repeat):.3f}")
    known = {(entry.get("name"), entry.get("value")) for entry in properties_of(case)}
    for child in repeat:
        if child.tag == "properties":
            pairs = [(e.get("name", ""), e.get("value", "")) for e in child.findall("property")]
            add_properties(case, [pair for pair in pairs if pair not in known])
        elif child.tag in OUTPUT and (same := case.find(child.tag)) is not None:
            # The later report repeats the output so far, and readers show only one element.
            old, new = same.text or "", child.text or ""
            same.text = new if new.startswith(old.rstrip()) else old + new
        else:
            case.append(child)
