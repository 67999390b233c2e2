"""The tags of a JUnit document, and the edits that both its reader and its writer make."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from xml.etree.ElementTree import Element, SubElement, tostring

from pytest_error_triage.text.masking import MASK, Masker

SUITES = ("testsuites", "testsuite")
FAILED = ("failure", "error")
FLAKY = ("flakyFailure", "flakyError")
RERUN = ("rerunFailure", "rerunError")
OUTPUT = ("system-out", "system-err")

PREFIX = "triage."
#: Separates a failure's own text from the plan that is appended to it.
PLAN_MARK = "\n\n--- triage ---\n"

_OUR_PROPERTIES = frozenset(
    {"id", "category", "action", "outcome", "attempts", "rule", "evidence", "cause", "record"}
    | {"fix_plan", "escalation", "schema", "result", "counts", "report", "notes"}
    | {"suspects", "owners", "records", "run", "origin", "environments"}
)
_NEVER_MASKED = frozenset({"name", "classname", "time"})
_SHORT_TEXT = 1000
_FORBIDDEN = "[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]"


def legal(text: str) -> str:
    """Spell out the characters that XML 1.0 forbids, the way pytest does: `#x1B`."""
    return re.sub(_FORBIDDEN, lambda match: f"#x{ord(match[0]):02X}", text)


def serialize(root: Element) -> str:
    return f'<?xml version="1.0" encoding="utf-8"?>\n{markup(root)}\n'


def markup(node: Element) -> str:
    # ElementTree writes a carriage return as it is, which a reader takes for a line feed.
    return legal(tostring(node, "unicode")).replace("\r", "&#13;")


def seconds(node: Element) -> float:
    """Return an element's time, or 0 if it states none that can be read."""
    try:
        time = float(node.get("time", ""))
    except ValueError:
        return 0.0
    return time if math.isfinite(time) else 0.0


def children(node: Element, *tags: str) -> list[Element]:
    return [child for child in node if child.tag in tags]


def remove(parent: Element, unwanted: Iterable[Element]) -> None:
    """Remove children in one pass. `Element.remove` takes a pass for each."""
    gone = set(unwanted)
    parent[:] = [child for child in parent if child not in gone]


def properties_of(owner: Element) -> list[Element]:
    return [entry for holder in owner.findall("properties") for entry in holder.findall("property")]


def add_properties(owner: Element, pairs: Iterable[tuple[str, str]]) -> None:
    holder = owner.find("properties")
    if holder is None:
        owner.insert(0, holder := Element("properties"))
    for name, value in pairs:
        SubElement(holder, "property", name=name, value=value)


def take_properties(owner: Element) -> dict[str, list[str]]:
    """Remove triage's own properties, and return their values by name, without the prefix."""
    taken: dict[str, list[str]] = {}
    for holder in owner.findall("properties"):
        ours = list(filter(_is_ours, holder))
        for entry in ours:
            name = entry.get("name", "").removeprefix(PREFIX)
            taken.setdefault(name, []).append(entry.get("value", ""))
        remove(holder, ours)
    return taken


def _is_ours(node: Element) -> bool:
    name = node.get("name", "") if node.tag == "property" else ""
    return name.startswith(PREFIX) and name.split(".")[1] in _OUR_PROPERTIES


class DocumentMasker:
    """Masks elements in place. Of a testcase's names, it masks only the parameters."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        # Names, types and short messages repeat. A long text seldom does, and would stay in memory.
        self._short = lru_cache(maxsize=1024)(masker)

    def text(self, text: str) -> str:
        return self._short(text) if len(text) <= _SHORT_TEXT else self._masker(text)

    def mask(self, top: Element) -> None:
        """Mask all but triage's own properties, which are written anew."""
        for node in top.iter():
            if node.text and not node.text.isspace():
                node.text = self.text(node.text)
            if node.tail and not node.tail.isspace():
                node.tail = self.text(node.tail)
            if not _is_ours(node):
                self._mask_attributes(node)

    def _mask_attributes(self, node: Element) -> None:
        name = node.get("name", "")
        for key, value in list(node.items()):
            if not (key in _NEVER_MASKED and node.tag == "testcase"):
                node.set(key, self.text(value))
        if node.tag == "testcase" and "[" in name:
            node.set("name", self._masker.nodeid(name))
        elif node.tag == "property" and node.get("value"):
            # Only its name may show that a property holds a secret: db.password.
            name = node.get("name", "")
            if self.text(f"{name}={node.get('value')!r}") == f"{name}={MASK!r}":
                node.set("value", MASK)


def edit_plan(case: Element, edit: Callable[[str], str]) -> None:
    """Change the text with which a testcase's first failure ends, where its plan belongs."""
    for result in children(case, *FAILED)[:1]:
        if len(result):
            result[-1].tail = edit(result[-1].tail or "")
        else:
            result.text = edit(result.text or "")
